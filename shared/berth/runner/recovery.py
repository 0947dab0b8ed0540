"""Find where a copy should start reading, so that start-up follows the cluster's size and not its history."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import aclosing, suppress
from zlib import crc32

import orjson
from pydantic import TypeAdapter, ValidationError

from berth.events import (
    Cursor,
    Decisions,
    Envelope,
    Event,
    Facts,
    SnapshotEnd,
    SnapshotPart,
    TermOpened,
    Topic,
)
from berth.log.interface import Log
from berth.runner.codec import Unreadable, decode
from berth.runner.history import backwards, forwards, record_at
from berth.runner.sequencer import SINGLE_WRITER_TOPICS

_RECENT_RECORDS = 32
_MARK = TypeAdapter(Cursor)


def is_checkpoint(event: Event) -> bool:
    return isinstance(event, Decisions) and event.checkpoint is not None


def mark_of(cursor: Cursor) -> str:
    return _MARK.dump_json(cursor).decode()


async def from_marks(log: Log, topic: Topic, marks: Iterable[str]) -> Cursor | None:
    """The earliest of the saved places, if the topic still leads on from it."""
    try:
        cursor = min(
            (_MARK.validate_json(mark) for mark in marks), key=lambda found: found.offset, default=None
        )
    except ValidationError:
        return None
    if cursor is None or (cursor.offset and cursor.term is None):
        return None
    return cursor if await _still_holds(log, topic, cursor) else None


async def from_snapshot(log: Log) -> tuple[Cursor, list[Facts]] | None:
    """The latest whole snapshot that `cluster` still leads on from."""
    async for end, values in _whole_snapshots(log):
        parts = []
        with suppress(Unreadable):
            for value in values:
                if isinstance(part := decode(value).event, SnapshotPart):
                    parts.append(part.facts)
                await asyncio.sleep(0)
        if len(parts) == end.parts:
            return end.as_of, parts
    return None


async def latest_snapshot(log: Log) -> SnapshotEnd | None:
    """As `from_snapshot`, without the cost of decoding it."""
    async for end, _ in _whole_snapshots(log):
        return end
    return None


async def from_checkpoint(log: Log) -> Cursor | None:
    span = await log.span(Topic.DECISIONS)
    async for offset, envelope in backwards(log, Topic.DECISIONS, span, b'"checkpoint":['):
        # Without the records from `read_to` on, nothing shows that the checkpoint was not fenced off.
        usable = is_checkpoint(envelope.event) and envelope.read_to in span
        if usable and (cursor := await _cursor_before(log, Topic.DECISIONS, span, offset, envelope)):
            return cursor
    return None


async def from_recent(log: Log, topic: Topic) -> Cursor:
    return await from_offset(log, topic, (await log.span(topic)).stop - _RECENT_RECORDS)


async def from_offset(log: Log, topic: Topic, wanted: int) -> Cursor:
    """A place at or near this offset from which terms can be told apart."""
    span = await log.span(topic)
    start = max(wanted, span.start)
    if start == 0 or topic not in SINGLE_WRITER_TOPICS:
        return Cursor(start)
    async with aclosing(forwards(log, topic, range(start, span.stop))) as records:
        async for record in records:
            with suppress(Unreadable):
                if cursor := await _cursor_before(log, topic, span, record.offset, decode(record.value)):
                    return cursor
    # Nothing but garbage from there on, so look further back.
    return Cursor(start) if start == span.start else await from_offset(log, topic, 2 * start - span.stop - 1)


async def _cursor_before(
    log: Log, topic: Topic, span: range, offset: int, envelope: Envelope
) -> Cursor | None:
    """A cursor whose first event is this record's, unless a later term had fenced it off by then."""
    if isinstance(envelope.event, TermOpened):
        return Cursor(offset)
    if envelope.term is None or not envelope.term < envelope.read_to <= offset:
        return None
    if envelope.term in span:
        try:
            if decode((await record_at(log, topic, envelope.term)).value).writer != envelope.writer:
                return None
        except Unreadable:
            return None
    return Cursor(
        max(envelope.read_to, span.start), None, envelope.term, envelope.writer, envelope.sequence - 1
    )


async def _still_holds(log: Log, topic: Topic, cursor: Cursor) -> bool:
    """Whether this is the same log that the cursor was taken from, with nothing after it trimmed away."""
    span = await log.span(topic)
    if cursor.offset - 1 in span:
        return crc32((await record_at(log, topic, cursor.offset - 1)).value) == cursor.checksum
    return cursor.offset == span.start == 0


async def _whole_snapshots(log: Log) -> AsyncIterator[tuple[SnapshotEnd, list[bytes]]]:
    """Each with the records of its parts, the latest first."""
    span = await log.span(Topic.SNAPSHOTS)
    async for offset, envelope in backwards(log, Topic.SNAPSHOTS, span, b'"snapshot-end"', stride=8):
        end = envelope.event
        if not (isinstance(end, SnapshotEnd) and end.first_offset in span):
            continue
        if await _still_holds(log, Topic.CLUSTER, end.as_of):
            marker = b'"type":"snapshot-part","snapshot":' + orjson.dumps(end.snapshot)
            records = forwards(log, Topic.SNAPSHOTS, range(end.first_offset, offset))
            values = {record.value: None async for record in records if marker in record.value}
            if len(values) == end.parts:
                yield end, list(values)
