"""Never give a node more than it can allocate, and rank nodes by how full the pod would leave them."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from berth.cluster.nodes import MAX_AMOUNT, Mask, NodeTable, Numbers
from berth.config.model import FitArgs
from berth.events import Change
from berth.facts.pods import Resources
from berth.placement.usage import PADDED, Columns
from berth.rules.base import MAX_SCORE, At, Check, NodeScore, PerNode, Refusal, Subject, lesser, pick

_ALWAYS_SCORED = ("cpu", "memory", "ephemeral-storage")


class Demand(NamedTuple):
    """One resource: what the pod asks, and what each node has and has given out."""

    resource: str
    request: int
    allocatable: Numbers
    requested: Numbers

    @classmethod
    def of(cls, resource: str, requests: Resources, nodes: NodeTable, used: Columns) -> "Demand":
        # One over the cap, so that a request beyond it fits no node.
        request = min(requests.get(resource, 0), MAX_AMOUNT + 1)
        requested = used[resource] if nodes.offers(resource) else nodes.zeros()
        return cls(resource, request, nodes.allocatable(resource), requested)


class Load:
    """One resource as a score sees it."""

    def __init__(self, demand: Demand, nodes: NodeTable) -> None:
        self.demand = demand
        self._divisor, self._present = nodes.memo(("load", demand.resource), partial(self._shape, nodes))

    def at(self, at: At) -> tuple[PerNode, PerNode, PerNode]:
        """What the pod would leave used, out of how much (at least 1), and whether the node has any."""
        _, request, allocatable, requested = self.demand
        used = lesser(pick(requested, at) + request, pick(allocatable, at))
        return used, pick(self._divisor, at), self._present is None or pick(self._present, at)

    def _shape(self, nodes: NodeTable) -> tuple[Numbers, Mask | None]:
        present = self.demand.allocatable > 0
        # Nearly always every node has some, and then the scores can skip a mask.
        return np.maximum(self.demand.allocatable, 1), None if present[nodes.live].all() else present


def scored_resources(configured: Iterable[str], requests: Resources) -> list[str]:
    """An extended resource counts only for pods that ask for it."""
    return [resource for resource in configured if resource in _ALWAYS_SCORED or resource in requests]


def _is_ignored(resource: str, args: FitArgs) -> bool:
    group, slash, _ = resource.partition("/")
    extended = bool(slash) and "kubernetes.io/" not in resource
    return extended and (resource in args.ignored_resources or group in args.ignored_resource_groups)


class NodeResourcesFit(Check):
    rule = "NodeResourcesFit"
    retry_on = (Change.ROOM_FREED, Change.NODE_ALLOCATABLE)
    reports_all = True

    def __init__(self, subject: Subject) -> None:
        nodes, used = subject.ledger.nodes, subject.ledger.occupancy.usage.requested
        requests = subject.pod.spec.requests
        self._pods = Demand.of("pods", {"pods": 1}, nodes, used)
        self._demands = [
            (f"Insufficient {resource}", Demand.of(resource, requests, nodes, used))
            for resource in requests
            if not _is_ignored(resource, subject.profile.fit)
        ]

    def refusals(self, at: At) -> Iterator[Refusal]:
        yield Refusal("Too many pods", self._pods.requested[at] >= self._pods.allocatable[at])
        for reason, (_, request, allocatable, requested) in self._demands:
            whole = allocatable[at]
            yield Refusal(reason, whole - requested[at] < request, hopeless=whole < request)


class FitScore(NodeScore):
    def __init__(self, subject: Subject) -> None:
        self._args = args = subject.profile.fit
        nodes, usage = subject.ledger.nodes, subject.ledger.occupancy.usage
        requests = subject.pod.spec.scored_requests
        self._loads = [
            Load(Demand.of(name, requests, nodes, usage.padded if name in PADDED else usage.requested), nodes)
            for name in scored_resources(args.weights, requests)
        ]

    def at(self, at: At) -> PerNode:
        strategy = self._args.strategy
        total: PerNode = 0
        weights: PerNode = 0
        for load in self._loads:
            used, whole, counts = load.at(at)
            score = (whole - used if strategy == "LeastAllocated" else used) * MAX_SCORE // whole
            if strategy == "RequestedToCapacityRatio":
                score = self._shaped(score)
                counts = counts & (score > 0)
            weight = self._args.weights[load.demand.resource] * counts
            total, weights = total + score * weight, weights + weight
        divisor = weights + (weights == 0)
        if strategy == "RequestedToCapacityRatio":
            return (2 * total + weights) // (2 * divisor)
        return total // divisor

    def _shaped(self, utilization: PerNode) -> PerNode:
        points = [(percent, score * 10) for percent, score in self._args.shape]
        shaped = points[0][1] + 0 * utilization
        for (left, low), (right, high) in pairwise(points):
            # Go's division truncates towards zero, so take the sign apart.
            rise = abs(high - low) * (np.clip(utilization, left, right) - left) // (right - left)
            shaped = shaped + (rise if high >= low else -rise)
        return shaped
