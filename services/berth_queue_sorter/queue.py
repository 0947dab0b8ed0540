"""Pods whose turn may come: grouped by namespace and spec, highest priority first, then longest waiting."""

import heapq
from collections import OrderedDict

from berth_queue_sorter.ticket import Ticket

GroupKey = tuple[str, str]


class ActiveQueue:
    def __init__(self) -> None:
        self._groups: dict[GroupKey, OrderedDict[Ticket, None]] = {}
        # A group's turn. Heap entries that disagree with it are stale.
        self._turns: dict[GroupKey, int] = {}
        self._heap: list[tuple[int, int, GroupKey]] = []
        self._size = 0

    def __len__(self) -> int:
        return self._size

    def add(self, ticket: Ticket) -> None:
        ticket.move_to(self)
        key = _group_of(ticket)
        if key not in self._groups:
            self._groups[key] = OrderedDict()
        self._groups[key][ticket] = None
        self._size += 1
        if key not in self._turns or ticket.turn < self._turns[key]:
            self._groups[key].move_to_end(ticket, last=False)
            self._give_turn(key, ticket)

    def remove(self, ticket: Ticket) -> None:
        key = _group_of(ticket)
        del self._groups[key][ticket]
        self._size -= 1
        if not self._groups[key]:
            del self._groups[key], self._turns[key]
        # A standby takes nothing from the heap, so its stale entries must go some other way.
        if len(self._heap) > 2 * len(self._groups) + 1000:
            self._heap = sorted({entry for entry in self._heap if self._turns.get(entry[2]) == entry[1]})

    def top_priority(self) -> int | None:
        while self._heap and self._turns.get(self._heap[0][2]) != self._heap[0][1]:
            heapq.heappop(self._heap)
        return -self._heap[0][0] if self._heap else None

    def take_group(self, limit: int) -> list[Ticket]:
        """Up to `limit` pods of the first group. The queue must not be empty."""
        self.top_priority()
        key = heapq.heappop(self._heap)[2]
        group, taken = self._groups[key], list[Ticket]()
        while group and len(taken) < limit:
            taken.append(next(iter(group)))
            taken[-1].move_to(None)
        if group:
            self._give_turn(key, next(iter(group)))
        return taken

    def _give_turn(self, key: GroupKey, first: Ticket) -> None:
        self._turns[key] = first.turn
        heapq.heappush(self._heap, (-first.pod.spec.priority, first.turn, key))


def _group_of(ticket: Ticket) -> GroupKey:
    return ticket.pod.namespace, ticket.pod.spec.id
