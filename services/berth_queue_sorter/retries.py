"""When parked pods get their next try. On a busy cluster every change wakes some, so tries are rationed."""

import heapq
from itertools import count
from typing import Protocol

from berth_queue_sorter.ticket import Ticket

# Retries may take up to a third of the assigner's time, once a burst's worth has been used.
_PAUSE_PER_EFFORT = 3e-6
_BURST_SECONDS = 1.0
_EFFORT_PER_POD = 50


class Woken(Protocol):
    not_before: float
    # Of the attempt that rejected them.
    effort: int
    tickets: dict[Ticket, None]


class Retries:
    def __init__(self) -> None:
        self._pausing: list[tuple[float, int, Woken]] = []
        # Fewest attempts first, so that pods which never fit cannot keep the others waiting. Then by priority.
        self._ready: list[tuple[int, int, int, Woken]] = []
        self._order = count()
        self._busy_until = 0.0

    def __len__(self) -> int:
        return sum(len(entry[-1].tickets) for entry in self._pausing + self._ready)

    def add(self, woken: Woken) -> None:
        heapq.heappush(self._pausing, (woken.not_before, next(self._order), woken))

    def due(self, now: float) -> list[Ticket]:
        while self._pausing and self._pausing[0][0] <= now:
            _, order, woken = heapq.heappop(self._pausing)
            if first := next(iter(woken.tickets), None):
                heapq.heappush(self._ready, (first.attempts, -first.pod.spec.priority, order, woken))
        tickets: list[Ticket] = []
        while self._ready and self._busy_until < now + _BURST_SECONDS:
            woken = heapq.heappop(self._ready)[-1]
            effort = woken.effort + _EFFORT_PER_POD * len(woken.tickets) if woken.tickets else 0
            self._busy_until = max(self._busy_until, now) + effort * _PAUSE_PER_EFFORT
            tickets += woken.tickets
        return tickets
