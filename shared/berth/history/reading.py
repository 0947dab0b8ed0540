"""Read a stretch of one topic with fencing honoured, and see a log as it once was."""

from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing
from typing import Any, cast

from berth.events import Event, Topic
from berth.log.interface import Log, Record
from berth.runner.history import forwards
from berth.runner.sequencer import Sequencer


def records(log: Log, topic: Topic, offsets: range) -> aclosing[AsyncGenerator[Record]]:
    """The records in order, from a reader that is closed on leaving the `async with` block."""
    return aclosing(forwards(log, topic, offsets))


async def events(log: Log, sequencer: Sequencer, stop: int) -> AsyncGenerator[tuple[int, Event]]:
    """What a stage would be handed from the sequencer's cursor up to `stop`, with the offsets."""
    async with records(log, sequencer.topic, range(sequencer.cursor.offset, stop)) as stretch:
        async for record in stretch:
            for event in sequencer.read(record).events:
                yield record.offset, event


class _Earlier:
    def __init__(self, log: Log, stops: Mapping[Topic, int]) -> None:
        self._log, self._stops = log, stops

    def __getattr__(self, name: str) -> Any:
        return getattr(self._log, name)

    async def span(self, topic: Topic) -> range:
        held = await self._log.span(topic)
        return range(held.start, min(held.stop, self._stops.get(topic, held.stop)))


def ending_at(log: Log, stops: Mapping[Topic, int]) -> Log:
    """The log with these topics cut short, so that recovery finds the starting points of that time."""
    return cast(Log, _Earlier(log, stops))
