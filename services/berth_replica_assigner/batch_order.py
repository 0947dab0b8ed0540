"""Put candidates back in the sorter's order, however many scorers raced."""

from typing import NamedTuple

from berth.events import Candidates


class Arrived(NamedTuple):
    candidates: Candidates
    offset: int


class BatchOrder:
    def __init__(self) -> None:
        self._next = (-1, 0)
        self._in_hand: dict[tuple[int, int], Arrived] = {}

    def add(self, arrived: Arrived) -> None:
        batch = arrived.candidates.batch
        self._in_hand[batch.term, batch.number] = arrived
        self._skip_to((batch.term, batch.lowest_wanted))

    def answered(self, term: int, number: int) -> None:
        self._skip_to((term, number + 1))

    def next(self) -> Arrived | None:
        return self._in_hand.get(self._next)

    def _skip_to(self, place: tuple[int, int]) -> None:
        self._next = max(self._next, place)
        self._in_hand = {key: arrived for key, arrived in self._in_hand.items() if key >= self._next}
