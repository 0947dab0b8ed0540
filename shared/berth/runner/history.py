"""Read stretches of the past, a bounded piece at a time."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, suppress

from berth.events import Envelope, Topic
from berth.log.interface import Log, Record
from berth.runner.codec import Unreadable, decode


async def forwards(log: Log, topic: Topic, offsets: range) -> AsyncGenerator[Record]:
    if not offsets:
        return
    async with aclosing(log.follow({topic: offsets.start})) as lists:
        async for records in lists:
            for record in records:
                yield record
                if record.offset == offsets[-1]:
                    return


async def backwards(
    log: Log, topic: Topic, offsets: range, marker: bytes = b"", stride: int = 64
) -> AsyncIterator[tuple[int, Envelope]]:
    """Readable records, the latest first. Only those that contain `marker` are worth decoding."""
    for stop in range(offsets.stop, offsets.start, -stride):
        for record in reversed(await log.fetch(topic, range(max(stop - stride, offsets.start), stop))):
            if marker in record.value:
                with suppress(Unreadable):
                    yield record.offset, decode(record.value)


async def record_at(log: Log, topic: Topic, offset: int) -> Record:
    return (await log.fetch(topic, range(offset, offset + 1)))[0]
