"""What the pods on each node request, as columns."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from berth.cluster.nodes import MAX_AMOUNT, NodeTable, Numbers, Slots, resized
from berth.facts.pods import PodSpec

PADDED = ("cpu", "memory")
_WORTH_AN_ARRAY = 12


class Columns(dict[str, Numbers]):
    """A number per node for each name. A name that nobody has used reads as zeros."""

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes

    def __missing__(self, resource: str) -> Numbers:
        self[resource] = self._nodes.zeros()
        return self[resource]

    def fit_to_nodes(self) -> None:
        for resource, column in self.items():
            if len(column) != self._nodes.size:
                self[resource] = resized(column, self._nodes.size)

    def drop_unused(self) -> None:
        for name in [name for name, column in self.items() if not column.any()]:
            del self[name]


class Usage:
    """Each pod also requests one of the resource `pods`.

    Any pod can name a new resource, so those but CPU and memory are counted only on nodes that have some.
    """

    def __init__(self, nodes: NodeTable) -> None:
        self._nodes = nodes
        self.requested = Columns(nodes)
        self.padded = Columns(nodes)
        self._by_priority: dict[int, Columns] = {}
        self._deferred: defaultdict[tuple[PodSpec, int], list[int]] | None = None

    def count(self, spec: PodSpec, slot: int, sign: int) -> None:
        if self._deferred is None:
            self._add(spec, slot, sign)
        else:
            self._deferred[spec, sign].append(slot)

    @contextmanager
    def in_bulk(self) -> Iterator[None]:
        """Count alike pods in one go at the end. Until then the columns lag behind."""
        self._deferred = defaultdict(list)
        try:
            yield
        finally:
            deferred, self._deferred = self._deferred, None
            for (spec, sign), slots in deferred.items():
                if len(slots) < _WORTH_AN_ARRAY:
                    for slot in slots:
                        self._add(spec, slot, sign)
                else:
                    distinct, pods = np.unique(slots, return_counts=True)
                    self._add(spec, distinct, sign * pods)

    def _add(self, spec: PodSpec, slot: int | Slots, pods: int | Numbers) -> None:
        requested, padded = self.requested, self.padded
        share = self._by_priority.get(spec.priority)
        if share is None:
            share = self._by_priority[spec.priority] = Columns(self._nodes)
        requested["pods"][slot] += pods
        share["pods"][slot] += pods
        for resource, amount in spec.requests.items():
            change = pods * min(amount, MAX_AMOUNT)
            if resource not in PADDED:
                if not self._nodes.offers(resource):
                    continue
                change = change * (self._nodes.allocatable(resource)[slot] > 0)
            requested[resource][slot] += change
            share[resource][slot] += change
        for resource in PADDED:
            padded[resource][slot] += pods * min(spec.padded_requests.get(resource, 0), MAX_AMOUNT)

    def pods_below(self, priority: int) -> Numbers:
        return sum((share["pods"] for share in self._shares_below(priority)), self._nodes.zeros())

    @contextmanager
    def without_pods_below(self, priority: int) -> Iterator[None]:
        """Make `requested` read as if every node had lost its pods of lower priority."""
        lifted = [pair for share in self._shares_below(priority) for pair in share.items()]
        for resource, column in lifted:
            self.requested[resource] -= column
        try:
            yield
        finally:
            for resource, column in lifted:
                self.requested[resource] += column

    def fit_to_nodes(self) -> None:
        for columns in (self.requested, self.padded, *self._by_priority.values()):
            columns.fit_to_nodes()

    def drop_unused(self) -> None:
        """Resources and priorities come and go, and their columns with them. Call it only between attempts."""
        for columns in (self.requested, self.padded, *self._by_priority.values()):
            columns.drop_unused()
        self._by_priority = {level: share for level, share in self._by_priority.items() if share}

    def _shares_below(self, priority: int) -> list[Columns]:
        return [share for level, share in self._by_priority.items() if level < priority]
