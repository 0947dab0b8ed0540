"""Everything that one copy reads: from its starting points up to the present, then live."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import aclosing
from zlib import crc32

import structlog

from berth import clock, metrics
from berth.events import Cursor, DeadLetter, Event, Facts, Gap, Topic
from berth.log.interface import Log, LogError, Membership, Record
from berth.runner import recovery
from berth.runner.health import Health
from berth.runner.history import forwards
from berth.runner.outlet import Outlet
from berth.runner.sequencer import Sequencer
from berth.stage import Stage, Start

_QUEUED_LISTS = 4
_MAX_DEAD_LETTERS = 100
_MAX_RESUME_POINTS = 10_000

logger = structlog.get_logger()


class Superseded(Exception):
    """Another copy has opened a later term."""


class Intake:
    def __init__(self, stage: Stage, log: Log, outlet: Outlet, health: Health) -> None:
        self._stage, self._log, self._outlet, self._health = stage, log, outlet, health
        self._sequencers: dict[Topic, Sequencer] = {}
        self._queue: asyncio.Queue[list[Record]] = asyncio.Queue(_QUEUED_LISTS)
        # For a stage that resumes: the cursors before records that it may not have finished.
        self._unfinished: deque[Cursor] = deque()
        self.dead_letters: deque[DeadLetter] = deque(maxlen=_MAX_DEAD_LETTERS)
        self.read = 0
        # It began in the middle of `cluster`, so it knows no world until an epoch begins.
        self.adrift = False
        self.saw_checkpoint = False

    @property
    def cursors(self) -> dict[Topic, Cursor]:
        return {topic: sequencer.cursor for topic, sequencer in self._sequencers.items()}

    async def recover(self, membership: Membership) -> None:
        """Feed the stage each topic up to its present end, in the order that the stage lists them."""
        starts = self._stage.reads
        if self._stage.single:
            starts = starts | {self._stage.writes: starts.get(self._stage.writes, Start.RECENT)}
        for topic, start in starts.items():
            cursor = await self._starting_point(topic, start, membership)
            self._sequencers[topic] = Sequencer(topic, cursor)
            end = (await self._log.span(topic)).stop
            shrank = end < self._health.read_to.get(topic, 0)
            async with aclosing(forwards(self._log, topic, range(cursor.offset, end))) as records:
                async for record in records:
                    self._take(record, live=False)
                    await self._breathe()
            if shrank and start is Start.CHECKPOINT:
                self._stage.handle(Gap(topic=topic), end, clock.now())
            self._health.read_to[topic] = end

    async def follow(self, wake: Callable[[], None]) -> None:
        starts = {topic: cursor.offset for topic, cursor in self.cursors.items()}
        async with aclosing(self._log.follow(starts)) as lists:
            async for records in lists:
                await self._queue.put(records)
                wake()

    async def take_arrived(self) -> None:
        for _ in range(self._queue.qsize()):
            await self._take_all(self._queue.get_nowait())

    async def take_until(self, topic: Topic, offset: int) -> None:
        while self._sequencers[topic].cursor.offset < offset:
            await self._take_all(await self._queue.get())

    def resume_point(self) -> Cursor | None:
        """Where another copy would have to start to repeat all that this one has not finished."""
        topic = next((topic for topic, start in self._stage.reads.items() if start is Start.RESUME), None)
        if topic is None:
            return None
        if (oldest := self._stage.oldest_unfinished()) is None:
            self._unfinished.clear()
            return self._sequencers[topic].cursor
        while len(self._unfinished) > 1 and self._unfinished[1].offset <= oldest:
            self._unfinished.popleft()
        return self._unfinished[0]

    async def _starting_point(self, topic: Topic, start: Start, membership: Membership) -> Cursor:
        log, cursor = self._log, None
        if start is Start.RECENT:
            return await recovery.from_recent(log, topic)
        if start is Start.SNAPSHOT and (snapshot := await recovery.from_snapshot(log)):
            cursor, parts = snapshot
            for part in parts:
                self._stage.handle(part, cursor.offset - 1, clock.now())
                await self._breathe()
        if start is Start.RESUME and (marks := await membership.marks()).keys() == self._stage.lanes:
            cursor = await recovery.from_marks(log, topic, marks.values())
        if cursor is None and start is not Start.SNAPSHOT:
            cursor = await recovery.from_checkpoint(log)
        if cursor is None:
            cursor = await recovery.from_offset(log, topic, 0)
            if cursor.offset:
                self.adrift |= start is Start.SNAPSHOT
                self._stage.handle(Gap(topic=topic), cursor.offset, clock.now())
        return cursor

    async def _take_all(self, records: list[Record]) -> None:
        for record in records:
            self._take(record, live=True)
            await self._breathe()

    def _take(self, record: Record, *, live: bool) -> None:
        topic, stage = record.topic, self._stage
        sequencer = self._sequencers[topic]
        own = self._outlet.unread.pop(record.offset, None) if topic is stage.writes else None
        if own and own.checksum != crc32(record.value):
            raise LogError(f"record {record.offset} of {topic} is not what this copy wrote there")
        if own and own.sequence:
            sequencer.pass_own(own)
        else:
            before = sequencer.cursor
            for event in self._events_in(record, live=live):
                self._hand_over(event, record, before)
        self.read += 1
        self._health.read_to[topic] = max(self._health.read_to.get(topic, 0), record.offset + 1)
        metrics.RECORDS.labels(stage.name, topic).inc()

    def _events_in(self, record: Record, *, live: bool) -> tuple[Event, ...]:
        topic, term, sequencer = record.topic, self._outlet.term, self._sequencers[record.topic]
        events, problem, foreign = sequencer.read(record)
        if problem:
            self._report(record, problem)
        if topic is self._stage.writes and term is not None and record.offset > term:
            if sequencer.cursor.term != term:
                raise Superseded(f"{sequencer.cursor.writer} has opened a later term")
            foreign |= bool(events)
        if foreign and live:
            self._health.read_to[topic] = record.offset + 1
            raise LogError(f"record {record.offset} of {topic} does not follow on from those read before it")
        return events if topic in self._stage.reads else ()

    def _hand_over(self, event: Event, record: Record, before: Cursor) -> None:
        if self._stage.reads[record.topic] is Start.RESUME and len(self._unfinished) < _MAX_RESUME_POINTS:
            self._unfinished.append(before)
        self.adrift &= not (isinstance(event, Facts) and event.epoch)
        self.saw_checkpoint |= recovery.is_checkpoint(event)
        self._stage.handle(event, record.offset, clock.now())

    def _report(self, record: Record, problem: str) -> None:
        if record.offset < self._health.read_to.get(record.topic, 0):
            return
        logger.warning("dead letter", topic=record.topic.value, offset=record.offset, problem=problem)
        metrics.DEAD_LETTERS.labels(self._stage.name, record.topic).inc()
        self.dead_letters.append(DeadLetter(topic=record.topic, offset=record.offset, problem=problem))

    async def _breathe(self) -> None:
        """Let heartbeats and probes run between records."""
        self._health.progress_at = clock.now()
        await asyncio.sleep(0)
