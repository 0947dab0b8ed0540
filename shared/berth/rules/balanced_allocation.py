"""Prefer nodes whose resources the pod would leave evenly used."""

import numpy as np

from berth.rules.base import MAX_SCORE, At, NodeScore, PerNode, Subject
from berth.rules.node_resources_fit import Demand, scored_resources


class BalancedAllocation(NodeScore):
    def __init__(self, demands: list[Demand]) -> None:
        self._demands = demands

    def at(self, at: At) -> PerNode:
        fractions, present = [], []
        for _, request, allocatable, requested in self._demands:
            whole = allocatable[at]
            fractions.append(np.minimum(requested[at] + request, whole) / (whole + (whole == 0)))
            present.append(whole > 0)
        return ((1 - _deviation(fractions, present)) * MAX_SCORE).astype(np.int64)


def _deviation(fractions: list[PerNode], present: list[PerNode]) -> PerNode:
    """The standard deviation over the resources each node has, in upstream's order of float operations."""
    if len(fractions) == 2:
        return abs(fractions[0] - fractions[1]) / 2 * (present[0] & present[1])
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
    return BalancedAllocation(demands) if any(demand.request for demand in demands) else None
