"""Which offsets a period covers, and how far back the log can still answer."""

from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import NamedTuple

from berth.events import Decisions, Envelope, Facts, SnapshotEnd, Topic
from berth.history.reading import records
from berth.history.retention import PastRetention
from berth.history.search import first_where, offset_at
from berth.history.state import decisions_since_checkpoint
from berth.log.interface import Log
from berth.runner.codec import Unreadable, decode

SNAPSHOT_END = b'"snapshot-end"'


class Period(NamedTuple):
    """From `since` up to but without `until`, in seconds since the epoch. None leaves that end open."""

    since: float | None = None
    until: float | None = None


async def offsets_in(log: Log, topic: Topic, period: Period) -> range:
    held = await log.span(topic)
    start = held.start if period.since is None else await offset_at(log, topic, period.since)
    stop = held.stop if period.until is None else await offset_at(log, topic, period.until)
    return range(start, max(start, stop))


async def facts_in(log: Log, period: Period) -> range:
    """The period's offsets of `cluster`, less those at which the world can no longer be rebuilt."""
    offsets = await offsets_in(log, Topic.CLUSTER, period)
    return _from(await _earliest_world(log), offsets, Topic.CLUSTER, period)


async def steps_in(log: Log, period: Period) -> range:
    """The period's offsets of `decisions`, less those at which the Ledger can no longer be rebuilt."""
    offsets = await offsets_in(log, Topic.DECISIONS, period)
    world = await _earliest_world(log)

    def has_its_world(envelope: Envelope) -> bool | None:
        return envelope.event.cluster_offset >= world if isinstance(envelope.event, Decisions) else None

    with_world = await first_where(log, Topic.DECISIONS, has_its_world) if world else 0
    return _from(max(with_world, await _earliest_holds(log)), offsets, Topic.DECISIONS, period)


def _from(earliest: int, offsets: range, topic: Topic, period: Period) -> range:
    if 0 < offsets.stop <= earliest and (offsets or period.until is not None):
        raise PastRetention(topic, "enough to rebuild that period")
    return range(max(earliest, offsets.start), max(earliest, offsets.stop))


async def _earliest_world(log: Log) -> int:
    cluster, snapshots = await log.span(Topic.CLUSTER), await log.span(Topic.SNAPSHOTS)
    if cluster.start == 0:
        return 0
    earliest = cluster.stop
    async with aclosing(_marked(log, Topic.SNAPSHOTS, snapshots, SNAPSHOT_END)) as ends:
        async for _, end in ends:
            if (
                isinstance(end, SnapshotEnd)
                and end.first_offset in snapshots
                and end.as_of.offset - 1 in cluster
            ):
                earliest = end.as_of.offset - 1
                break
    async with aclosing(_marked(log, Topic.CLUSTER, range(cluster.start, earliest), b'"epoch":{')) as starts:
        async for offset, facts in starts:
            if isinstance(facts, Facts) and facts.epoch:
                return offset
    return earliest


async def _earliest_holds(log: Log) -> int:
    held = await log.span(Topic.DECISIONS)
    if held.start == 0:
        return 0
    async with aclosing(_marked(log, Topic.DECISIONS, held, b'"checkpoint":[')) as checkpoints:
        async for offset, _ in checkpoints:
            with suppress(PastRetention):
                await decisions_since_checkpoint(log, offset + 1)
                return offset
    return held.stop


async def _marked(
    log: Log, topic: Topic, offsets: range, marker: bytes
) -> AsyncGenerator[tuple[int, object]]:
    async with records(log, topic, offsets) as stretch:
        async for record in stretch:
            if marker in record.value:
                with suppress(Unreadable):
                    yield record.offset, decode(record.value).event
