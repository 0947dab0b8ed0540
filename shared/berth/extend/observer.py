"""What the author of an observer writes."""

from abc import ABC, abstractmethod
from collections.abc import Collection
from typing import ClassVar, NamedTuple

from berth.events import Event, Topic


class Observed(NamedTuple):
    topic: Topic
    # With the topic, it tells a repeat from a new event.
    offset: int
    # By the writer's clock, in seconds since 1970.
    time: float
    # A `Gap` says that records are missing just before this offset.
    event: Event


class Observer(ABC):
    """Reads topics and writes none. Scheduling never waits for it. One copy works and others stand by."""

    name: ClassVar[str]
    topics: ClassVar[Collection[Topic]]

    @abstractmethod
    async def observe(self, seen: Observed) -> None:
        """Called for one event at a time, in each topic's order, and at least once for each.

        An event is finished when this returns. If it raises, the same event comes again after a pause.
        """
