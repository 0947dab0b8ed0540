"""Put candidates back in the sorter's order, however many scorers raced."""

from typing import NamedTuple

from berth.events import Candidates


class Arrived(NamedTuple):
    candidates: Candidates
    offset: int


class BatchOrder:
    def __init__(self) -> None:
        self._next = (-1, 0)
        # No batch met so far was made at a later offset of `cluster`.
        self._horizon = -1
        self._in_hand: dict[tuple[int, int], Arrived] = {}

    def add(self, arrived: Arrived) -> None:
        batch = arrived.candidates.batch
        if batch.cluster_offset > self._horizon and (batch.term, batch.number) < self._next:
            # The newest batch has an old number, so `batches` was replaced and its terms began again.
            self._next, self._in_hand = (-1, 0), {}
        self._horizon = max(self._horizon, batch.cluster_offset)
        self._in_hand[batch.term, batch.number] = arrived
        self._skip_to((batch.term, batch.lowest_wanted))

    def answered(self, term: int, number: int, cluster_offset: int) -> None:
        self._horizon = max(self._horizon, cluster_offset)
        self._skip_to((term, number + 1))

    def next(self) -> Arrived | None:
        return self._in_hand.get(self._next)

    def _skip_to(self, place: tuple[int, int]) -> None:
        self._next = max(self._next, place)
        self._in_hand = {key: arrived for key, arrived in self._in_hand.items() if key >= self._next}
