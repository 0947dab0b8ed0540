"""An event loop on virtual time, whose tasks belong to processes that can be frozen."""

import asyncio
import contextvars
from collections import deque
from heapq import heappop, heappush
from itertools import count

PROCESS = contextvars.ContextVar("process", default=None)
_MAX_CALLBACKS_IN_AN_INSTANT = 200_000


class Process:
    def __init__(self, name):
        self.name = name
        # A killed process unwinds its tasks, but nothing that it does reaches a server.
        self.killed = False
        # While it is frozen, the callbacks that have come due.
        self.backlog = None

    def start(self, work):
        context = contextvars.copy_context()
        context.run(PROCESS.set, self)
        return asyncio.create_task(work, context=context)

    def freeze(self):
        self.backlog = self.backlog or []

    def thaw(self):
        backlog, self.backlog = self.backlog or (), None
        asyncio.get_running_loop().ready.extend(backlog)


def outside(delay, callback, *args):
    """Call back later, whatever becomes of the process that asks."""
    return asyncio.get_running_loop().call_later(delay, callback, *args, context=contextvars.Context())


class _Callback:
    __slots__ = ("args", "context", "function")

    def __init__(self, function, args, context):
        self.function, self.args = function, args
        self.context = contextvars.copy_context() if context is None else context

    def cancel(self):
        self.function = None


class _Task(asyncio.Task):
    """asyncio keeps tasks in sets, whose order must not follow memory addresses."""

    def __init__(self, work, number, **options):
        self.number = number
        super().__init__(work, **options)

    def __hash__(self):
        return self.number


class VirtualLoop(asyncio.AbstractEventLoop):
    def __init__(self):
        self.ready = deque()
        self._now = 0.0
        self._timers = []
        self._timer_numbers, self._task_numbers = count(), count()

    def run_until_complete(self, work):
        asyncio._set_running_loop(self)
        try:
            task = self.create_task(work)
            while not task.done():
                self._now, _, callback = heappop(self._timers) if not self.ready else (self._now, 0, None)
                if callback:
                    self.ready.append(callback)
                self._run_ready()
            return task.result()
        finally:
            asyncio._set_running_loop(None)

    def _run_ready(self):
        ready = self.ready
        for _ in range(_MAX_CALLBACKS_IN_AN_INSTANT):
            if not ready:
                return
            callback = ready.popleft()
            process = callback.context.get(PROCESS)
            if process and process.backlog is not None:
                process.backlog.append(callback)
            elif callback.function:
                callback.context.run(callback.function, *callback.args)
        raise AssertionError("a task spins without letting time pass")

    def time(self):
        return self._now

    def call_soon(self, function, *args, context=None):
        self.ready.append(callback := _Callback(function, args, context))
        return callback

    def call_later(self, delay, function, *args, context=None):
        return self.call_at(self._now + delay, function, *args, context=context)

    def call_at(self, when, function, *args, context=None):
        callback = _Callback(function, args, context)
        heappush(self._timers, (max(when, self._now), next(self._timer_numbers), callback))
        return callback

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, work, **options):
        return _Task(work, next(self._task_numbers), loop=self, **options)

    def get_debug(self):
        return False

    def call_exception_handler(self, context):
        """Reached only through garbage collection, when a run has been abandoned."""
