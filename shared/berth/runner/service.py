"""Keep a stage running, under one recovery rule: on any error, drop the clients and the state, and rebuild."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any, Generic, NoReturn

import structlog

from berth import clock, metrics
from berth.log.interface import LANES, Log, LogError, LogRefused
from berth.runner.copy import Companion, Copy, LanesMoved, S
from berth.runner.health import Health
from berth.runner.intake import Superseded

OpenLog = Callable[[], AbstractAsyncContextManager[Log]]

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.1, 2.0

logger = structlog.get_logger()


def first_error(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


async def _failure_of(work: Coroutine[Any, Any, NoReturn]) -> BaseException:
    """Run work in a task of its own, so that an error while it unwinds cannot swallow a cancellation."""
    task = asyncio.create_task(work)
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
        raise
    return first_error(task.exception() or LogError("the work ended"))


class Supervised:
    def __init__(self, name: str) -> None:
        self.health = Health(name)

    async def run(self, open_log: OpenLog) -> NoReturn:
        """Ends by cancellation, which hands the work over at once, or with LogRefused."""
        structlog.contextvars.bind_contextvars(stage=self.health.stage)
        pause = _FIRST_PAUSE_SECONDS
        while True:
            started = clock.now()
            error = await _failure_of(self._run_copies(open_log))
            self._stood_down(error)
            lasted = clock.now() - started
            pause = _FIRST_PAUSE_SECONDS if lasted > 30 else min(2 * pause, _LONGEST_PAUSE_SECONDS)
            await asyncio.sleep(pause)

    async def _run_copies(self, open_log: OpenLog) -> NoReturn:
        raise NotImplementedError

    def _stood_down(self, error: BaseException) -> None:
        if isinstance(error, LogRefused):
            raise error
        self._mark_inactive()
        self.health.ready, self.health.waiting_for = False, str(error)
        metrics.REBUILDS.labels(self.health.stage).inc()
        expected = isinstance(error, LogError | Superseded)
        logger.warning("rebuilding", why=str(error), exc_info=None if expected else error)

    def _mark_inactive(self) -> None:
        self.health.active = False
        metrics.ACTIVE.labels(self.health.stage).set(0)
        metrics.WAITING.labels(self.health.stage).set(0)


class Service(Supervised, Generic[S]):
    def __init__(self, new_stage: Callable[[], S], companion: Companion[S] | None = None) -> None:
        self._new_stage, self._companion = new_stage, companion
        # The latest stage object, which is what the service knows.
        self.stage = new_stage()
        super().__init__(self.stage.name)

    async def _run_copies(self, open_log: OpenLog) -> NoReturn:
        name, lane_count = self.stage.name, 1 if self.stage.single else LANES
        async with open_log() as log, log.join(name, lane_count) as membership:
            lanes = frozenset[int]()
            while True:
                self.stage = self._new_stage()
                self.stage.lanes = lanes
                error = await _failure_of(
                    Copy(self.stage, self._companion, log, membership, self.health).run()
                )
                if not isinstance(error, LanesMoved):
                    raise error
                lanes = error.lanes
                self._mark_inactive()
