"""One run: the real services, each in a simulated process, around a broker and an API server in memory."""

import asyncio
import random
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import structlog

from berth import clock
from berth.config.model import Config, Profile
from berth_cli.live.stack import STAGES, Stack
from tests.simulation.api_server import ApiServer
from tests.simulation.broker import Broker
from tests.simulation.loop import PROCESS, Process, VirtualLoop
from tests.simulation.network import Network

_START_OF_TIME = 1_800_000_000
# Idle ticks are most of a run's cost.
_COARSER = {"berth.runner.copy.TICK_SECONDS": 1.0, "berth_binder.workers.TICK_SECONDS": 0.25}
# Past the 75 s after which a lost decision is withdrawn, and well short of the sorter's retry at 300 s.
SETTLE_SECONDS = 120


class Breach(AssertionError):
    """A promise was broken. `story` is what happened, line by line."""

    story = ()


class Host(Process):
    """A process that runs some of the stages."""

    def __init__(self, simulation, stages, name, broker, stack_name):
        super().__init__(name)
        self.stages, self.broker, self.stack_name = stages, broker, stack_name
        self.stack = Stack(stages, stack_name, simulation.config, simulation.api)
        self.task = self.start(self.stack.run(broker.open))

    def health(self, stage):
        return self.stack.services[stage].health

    def stall(self):
        self.freeze()
        self.broker.miss_heartbeats(self)

    def resume(self):
        self.thaw()
        if not self.killed:
            self.broker.resume_heartbeats(self)


class Simulation:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.network = Network(self.random)
        self.broker, self.api = Broker(self.network), ApiServer(self.network)
        self.config = Config(profiles={"berth": Profile()})
        self.hosts = []
        # Each has `breaches(plural, old, new)`, asked before every write, and `unfinished()`.
        self.checkers = []
        self.story = []
        self._tasks = []
        self._breach = None
        self.api.observers.append(self._check)
        self.api.create("namespaces", {"metadata": {"name": "kube-system"}})

    @property
    def time(self):
        return asyncio.get_running_loop().time()

    def note(self, text):
        process = PROCESS.get()
        self.story.append(f"{self.time:8.3f} {process.name if process else '*':20} {text}")

    def start(self, *stages, broker=None, stack_name="berth"):
        name = f"{stages[0] if len(stages) == 1 else 'berth'}-{len(self._tasks)}"
        host = Host(self, stages or STAGES, name, broker or self.broker, stack_name)
        self.hosts.append(host)
        self._tasks.append(host.task)
        return host

    def start_again(self, host):
        return self.start(*host.stages, broker=host.broker, stack_name=host.stack_name)

    def kill(self, host):
        self.note(f"kill -9 {host.name}")
        host.killed = True
        host.broker.miss_heartbeats(host)
        self._end(host)

    async def stop(self, host):
        self.note(f"stop {host.name}")
        self._end(host)
        await asyncio.wait([host.task])

    def running(self, stage):
        return [host for host in self.hosts if stage in host.stages]

    def active(self, stage):
        return [host for host in self.running(stage) if host.health(stage).active]

    async def until(self, condition, seconds=SETTLE_SECONDS, every=0.1):
        """Whether the condition came true in time. Raises any breach found meanwhile."""
        deadline = self.time + seconds
        while not (self._breach or condition()) and self.time < deadline:  # noqa: ASYNC110
            await asyncio.sleep(every)
        if self._breach:
            raise self._breach
        return bool(condition())

    async def wait(self, seconds):
        await self.until(lambda: False, seconds, every=seconds)

    async def settle(self):
        """Promise 2: whatever can be placed soon is."""

        def unfinished():
            return [work for checker in self.checkers for work in checker.unfinished()]

        if not await self.until(lambda: not unfinished(), every=0.5):
            healths = [str(host.health(stage)) for host in self.hosts for stage in host.stages]
            raise Breach(f"not live: after {SETTLE_SECONDS} s, {'; '.join(unfinished())}. {healths}")

    def _end(self, host):
        self.hosts.remove(host)
        host.task.cancel()
        host.resume()

    def _check(self, plural, old, new):
        for checker in self.checkers:
            for breach in checker.breaches(plural, old, new):
                self._fail(f"not safe: {breach}")

    def _fail(self, text):
        self.note(text)
        self._breach = self._breach or Breach(text)

    def _log(self, _logger, _level, line):
        if error := line.pop("exc_info", None):
            trace = structlog.processors.format_exc_info(None, "", {"exc_info": error})["exception"]
            self._fail(f"an unexpected error: {trace}")
        self.note(" ".join(map(str, [line.pop("event"), *line.values()])))
        raise structlog.DropEvent

    async def _run(self, script):
        try:
            await script(self)
            await self.wait(0)
            for host in self.hosts:
                if host.task.done():
                    raise Breach(f"{host.name} ended: {host.task.exception()!r}")
        finally:
            for host in list(self.hosts):
                self.kill(host)
            await asyncio.gather(*self._tasks, return_exceptions=True)


def simulate(script, seed=0, settings=None):
    """Run `await script(simulation)`, with module constants replaced by `settings`. Returns the story."""
    loop = VirtualLoop()
    with ExitStack() as changes:
        changes.enter_context(patch.object(clock, "now", lambda: _START_OF_TIME + loop.time()))
        changes.enter_context(patch("socket.gethostname", lambda: "simulated"))
        for name, value in (_COARSER | (settings or {})).items():
            changes.enter_context(patch(name, value))
        changes.callback(random.setstate, random.getstate())
        random.seed(seed)
        simulation = Simulation(seed)
        changes.enter_context(_logging_to(simulation._log))
        try:
            loop.run_until_complete(simulation._run(script))
        except Breach as breach:
            breach.story = simulation.story
            raise
    return simulation.story


@contextmanager
def _logging_to(processor):
    before = structlog.get_config()
    structlog.configure(
        processors=[structlog.contextvars.merge_contextvars, processor],
        wrapper_class=structlog.make_filtering_bound_logger("info"),
        cache_logger_on_first_use=False,
    )
    try:
        yield
    finally:
        structlog.configure(**before)
