"""The one writer of holds: it keeps the Ledger, sequences planners and publishes what they decide."""

from typing import Any

from berth import __version__, metrics
from berth.cluster.inbox import Inbox
from berth.cluster.world import starts_over
from berth.events import (
    Candidates,
    Decisions,
    Epoch,
    Event,
    Facts,
    Gap,
    OpenHold,
    Opinion,
    StoredEvent,
    Topic,
)
from berth.placement.ledger import Ledger
from berth.stage import Stage, Start
from berth_replica_assigner.batch_order import Arrived, BatchOrder
from berth_replica_assigner.batches import answer
from berth_replica_assigner.effects import Effects
from berth_replica_assigner.opinions import Heard, Opinions
from berth_replica_assigner.upkeep import Upkeep

_CHECKPOINT_EVERY_RECORDS = 100
_CHECKPOINT_EVERY_SECONDS = 600
_UPKEEP_EVERY_SECONDS = 0.25
# An empty `decisions` topic proves that nothing was decided only while the very first epoch is this young.
_FIRST_EPOCH_SECONDS = 120


class ReplicaAssigner(Stage):
    name = "replica-assigner"
    reads = {
        Topic.CLUSTER: Start.SNAPSHOT,
        Topic.DECISIONS: Start.CHECKPOINT,
        Topic.CANDIDATES: Start.RECENT,
        Topic.OPINIONS: Start.RECENT,
    }
    writes = Topic.DECISIONS
    single = True

    def __init__(self) -> None:
        self._inbox: Inbox[Decisions | Arrived | Heard] = Inbox()
        self._start_over()

    def _start_over(self) -> None:
        self.ledger = Ledger()
        self._order = BatchOrder()
        self._opinions = Opinions(self.ledger.world)
        self._upkeep = Upkeep(self.ledger)
        self._screenings_stale_before = 0
        self._holds_known = False
        self._history_lost = False
        self._checkpoint_at: float | None = None
        self._records_since_checkpoint = 0
        self._upkeep_at = 0.0
        self._vouched_until = 0.0

    def handle(self, event: Event, offset: int, now: float) -> None:
        if starts_over(event):
            self._start_over()
        match event:
            case Facts():
                self.ledger.apply(event, offset)
                self._opinions.note_nodes(event, offset)
                if event.nodes or "nodes" in event.removed or event.config:
                    self._screenings_stale_before = offset
            case Decisions():
                self._inbox.put(event, event.epoch, event.cluster_offset)
            case Candidates():
                self._inbox.put(Arrived(event, offset), event.batch.epoch, event.cluster_offset)
            case Opinion():
                self._inbox.put(Heard(event, offset), event.epoch, event.cluster_offset)
            case Gap(topic=Topic.DECISIONS):
                self._inbox = Inbox()
                self._holds_known, self._history_lost = False, True
        for item in self._inbox.take_ready(self.ledger.world):
            if isinstance(item, Arrived):
                self._order.add(item)
            elif isinstance(item, Heard):
                self.ledger.released |= self._opinions.add(item)
            else:
                self._adopt(item)

    def step(self, now: float) -> list[StoredEvent]:
        world = self.ledger.world
        if world.epoch is None:
            return []
        if world.in_doubt(now):
            # Stop the binders too, without waiting for their permission to run out.
            return [self._record(world.epoch, now, Effects())] if self._vouched_until > now else []
        if not self._holds_known and not self._is_first_install(world.epoch, now):
            voiding = self._upkeep.void_unknown_holds(now)
            if voiding is not None:
                return [self._record(world.epoch, now, voiding)] if voiding else []
        self._holds_known = True
        return self._decide(world.epoch, now)

    def waiting_for(self, now: float) -> str:
        unknown = "" if self._holds_known else "binders to void decisions that the log has lost"
        return self.ledger.world.in_doubt(now) or unknown

    def _decide(self, epoch: Epoch, now: float) -> list[StoredEvent]:
        ledger, effects = self.ledger, Effects()
        checkpoint = self._checkpoint_if_due(now)
        if now >= self._upkeep_at:
            self._upkeep_at = now + _UPKEEP_EVERY_SECONDS
            effects += self._upkeep.tend_holds(now)
            self._measure()
        answered = self._answer_next(effects, now)
        must_vouch = ledger.holds and self._vouched_until != ledger.world.valid_until
        if answered or effects or must_vouch or ledger.released or checkpoint is not None:
            return [self._record(epoch, now, effects, checkpoint, **answered)]
        return []

    def _answer_next(self, effects: Effects, now: float) -> dict[str, Any]:
        """Add the next batch's effects, if it is ready. Returns the fields that say what was answered."""
        arrived = self._order.next()
        advised = arrived and self._opinions.take(arrived.candidates.batch, now)
        if not (arrived and advised):
            return {}
        (candidates, offset), (advice, opinion_offsets) = arrived, advised
        screenings_hold = candidates.cluster_offset >= self._screenings_stale_before
        effects += answer(candidates, screenings_hold, self.ledger, now, advice)
        self._order.answered(candidates.batch.term, candidates.batch.number, candidates.batch.cluster_offset)
        return {
            "batch": (candidates.batch.term, candidates.batch.number),
            "candidates_offset": offset,
            "opinion_offsets": opinion_offsets,
            "unjudged_slots": advice.unjudged_slots,
        }

    def _record(
        self,
        epoch: Epoch,
        now: float,
        effects: Effects,
        checkpoint: tuple[OpenHold, ...] | None = None,
        **answered: Any,
    ) -> Decisions:
        world = self.ledger.world
        released, self.ledger.released = self.ledger.released, False
        self._vouched_until = world.valid_until
        self._records_since_checkpoint += 1
        return Decisions(
            epoch=epoch.id,
            cluster_offset=world.offset,
            time=now,
            valid_until=world.valid_until,
            released=released,
            checkpoint=checkpoint,
            release="" if checkpoint is None else __version__,
            **answered,
            **vars(effects),
        )

    def _checkpoint_if_due(self, now: float) -> tuple[OpenHold, ...] | None:
        if self._checkpoint_at is None:
            # The last term may have ended before it could report a release.
            self.ledger.released = True
        elif (
            self._records_since_checkpoint < _CHECKPOINT_EVERY_RECORDS
            and now < self._checkpoint_at + _CHECKPOINT_EVERY_SECONDS
        ):
            return None
        self._checkpoint_at, self._records_since_checkpoint = now, 0
        return tuple(hold for _, hold in sorted(self.ledger.holds.items()))

    def _adopt(self, decisions: Decisions) -> None:
        """Follow an earlier or the active copy."""
        if decisions.checkpoint is not None:
            self._holds_known = True
        self._history_lost |= not self._holds_known
        for hold in decisions.checkpoint or ():
            self.ledger.adopt(hold)
        for decision in decisions.placements + decisions.preemptions:
            self.ledger.adopt(OpenHold(decision, decisions.time))
        if decisions.batch:
            self._order.answered(*decisions.batch, decisions.cluster_offset)

    def _is_first_install(self, epoch: Epoch, now: float) -> bool:
        return epoch.first and not self._history_lost and now < epoch.started + _FIRST_EPOCH_SECONDS

    def _measure(self) -> None:
        metrics.CACHE_SIZE.labels("nodes").set(len(self.ledger.nodes))
        metrics.CACHE_SIZE.labels("pods").set(len(self.ledger.world.pods))
        metrics.CACHE_SIZE.labels("assumed_pods").set(len(self.ledger.holds))
