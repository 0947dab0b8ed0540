"""Every stage keeps node state in arrays. Slots are their rows, kept low so that the arrays stay short."""

from collections.abc import Iterable
from heapq import heappop, heappush


class Slots:
    def __init__(self, taken: Iterable[int]) -> None:
        used = set(taken)
        self._end = max(used, default=-1) + 1
        self._free = [slot for slot in range(self._end) if slot not in used]

    def take(self) -> int:
        """The lowest free slot."""
        if self._free:
            return heappop(self._free)
        self._end += 1
        return self._end - 1

    def free(self, slot: int) -> None:
        heappush(self._free, slot)
