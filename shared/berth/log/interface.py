"""What a back end must do. Each topic is one ordered sequence with dense offsets.

Back ends neither fence nor parse: terms are records like any other, judged by their readers.
"""

from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple, Protocol

from berth.events import Topic

# Work shared between copies of a stage is divided into this many lanes.
LANES = 16
MAX_RECORD_BYTES = 8 * 2**20


class LogError(Exception):
    """The log failed or missed a deadline. Drop this client and all state read through it, and start again."""


class LogRefused(LogError):
    """Retrying cannot help until someone changes a permission, a credential or a setting, which is named."""


class Record(NamedTuple):
    topic: Topic
    offset: int
    value: bytes


class Membership(Protocol):
    """One copy's place in a group whose members divide lanes among themselves.

    A member keeps its lanes while others come and go, except to even out the shares. Two members may
    both believe for a while that they have a lane, so nothing may rest on it for safety.
    """

    async def changed(self) -> frozenset[int]:
        """Wait until this member's lanes differ from the last answer (at first, from none)."""

    async def marks(self) -> dict[int, str]:
        """What was last saved, by any member, for each of this member's lanes that has a mark."""

    async def save(self, mark: str) -> None:
        """Save a mark for all of this member's lanes. It may be lost while lanes are moving."""


class Log(Protocol):
    """Every method raises LogError rather than hang."""

    async def span(self, topic: Topic) -> range:
        """The offsets that the topic holds now."""

    async def append(self, topic: Topic, values: Sequence[bytes]) -> list[int]:
        """Store the values in order and return their offsets. After an error, some prefix may be stored."""

    async def fetch(self, topic: Topic, offsets: range) -> list[Record]:
        """The records at these offsets, all of which the topic must hold."""

    def follow(self, starts: Mapping[Topic, int]) -> AsyncGenerator[list[Record]]:
        """Yield records from these offsets on, for ever, in bounded lists and as soon as they are stored.

        Raises LogError if the next offset of a topic is no longer, or no longer will be, the one expected.
        """

    def join(self, group: str, lanes: int) -> AbstractAsyncContextManager[Membership]:
        """Be a member of a group that shares `lanes` lanes. Leaving hands them over at once."""

    async def keep_from(self, topic: Topic, offset: int) -> None:
        """Start-up needs the records from here on, so a back end that trims by size must keep them."""
