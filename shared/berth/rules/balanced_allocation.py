"""Prefer nodes whose resources the pod would leave evenly used."""

from collections.abc import Sequence

import numpy as np

from berth.rules.base import MAX_SCORE, At, NodeScore, PerNode, Subject
from berth.rules.node_resources_fit import Demand, Load, scored_resources


class BalancedAllocation(NodeScore):
    def __init__(self, loads: list[Load]) -> None:
        self._loads = loads

    def at(self, at: At) -> PerNode:
        fractions, present = [], []
        for load in self._loads:
            used, whole, has = load.at(at)
            fractions.append(used / whole)
            present.append(has)
        score = (1 - _deviation(fractions, present)) * MAX_SCORE
        return score.astype(np.int64) if isinstance(at, slice) else int(score)


def _deviation(fractions: list[PerNode], present: Sequence[PerNode]) -> PerNode:
    """The standard deviation over the resources each node has, in upstream's order of float operations."""
    if len(fractions) == 2:
        return abs(fractions[0] - fractions[1]) / 2 * (present[0] & present[1])
    present = np.broadcast_arrays(*present, fractions[0])[:-1]
    count = np.maximum(np.sum(present, axis=0), 1)
    mean = sum(fractions) / count
    squares = sum((fraction - mean) ** 2 * has for fraction, has in zip(fractions, present, strict=True))
    gap = np.max(fractions, axis=0) - np.min(np.where(present, fractions, 1), axis=0)
    return np.where(count == 2, gap / 2, np.sqrt(squares / count))


def score(subject: Subject) -> NodeScore | None:
    requests, ledger = subject.pod.spec.requests, subject.ledger
    demands = [
        Demand.of(resource, requests, ledger.nodes, ledger.occupancy.usage.requested)
        for resource in scored_resources(subject.profile.balanced_resources, requests)
    ]
    if not any(demand.request for demand in demands):
        return None
    return BalancedAllocation([Load(demand, ledger.nodes) for demand in demands])
