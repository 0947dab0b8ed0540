"""Rejected pods, which cost nothing until something changes that could help them."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from berth.cluster.multimap import Multimap
from berth.cluster.queries import QueryIndex
from berth.cluster.world import Difference, World
from berth.events import Change, Rejection
from berth.facts.pods import PodQuery, Waiting
from berth_queue_sorter.changes import changes_in
from berth_queue_sorter.retries import Retries
from berth_queue_sorter.ticket import Ticket

_MIN_PAUSE_SECONDS = 0.1
# In case a helpful change goes unnoticed.
_RETRY_ANYWAY_SECONDS = 300


@dataclass(eq=False)
class Bay:
    """Pods parked together."""

    parking: "Parking"
    parked_at: float
    not_before: float
    effort: int = 0
    condition: Waiting | None = None
    rules: tuple[str, ...] = ()
    peers: tuple[PodQuery, ...] = ()
    # Changes, and keys of claims.
    wakers: tuple[Hashable, ...] = ()
    tickets: dict[Ticket, None] = field(default_factory=dict)

    def admit(self, tickets: Iterable[Ticket]) -> None:
        for ticket in tickets:
            ticket.move_to(self)
            self.tickets[ticket] = None

    def remove(self, ticket: Ticket) -> None:
        del self.tickets[ticket]
        if not self.tickets:
            self.parking.wake([self])


class Parking:
    def __init__(self, world: World) -> None:
        # Oldest first.
        self.asleep: dict[Bay, None] = {}
        self._retries = Retries()
        self._woken_by: Multimap[Hashable, Bay] = Multimap()
        self._peers: QueryIndex[tuple[Bay, PodQuery]] = QueryIndex(world)
        self._latest: dict[Change, int] = {}

    @property
    def backing_off(self) -> int:
        return len(self._retries)

    def park(self, tickets: list[Ticket], rejection: Rejection, as_of: int, now: float) -> None:
        """`as_of` is the offset of `cluster` that the rejection was made at."""
        claims = tickets[0].pod.claim_keys if Change.OWN_CLAIM in rejection.retry_on else ()
        bay = Bay(
            self,
            parked_at=now,
            not_before=now + _MIN_PAUSE_SECONDS,
            effort=rejection.effort,
            condition=Waiting(rejection.reason, rejection.message),
            rules=rejection.rules,
            peers=rejection.peers,
            wakers=(*rejection.retry_on, *claims),
        )
        bay.admit(tickets)
        self.asleep[bay] = None
        for waker in bay.wakers:
            self._woken_by.add(waker, bay)
        for query in bay.peers:
            self._peers.add((bay, query), query)
        if any(self._latest.get(change, -1) > as_of for change in rejection.retry_on):
            self.wake([bay])

    def back_off(self, ticket: Ticket, until: float, now: float) -> None:
        bay = Bay(self, parked_at=now, not_before=until)
        bay.admit([ticket])
        self._retries.add(bay)

    def notice(self, difference: Difference, offset: int) -> None:
        for change in changes_in(difference):
            self._latest[change] = offset
            if not self.asleep:
                continue
            facts = [fact for fact in (difference.old, difference.new) if fact]
            if change is Change.PEERS:
                self.wake([bay for pod in facts for bay, _ in self._peers.matching(pod)])
            else:
                self.wake(self._woken_by[facts[0].key if change is Change.OWN_CLAIM else change])

    def assume_all_changed(self, offset: int) -> None:
        self._latest = dict.fromkeys(Change, offset)
        self.wake(self.asleep)

    def wake_on(self, changes: Iterable[Change]) -> None:
        for change in changes:
            self.wake(self._woken_by[change])

    def wake(self, bays: Iterable[Bay]) -> None:
        for bay in list(bays):
            if bay not in self.asleep:
                continue
            del self.asleep[bay]
            for waker in bay.wakers:
                self._woken_by.discard(waker, bay)
            for query in bay.peers:
                self._peers.discard((bay, query))
            if bay.tickets:
                self._retries.add(bay)

    def due(self, now: float) -> list[Ticket]:
        """Pods to try again. The caller must move each of them elsewhere."""
        while self.asleep and (oldest := next(iter(self.asleep))).parked_at + _RETRY_ANYWAY_SECONDS <= now:
            self.wake([oldest])
        return self._retries.due(now)
