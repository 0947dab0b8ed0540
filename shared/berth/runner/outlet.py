"""Everything that one copy writes."""

import random
import socket
from collections.abc import Sequence
from zlib import crc32

from berth import __version__, clock
from berth.events import (
    FORMAT,
    Cursor,
    Envelope,
    Facts,
    SnapshotEnd,
    SnapshotPart,
    StoredEvent,
    TermOpened,
    Topic,
)
from berth.log.interface import Log
from berth.runner.codec import encode


class Outlet:
    def __init__(self, log: Log, stage: str, topic: Topic) -> None:
        self.writer = f"{stage}/{socket.gethostname()}/{random.getrandbits(48):012x}"
        self.term: int | None = None
        self.written = 0
        # This term's records that the copy has yet to read back: by offset, the cursor that each should give.
        self.unread: dict[int, Cursor] = {}
        self.latest = Cursor()
        self._log, self._topic = log, topic

    async def open_term(self) -> int:
        value = self._encode(TermOpened(release=__version__))
        [self.term] = await self._log.append(self._topic, [value])
        self._expect(self.term, value, 0)
        return self.term

    async def publish(self, events: Sequence[StoredEvent], read_to: int) -> None:
        """Append a step's events to the stage's own topic."""
        sequences = range(self.written + 1, self.written + 1 + len(events))
        values = [
            self._encode(event, term=self.term, sequence=sequence, read_to=read_to)
            for event, sequence in zip(events, sequences, strict=True)
        ]
        offsets = await self._log.append(self._topic, values)
        self.written += len(events)
        if self.term is not None:
            for offset, value, sequence in zip(offsets, values, sequences, strict=True):
                self._expect(offset, value, sequence)

    async def send(self, topic: Topic, events: Sequence[StoredEvent]) -> list[int]:
        """Append events outside any term."""
        return await self._log.append(topic, [self._encode(event) for event in events])

    async def save_snapshot(self, parts: list[Facts], as_of: Cursor) -> int:
        """Returns the snapshot's first offset. Until its end is stored, readers use the one before."""
        name = f"{self.writer}@{as_of.offset}"
        offsets = [
            (await self.send(Topic.SNAPSHOTS, [SnapshotPart(snapshot=name, facts=part)]))[0] for part in parts
        ]
        end = SnapshotEnd(snapshot=name, first_offset=offsets[0], parts=len(parts), as_of=as_of)
        await self.send(Topic.SNAPSHOTS, [end])
        return offsets[0]

    def _expect(self, offset: int, value: bytes, sequence: int) -> None:
        self.unread[offset] = self.latest = Cursor(offset + 1, crc32(value), self.term, self.writer, sequence)

    def _encode(
        self, event: StoredEvent, term: int | None = None, sequence: int = 0, read_to: int = 0
    ) -> bytes:
        return encode(
            Envelope(
                format=FORMAT,
                writer=self.writer,
                time=clock.now(),
                term=term,
                sequence=sequence,
                read_to=read_to,
                event=event,
            )
        )
