"""Fencing. On a single-writer topic, the order of the log alone decides whose records count.

A copy takes over by appending TermOpened, and numbers its records from 1. Every reader drops the records of
earlier terms from there on, so a paused copy that wakes up and writes is ignored by all alike.
"""

from dataclasses import replace
from typing import NamedTuple
from zlib import crc32

from berth.events import (
    Batch,
    Candidates,
    Cursor,
    Decisions,
    Envelope,
    Event,
    Facts,
    Gap,
    Opinion,
    Outcomes,
    TermOpened,
    Topic,
)
from berth.log.interface import Record
from berth.runner.codec import Unreadable, decode

SINGLE_WRITER_TOPICS = (Topic.CLUSTER, Topic.BATCHES, Topic.DECISIONS)
_CARRIES = {
    Topic.CLUSTER: Facts,
    Topic.BATCHES: Batch,
    Topic.CANDIDATES: Candidates,
    Topic.OPINIONS: Opinion,
    Topic.DECISIONS: Decisions,
    Topic.OUTCOMES: Outcomes,
}


class Reading(NamedTuple):
    events: tuple[Event, ...] = ()
    # Why the record is a dead letter, if it is one.
    problem: str = ""
    # It claims a term that this reader never saw opened: either it or the reader belongs to another log.
    foreign: bool = False


class Sequencer:
    def __init__(self, topic: Topic, cursor: Cursor) -> None:
        self.topic = topic
        self.cursor = cursor
        self._after_garbage = False

    def read(self, record: Record) -> Reading:
        self.cursor = replace(self.cursor, offset=record.offset + 1, checksum=crc32(record.value))
        try:
            envelope = decode(record.value)
            opens_term = isinstance(envelope.event, TermOpened) and self.topic in SINGLE_WRITER_TOPICS
            if not (opens_term or isinstance(envelope.event, _CARRIES.get(self.topic, object))):
                raise Unreadable(f"a {envelope.event.type} event does not belong on this topic")
        except Unreadable as error:
            self._after_garbage = True
            return Reading(problem=str(error))
        if opens_term:
            return self._open_term(record.offset, envelope.writer)
        if self.topic in SINGLE_WRITER_TOPICS:
            return self._fence(envelope)
        return Reading((envelope.event,))

    def pass_own(self, after: Cursor) -> None:
        """Step over a record that this copy wrote, without decoding it."""
        self.cursor = after

    def _open_term(self, term: int, writer: str) -> Reading:
        # No later number will show whether the garbage was the last term's final decision, damaged.
        lost = self._after_garbage and self.topic is Topic.DECISIONS
        self._after_garbage = False
        self.cursor = replace(self.cursor, term=term, writer=writer, sequence=0)
        return Reading((Gap(topic=self.topic),) if lost else ())

    def _fence(self, envelope: Envelope) -> Reading:
        cursor = self.cursor
        if cursor.term is not None and envelope.term is not None and envelope.term < cursor.term:
            return Reading()
        if cursor.term is None or (envelope.term, envelope.writer) != (cursor.term, cursor.writer):
            return Reading(problem="its writer never opened a term here", foreign=True)
        if envelope.sequence <= cursor.sequence:
            return Reading()
        self._after_garbage = False
        self.cursor = replace(cursor, sequence=envelope.sequence)
        if envelope.sequence > cursor.sequence + 1:
            return Reading((Gap(topic=self.topic), envelope.event))
        return Reading((envelope.event,))
