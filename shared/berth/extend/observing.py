"""Run an Observer. Its place in each topic is its group's mark, so it needs to write to none."""

import asyncio
from contextlib import aclosing, suppress
from math import inf
from typing import NoReturn
from zlib import crc32

import orjson
import structlog
from pydantic import TypeAdapter

from berth import clock, metrics
from berth.events import Cursor, Gap, Topic
from berth.extend.observer import Observed, Observer
from berth.log.interface import Log, LogError, Membership, Record
from berth.runner.history import record_at
from berth.runner.intake import Superseded
from berth.runner.recovery import from_offset
from berth.runner.sequencer import Sequencer
from berth.runner.service import OpenLog, Supervised

_MARK = TypeAdapter(dict[Topic, Cursor])
_SAVE_EVERY_SECONDS = 1
_LAST_SAVE_SECONDS = 1

logger = structlog.get_logger()


class Observing(Supervised):
    def __init__(self, observer: Observer) -> None:
        super().__init__(observer.name)
        self._observer = observer
        self._topics = [Topic(topic) for topic in observer.topics]
        self._finished: dict[Topic, Cursor] = {}
        self._saved: dict[Topic, Cursor] = {}
        self._busy_since = inf

    async def _run_copies(self, open_log: OpenLog) -> NoReturn:
        name, health = self._observer.name, self.health
        async with open_log() as log, log.join(name, 1) as membership, asyncio.TaskGroup() as tasks:
            health.ready, health.waiting_for = True, ""
            tasks.create_task(self._keep_pulse())
            await membership.changed()
            marks = await membership.marks()
            self._saved = _MARK.validate_json(marks[0]) if marks else {}
            self._finished = dict(self._saved)
            tasks.create_task(_until_superseded(membership))
            tasks.create_task(self._keep_saving(log, membership))
            health.active = True
            metrics.ACTIVE.labels(name).set(1)
            logger.info("active")
            try:
                await self._follow(log)
            finally:
                with suppress(LogError, TimeoutError):
                    async with asyncio.timeout(_LAST_SAVE_SECONDS):
                        await self._save(membership)
        raise AssertionError("a log is followed for ever")

    async def _follow(self, log: Log) -> None:
        for topic in self._topics:
            await self._find_place(log, topic)
        sequencers = {topic: Sequencer(topic, self._finished[topic]) for topic in self._topics}
        async with aclosing(
            log.follow({topic: self._finished[topic].offset for topic in self._topics})
        ) as lists:
            async for records in lists:
                for record in records:
                    await self._take(record, sequencers[record.topic])

    async def _find_place(self, log: Log, topic: Topic) -> None:
        """Where it last finished or, failing that, the oldest record held."""
        place = self._finished.get(topic)
        if place and await _leads_on(log, topic, place):
            return
        oldest = await from_offset(log, topic, 0)
        if place:
            await self._show(Observed(topic, oldest.offset, clock.now(), Gap(topic=topic)))
        self._finished[topic] = oldest

    async def _take(self, record: Record, sequencer: Sequencer) -> None:
        topic, offset, value = record
        reading = sequencer.read(record)
        if reading.problem:
            logger.warning("dead letter", topic=topic.value, offset=offset, problem=reading.problem)
            metrics.DEAD_LETTERS.labels(self._observer.name, topic).inc()
        for event in reading.events:
            await self._show(Observed(topic, offset, float(orjson.loads(value)["time"]), event))
        self._finished[topic] = sequencer.cursor
        metrics.RECORDS.labels(self._observer.name, topic).inc()
        # An observer that never awaits must still let heartbeats and probes run.
        await asyncio.sleep(0)

    async def _show(self, seen: Observed) -> None:
        self._busy_since = clock.now()
        try:
            await self._observer.observe(seen)
        finally:
            self._busy_since = inf

    async def _keep_pulse(self) -> NoReturn:
        """A call of `observe` that hangs counts as no progress, so that /healthz fails."""
        while True:
            self.health.progress_at = min(clock.now(), self._busy_since)
            await asyncio.sleep(1)

    async def _keep_saving(self, log: Log, membership: Membership) -> NoReturn:
        while True:
            await asyncio.sleep(_SAVE_EVERY_SECONDS)
            await self._save(membership)
            for topic in self._topics:
                lag = (await log.span(topic)).stop - self._finished.get(topic, Cursor()).offset
                metrics.LAG.labels(self._observer.name, topic).set(max(lag, 0))

    async def _save(self, membership: Membership) -> None:
        if (finished := dict(self._finished)) != self._saved:
            await membership.save(_MARK.dump_json(finished).decode())
            self._saved = finished


async def _until_superseded(membership: Membership) -> NoReturn:
    await membership.changed()
    raise Superseded("another copy has taken over")


async def _leads_on(log: Log, topic: Topic, place: Cursor) -> bool:
    """Whether this is still the same topic, with nothing after the place trimmed away."""
    span = await log.span(topic)
    if place.offset - 1 in span and place.checksum is not None:
        return crc32((await record_at(log, topic, place.offset - 1)).value) == place.checksum
    return span.start <= place.offset <= span.stop
