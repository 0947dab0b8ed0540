"""Pick the refused nodes that came closest to taking a pod."""

import numpy as np

from berth.cluster.nodes import Numbers
from berth.placement.feasibility import Feasibility
from berth.rules.base import ALL, PerNode, Subject
from berth.rules.node_affinity import pinned_names
from berth.rules.node_resources_fit import Demand, NodeResourcesFit

_NEAREST = 3
_OTHER_KINDS = 8
_LACKS = "Insufficient "


def lacking_resource(rule: str, reason: str) -> str:
    """The resource that a refusal is about, if it is about one."""
    if rule != NodeResourcesFit.rule:
        return ""
    return reason.removeprefix(_LACKS) if reason.startswith(_LACKS) else "pods"


def shortfalls(subject: Subject, resource: str) -> Numbers:
    pod, _, ledger = subject
    requests = pod.spec.requests | {"pods": 1}
    demand = Demand.of(resource, requests, ledger.nodes, ledger.occupancy.usage.requested)
    return demand.requested + demand.request - demand.allocatable


def nearest_slots(subject: Subject, feasibility: Feasibility) -> list[int]:
    """The nearest few, then the nearest of those refused for each other set of reasons."""
    pod, _, ledger = subject
    nodes = ledger.nodes
    distance, refused = np.zeros(nodes.size), []
    for check in feasibility.checks:
        for refusal in check.refusals(ALL):
            size: PerNode = 1
            if resource := lacking_resource(check.rule, refusal.reason):
                size = np.clip(shortfalls(subject, resource) / pod.spec.requests.get(resource, 1), 0, 1)
            # Fewer obstacles are nearer. Among as many, smaller ones are, and those that may pass by themselves.
            distance += refusal.nodes * (1 + (size + refusal.hopeless) / 16)
            refused.append(refusal.nodes)
    names = sorted((pinned_names(pod.spec) or nodes.slot_of.keys()) & nodes.slot_of.keys())
    slots = np.array([nodes.slot_of[name] for name in names], np.intp)
    slots = slots[np.argsort(distance[slots], kind="stable")]
    kinds: dict[bytes, int] = {}
    for slot, reasons in zip(slots.tolist(), np.array([nodes.live, *refused]).T[slots], strict=True):
        kinds.setdefault(reasons.tobytes(), slot)
    return list(dict.fromkeys([*slots[:_NEAREST].tolist(), *list(kinds.values())[:_OTHER_KINDS]]))
