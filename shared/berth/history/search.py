"""Find records without decoding the rest: by bisection, or by their bytes."""

from collections.abc import AsyncGenerator, Callable
from contextlib import suppress

import orjson

from berth.events import Envelope, TermOpened, Topic
from berth.log.interface import Log
from berth.runner.codec import Unreadable, decode
from berth.runner.history import backwards, record_at
from berth.runner.sequencer import SINGLE_WRITER_TOPICS


async def offset_at(log: Log, topic: Topic, moment: float) -> int:
    """The first record written at or after this moment, or the topic's end. Writers' clocks are trusted."""
    return await first_where(log, topic, lambda envelope: envelope.time >= moment)


async def first_where(log: Log, topic: Topic, reached: Callable[[Envelope], bool | None]) -> int:
    """Bisect for the record from which `reached` stays true. It says None of records that cannot tell."""
    span = await log.span(topic)
    low, high = span.start, span.stop
    while low < high:
        middle = (low + high) // 2
        verdict = None
        for offset in range(middle, high):
            if (envelope := await envelope_at(log, topic, offset)) and (
                verdict := reached(envelope)
            ) is not None:
                break
        low, high = (offset + 1, high) if verdict is False else (low, middle)
    return low


async def envelope_at(log: Log, topic: Topic, offset: int) -> Envelope | None:
    """None if the record is unreadable or not held."""
    if offset in await log.span(topic):
        with suppress(Unreadable):
            return decode((await record_at(log, topic, offset)).value)
    return None


async def mentions(
    log: Log, topic: Topic, key: str, *, since: int = 0, before: int | None = None
) -> AsyncGenerator[tuple[int, Envelope]]:
    """The records between these offsets that hold this exact string, latest first, without fenced ones.

    A claim or a Service may have a pod's key, so look at what the event says of it.
    """
    span = await log.span(topic)
    offsets = range(max(span.start, since), span.stop if before is None else min(span.stop, before))
    async for offset, envelope in backwards(log, topic, offsets, orjson.dumps(key)):
        if topic not in SINGLE_WRITER_TOPICS or await _in_its_term(log, topic, offset, envelope, span):
            yield offset, envelope


async def _in_its_term(log: Log, topic: Topic, offset: int, envelope: Envelope, span: range) -> bool:
    """Only the records that its writer had yet to read can have ended its term."""
    if envelope.term is None or not envelope.term < envelope.read_to <= offset:
        return False
    unseen = range(max(envelope.read_to, span.start), offset)
    suspects = [found.event async for _, found in backwards(log, topic, unseen, b'"term-opened"')]
    return not any(isinstance(event, TermOpened) for event in suspects)
