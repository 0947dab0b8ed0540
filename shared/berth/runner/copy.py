"""The life of one stage object: recover, stand by, take over, work."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, NoReturn, TypeVar

import structlog

from berth import clock, metrics
from berth.events import Cursor, Gap, StoredEvent, Topic
from berth.log.interface import Log, LogError, Membership
from berth.runner.health import Health
from berth.runner.intake import Intake
from berth.runner.outlet import Outlet
from berth.runner.recovery import is_checkpoint, latest_snapshot, mark_of
from berth.runner.reporting import keep_reporting
from berth.stage import Stage, Start

S = TypeVar("S", bound=Stage)
# A stage's I/O with the cluster. It runs while the copy is active, and calls back when there is cause to step.
Companion = Callable[[S, Callable[[], None]], Coroutine[Any, Any, None]]

TICK_SECONDS = 0.1
_SAVE_EVERY_SECONDS = 1
_LAST_SAVE_SECONDS = 1
_CHECK_SNAPSHOT_SECONDS = 10

logger = structlog.get_logger()


class LanesMoved(Exception):
    """The stage's state was built for other lanes, so a new stage must take these."""

    def __init__(self, lanes: frozenset[int]) -> None:
        self.lanes = lanes


class Copy(Generic[S]):
    def __init__(
        self, stage: S, companion: Companion[S] | None, log: Log, membership: Membership, health: Health
    ) -> None:
        self._stage, self._companion = stage, companion
        self._log, self._membership, self._health = log, membership, health
        self._outlet = Outlet(log, stage.name, stage.writes)
        self._intake = Intake(stage, log, self._outlet, health)
        self._woken = asyncio.Event()
        self._active = False
        self._saved: Cursor | None = None
        self._last_checkpoint: int | None = None
        self._last_snapshot: tuple[int, int] | None = None

    async def run(self) -> NoReturn:
        """Ends only by cancellation or an error, after which neither this copy nor its stage may be used."""
        try:
            await self._work()
        except asyncio.CancelledError:
            # So that a successor repeats only what was left unfinished.
            with suppress(LogError, TimeoutError):
                async with asyncio.timeout(_LAST_SAVE_SECONDS):
                    await self._save_progress()
            raise

    async def _work(self) -> NoReturn:
        stage, intake, health = self._stage, self._intake, self._health
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch_lanes())
            await intake.recover(self._membership)
            health.ready = True
            tasks.create_task(intake.follow(self._woken.set))
            tasks.create_task(self._tick())
            tasks.create_task(self._keep_saving())
            if Start.SNAPSHOT in stage.reads.values():
                tasks.create_task(self._keep_checking_snapshots())
            tasks.create_task(keep_reporting(stage, self._log, intake, self._outlet, health))
            while True:
                self._woken.clear()
                health.progress_at = clock.now()
                await intake.take_arrived()
                if stage.lanes and not self._active:
                    await self._take_over()
                    if self._companion:
                        tasks.create_task(self._companion(stage, self._woken.set))
                if not (self._active and await self._step()):
                    await self._woken.wait()

    async def _watch_lanes(self) -> NoReturn:
        stage = self._stage
        while True:
            lanes = await self._membership.changed()
            if Start.RESUME in stage.reads.values() or (stage.single and stage.lanes):
                # From here on, a mark would be saved for lanes whose work this copy has skipped.
                self._active, stage.lanes = False, frozenset()
                raise LanesMoved(lanes)
            stage.lanes = lanes
            self._woken.set()

    async def _take_over(self) -> None:
        """Fence the last writer, then read all that it wrote and all the facts that it could have seen."""
        stage = self._stage
        if stage.single:
            if stage.writes is not Topic.BATCHES:
                await self._pin_history()
            stage.term = await self._outlet.open_term()
            await self._intake.take_until(stage.writes, stage.term + 1)
            await self._intake.take_until(Topic.CLUSTER, (await self._log.span(Topic.CLUSTER)).stop)
        if Start.CHECKPOINT in stage.reads.values():
            await self._claim_history()
        self._active = self._health.active = True
        metrics.ACTIVE.labels(stage.name).set(1)
        logger.info("active", writer=self._outlet.writer)

    async def _claim_history(self) -> None:
        """A mark is kept apart from the topic, so it tells a topic that was lost from one never written."""
        if self._intake.saw_checkpoint:
            return
        if await self._membership.marks():
            self._stage.handle(Gap(topic=self._stage.writes), self._stage.term, clock.now())
        await self._membership.save(mark_of(self._outlet.latest))

    async def _pin_history(self) -> None:
        """Until this copy has saved a later starting point, start-up may need all that is there."""
        topics = (
            (Topic.CLUSTER, Topic.SNAPSHOTS) if self._stage.writes is Topic.CLUSTER else (self._stage.writes,)
        )
        for topic in topics:
            await self._log.keep_from(topic, (await self._log.span(topic)).start)

    async def _step(self) -> bool:
        stage, intake = self._stage, self._intake
        events = stage.step(clock.now())
        if events:
            read_to = intake.cursors[stage.writes].offset if stage.single else 0
            await self._outlet.publish(events, read_to)
            await self._note_checkpoint(events, read_to)
            await asyncio.sleep(0)
        elif (
            stage.writes is Topic.CLUSTER and self._outlet.written and (parts := stage.snapshot(clock.now()))
        ):
            # Reading back all that this copy wrote proves that none of it was fenced off.
            as_of = self._outlet.latest
            await intake.take_until(Topic.CLUSTER, as_of.offset)
            await self._note_snapshot(await self._outlet.save_snapshot(parts, as_of), as_of)
        return bool(events)

    async def _note_checkpoint(self, events: list[StoredEvent], offset: int) -> None:
        """History may go up to the checkpoint before last: a copy may be starting from that one just now."""
        if any(map(is_checkpoint, events)):
            if self._last_checkpoint is not None:
                await self._log.keep_from(Topic.DECISIONS, self._last_checkpoint)
            self._last_checkpoint = offset

    async def _note_snapshot(self, first_offset: int, as_of: Cursor) -> None:
        if self._last_snapshot is not None:
            await self._log.keep_from(Topic.SNAPSHOTS, self._last_snapshot[0])
            await self._log.keep_from(Topic.CLUSTER, self._last_snapshot[1])
        self._last_snapshot = (first_offset, as_of.offset - 1)

    async def _keep_checking_snapshots(self) -> NoReturn:
        """Once the start of `cluster` is trimmed, no copy can start without a snapshot."""
        log, checked, good_until = self._log, range(0), 0
        while True:
            await asyncio.sleep(_CHECK_SNAPSHOT_SECONDS)
            if self._active and self._stage.writes is Topic.CLUSTER:
                start, snapshots = (await log.span(Topic.CLUSTER)).start, await log.span(Topic.SNAPSHOTS)
                if start and (start >= good_until or snapshots != checked):
                    found = await latest_snapshot(log)
                    checked, good_until = snapshots, found.as_of.offset if found else 0
                    if not found:
                        self._stage.handle(Gap(topic=Topic.SNAPSHOTS), snapshots.stop, clock.now())
            elif self._intake.adrift and await latest_snapshot(log):
                raise LogError("there is now a snapshot to start from")

    async def _tick(self) -> NoReturn:
        health, name = self._health, self._stage.name
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self._woken.set()
            waiting_for = self._stage.waiting_for(clock.now()) if self._active else ""
            if waiting_for != health.waiting_for:
                health.waiting_for = waiting_for
                metrics.WAITING.labels(name).set(bool(waiting_for))
                logger.info("waiting", why=waiting_for) if waiting_for else logger.info("working")

    async def _save_progress(self) -> None:
        if self._active and (point := self._intake.resume_point()) and point != self._saved:
            await self._membership.save(mark_of(point))
            self._saved = point

    async def _keep_saving(self) -> NoReturn:
        intake = self._intake
        while True:
            await asyncio.sleep(_SAVE_EVERY_SECONDS)
            await self._save_progress()
            if letters := list(intake.dead_letters):
                intake.dead_letters.clear()
                await self._outlet.send(Topic.DEAD_LETTERS, letters)
