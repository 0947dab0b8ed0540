"""A stage is a state machine: events and the time in, events out, no I/O."""

from enum import Enum, auto
from typing import ClassVar

from berth.events import Event, Facts, StoredEvent, Topic


class Start(Enum):
    """Where a stage begins to read a topic."""

    # The latest snapshot of `cluster`, and the facts since.
    SNAPSHOT = auto()
    # The latest checkpoint in `decisions`.
    CHECKPOINT = auto()
    # Where this stage's copies last finished; failing that, as CHECKPOINT. For one topic of a shared stage.
    RESUME = auto()
    # The last few records, for work that is sent again if it goes unanswered.
    RECENT = auto()


class Stage:
    """The runner feeds every copy, standbys too, but steps only a copy that has lanes and has caught up.

    After any failure the stage is dropped and a new one is fed from the log.
    """

    name: ClassVar[str]
    reads: ClassVar[dict[Topic, Start]]
    writes: ClassVar[Topic]
    # One copy is active and the others stand by. Otherwise all copies work, each on its own lanes.
    single: ClassVar[bool] = False

    term = 0
    lanes: frozenset[int] = frozenset()

    def handle(self, event: Event, offset: int, now: float) -> None:
        """Take in a record. A copy is never handed the records that it wrote itself."""
        raise NotImplementedError

    def step(self, now: float) -> list[StoredEvent]:
        """Do a bounded piece of work and return the events to publish.

        Called after new records, a few times a second besides, and again at once if it returned any.
        """
        raise NotImplementedError

    def waiting_for(self, now: float) -> str:
        """What keeps the stage from working, in words for an operator. Empty when nothing does."""
        return ""

    def oldest_unfinished(self) -> int | None:
        """For Start.RESUME: the lowest offset handled whose work is not done, if there is one."""
        return None

    def snapshot(self, now: float) -> list[Facts]:
        """For the writer of `cluster`: all it has published, from an empty world, when a snapshot is due."""
        return []
