"""Every record of a stretch with its envelope, and whether its readers took it."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Literal, NamedTuple

from berth.events import Envelope, Gap, TermOpened, Topic
from berth.log.interface import Log, Record
from berth.runner import recovery
from berth.runner.codec import Unreadable, decode
from berth.runner.sequencer import Sequencer


class Entry(NamedTuple):
    record: Record
    envelope: Envelope | None
    # Readers skip a fenced record: its writer had been replaced, or it is a repeat.
    standing: Literal["counts", "fenced", "unreadable"]
    # Why it is unreadable.
    problem: str
    # Records that should have come before it are missing.
    after_gap: bool


async def entries(log: Log, topic: Topic, start: int, stop: int | None) -> AsyncGenerator[Entry]:
    """With no `stop`, goes on for ever as records are stored."""
    if stop is not None and stop <= start:
        return
    # Begun at the record before, so that the term in force at `start` is known.
    cursor = await recovery.from_offset(log, topic, start - 1)
    sequencer = Sequencer(topic, cursor)
    async with aclosing(log.follow({topic: min(start, cursor.offset)})) as lists:
        async for records in lists:
            for record in records:
                entry = _entry(record, sequencer)
                if record.offset >= start:
                    yield entry
                if record.offset + 1 == stop:
                    return


def _entry(record: Record, sequencer: Sequencer) -> Entry:
    try:
        envelope = decode(record.value)
    except Unreadable as error:
        return Entry(record, None, "unreadable", str(error), False)
    if record.offset < sequencer.cursor.offset:
        return Entry(record, envelope, "fenced", "", False)
    reading = sequencer.read(record)
    after_gap = any(isinstance(event, Gap) for event in reading.events)
    if reading.problem:
        return Entry(record, envelope, "unreadable", reading.problem, after_gap)
    counts = reading.events or isinstance(envelope.event, TermOpened)
    return Entry(record, envelope, "counts" if counts else "fenced", "", after_gap)
