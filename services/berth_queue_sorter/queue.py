"""Pods whose turn may come: grouped by namespace and spec, highest priority first, then longest waiting."""

import heapq
from collections import OrderedDict
from itertools import islice
from operator import attrgetter

from berth_queue_sorter.ticket import Ticket

GroupKey = tuple[str, str]


class ActiveQueue:
    def __init__(self) -> None:
        self._groups: dict[GroupKey, OrderedDict[Ticket, None]] = {}
        # Groups that a pod has come back to with its old turn.
        self._unsorted: set[GroupKey] = set()
        # No later than the turn of any of the group's pods. Heap entries that disagree with it are stale.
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
        elif ticket.turn < next(reversed(self._groups[key])).turn:
            self._unsorted.add(key)
        self._groups[key][ticket] = None
        self._size += 1
        if key not in self._turns or ticket.turn < self._turns[key]:
            self._give_turn(key, ticket)

    def remove(self, ticket: Ticket) -> None:
        key = _group_of(ticket)
        del self._groups[key][ticket]
        self._size -= 1
        if not self._groups[key]:
            del self._groups[key], self._turns[key]
            self._unsorted.discard(key)
        # A standby takes nothing from the heap, so its stale entries must go some other way.
        if len(self._heap) > 2 * len(self._groups) + 1000:
            self._heap = sorted({entry for entry in self._heap if self._turns.get(entry[2]) == entry[1]})

    def top_priority(self) -> int | None:
        while self._heap:
            rank, turn, key = self._heap[0]
            if self._turns.get(key) != turn:
                heapq.heappop(self._heap)
            elif (first := self._first_of(key)).turn != turn:
                self._give_turn(key, first)
            else:
                return -rank
        return None

    def take_group(self, limit: int) -> list[Ticket]:
        """Up to `limit` pods of the first group. The queue must not be empty."""
        self.top_priority()
        taken = list(islice(self._groups[self._heap[0][2]], limit))
        for ticket in taken:
            ticket.move_to(None)
        return taken

    def _first_of(self, key: GroupKey) -> Ticket:
        if key in self._unsorted:
            self._unsorted.remove(key)
            self._groups[key] = OrderedDict.fromkeys(sorted(self._groups[key], key=attrgetter("turn")))
        return next(iter(self._groups[key]))

    def _give_turn(self, key: GroupKey, first: Ticket) -> None:
        self._turns[key] = first.turn
        heapq.heappush(self._heap, (-first.pod.spec.priority, first.turn, key))


def _group_of(ticket: Ticket) -> GroupKey:
    return ticket.pod.namespace, ticket.pod.spec.id
