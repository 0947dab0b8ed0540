"""Go through the assigner's steps in order, with the Ledger that it had at each."""

from collections.abc import AsyncGenerator
from contextlib import AsyncExitStack, aclosing, suppress
from typing import NamedTuple

from berth.cluster.world import starts_over
from berth.events import Candidates, Decisions, Event, Facts, Opinion, StoredEvent, Topic
from berth.history.reading import events, records
from berth.history.retention import PastRetention
from berth.history.state import (
    decisions_since_checkpoint,
    holds_opened,
    ledger_of,
    require_epoch,
    world_and_sequencer,
)
from berth.log.interface import Log, Record
from berth.placement.ledger import Ledger
from berth.rules.advice import Advice
from berth.runner.codec import Unreadable, decode
from berth.runner.history import record_at
from berth.runner.sequencer import Sequencer

# Scorers race, so candidates are answered a little out of order.
_INPUTS_IN_HAND = 64


class Step(NamedTuple):
    offset: int
    decisions: Decisions
    # None if the step answered no batch, or the log no longer holds its candidates.
    candidates: Candidates | None
    # What inline stages had said of the batch. None if the log no longer holds it all.
    advice: Advice | None
    # What the assigner read since the step before. Empty for the first step of a walk.
    facts: list[Facts]
    # As it was just before the step. The walk goes on changing it, so it is good until the next step only.
    ledger: Ledger
    # False from where records of `decisions` were lost until the next checkpoint: the Ledger may lack holds.
    holds_known: bool


async def steps(log: Log, offsets: range) -> AsyncGenerator[Step]:
    """The steps that count at these offsets of `decisions`. Close it when done, as with `aclosing`.

    The caller may commit to the Ledger the very holds that the step opened, and no others.
    """
    try:
        start, taken = await decisions_since_checkpoint(log, offsets.start)
        lost_holds = False
    except PastRetention:
        # Only the first step's own checkpoint can say which holds were open.
        start, taken = await decisions_since_checkpoint(log, offsets.start + 1)
        lost_holds = True
    earlier = [decisions for offset, decisions in taken.items() if offset < offsets.start]
    async with AsyncExitStack() as closing:
        cluster = _Cluster(log, closing)
        screened, advised = _Inputs(log, Topic.CANDIDATES, closing), _Inputs(log, Topic.OPINIONS, closing)
        recorded = await closing.enter_async_context(
            aclosing(events(log, Sequencer(Topic.DECISIONS, start), offsets.stop))
        )
        async for offset, event in recorded:
            if not isinstance(event, Decisions):
                lost_holds = True
                continue
            resuming, lost_holds = lost_holds, lost_holds and event.checkpoint is None
            if offset not in offsets:
                continue
            facts = await cluster.reach(event, earlier)
            ledger = cluster.ledger
            if resuming:
                _take_checkpoint(ledger, event)
            candidates, advice = await _candidates_of(event, screened), await _advice_of(event, advised)
            yield Step(offset, event, candidates, advice, facts, ledger, not lost_holds)
            for hold in holds_opened(event):
                if ledger.holds.get(hold.decision.pod.key) != hold:
                    ledger.adopt(hold)


def _take_checkpoint(ledger: Ledger, decisions: Decisions) -> None:
    if decisions.checkpoint is not None:
        for key in list(ledger.holds):
            ledger.set_hold(ledger.world.pods[key], None)
        for hold in decisions.checkpoint:
            ledger.adopt(hold)


class _Cluster:
    """Keeps a Ledger at the `cluster` offset of the step in hand."""

    def __init__(self, log: Log, closing: AsyncExitStack) -> None:
        self._log, self._closing = log, closing
        self._events: AsyncGenerator[tuple[int, Event]] | None = None
        self._next: tuple[int, Event] | None = None
        self.ledger = Ledger()

    async def reach(self, step: Decisions, earlier: list[Decisions]) -> list[Facts]:
        if self._events is None:
            await self._begin(step, earlier)
        if step.cluster_offset < self.ledger.world.offset:
            raise PastRetention(Topic.CLUSTER, f"the facts of epoch {step.epoch}")
        read = await self._read_to(step.cluster_offset)
        require_epoch(self.ledger.world, step)
        return read

    async def _begin(self, step: Decisions, earlier: list[Decisions]) -> None:
        world, sequencer = await world_and_sequencer(self._log, step.cluster_offset)
        self.ledger = ledger_of(world, earlier)
        stop = (await self._log.span(Topic.CLUSTER)).stop
        self._events = await self._closing.enter_async_context(aclosing(events(self._log, sequencer, stop)))
        self._next = await anext(self._events, None)

    async def _read_to(self, cluster_offset: int) -> list[Facts]:
        read = []
        while self._events and self._next and self._next[0] <= cluster_offset:
            offset, event = self._next
            if starts_over(event):
                self.ledger = Ledger()
            if isinstance(event, Facts):
                self.ledger.apply(event, offset)
                read.append(event)
            self._next = await anext(self._events, None)
        return read


async def _candidates_of(step: Decisions, stored: "_Inputs") -> Candidates | None:
    found = None if step.candidates_offset is None else await stored.event_at(step.candidates_offset)
    if not isinstance(found, Candidates):
        return None
    batch = found.batch
    return found if (batch.epoch, (batch.term, batch.number)) == (step.epoch, step.batch) else None


async def _advice_of(step: Decisions, stored: "_Inputs") -> Advice | None:
    opinions = {}
    for offset in step.opinion_offsets:
        found = await stored.event_at(offset)
        if not (isinstance(found, Opinion) and (found.epoch, found.batch) == (step.epoch, step.batch)):
            return None
        opinions[found.stage] = found
    return Advice(opinions, step.unjudged_slots)


class _Inputs:
    """Reads a topic that steps point into in one pass, since on Kafka each fetch costs a connection."""

    def __init__(self, log: Log, topic: Topic, closing: AsyncExitStack) -> None:
        self._log, self._topic, self._closing = log, topic, closing
        self._records: AsyncGenerator[Record] | None = None
        self._held = range(0)
        self._read_to = 0
        self._in_hand: dict[int, Record] = {}

    async def event_at(self, offset: int) -> StoredEvent | None:
        self._held = self._held or await self._log.span(self._topic)
        if offset in self._held:
            with suppress(Unreadable):
                return decode((await self._record(offset)).value).event
        return None

    async def _record(self, offset: int) -> Record:
        if self._records is None:
            rest = records(self._log, self._topic, range(offset, self._held.stop))
            self._records = await self._closing.enter_async_context(rest)
        while self._read_to <= offset:
            record = await anext(self._records)
            self._read_to = record.offset + 1
            self._in_hand[record.offset] = record
            self._in_hand.pop(record.offset - _INPUTS_IN_HAND, None)
        return self._in_hand.pop(offset, None) or await record_at(self._log, self._topic, offset)
