"""Name the ways in which a changed object might let a rejected pod fit."""

from collections.abc import Iterator

from berth.cluster.world import Difference
from berth.events import Change, Kind
from berth.facts.cluster import Node
from berth.facts.pods import Pod

_BY_KIND: dict[Kind, Change] = {
    "namespaces": Change.NAMESPACE_LABELS,
    "services": Change.SELECTORS,
    "owners": Change.SELECTORS,
    "claims": Change.OWN_CLAIM,
    "volumes": Change.STORAGE,
    "storage_classes": Change.STORAGE,
    "csi_nodes": Change.STORAGE,
    "csi_drivers": Change.STORAGE,
    "capacities": Change.STORAGE,
    "attachments": Change.STORAGE,
}
# A released hold is a pod leaving a node, along with any volumes it had chosen.
ON_RELEASE = (Change.ROOM_FREED, Change.PEERS, Change.REPELLER_LEFT, Change.STORAGE, Change.POLICY)


def changes_in(difference: Difference) -> Iterator[Change]:
    kind, old, new = difference
    if kind == "pods":
        yield from _pod_changes(old, new)
    elif kind == "nodes":
        yield from _node_changes(old, new)
    elif kind in _BY_KIND:
        yield _BY_KIND[kind]


def _pod_changes(old: Pod | None, new: Pod | None) -> Iterator[Change]:
    if old and old.nominated and not (new and _keeps_the_same_room(old, new)):
        yield Change.ROOM_FREED
    if not (old and old.node):
        if new and new.node:
            yield Change.PEERS
    elif not new or (new.uid, new.node) != (old.uid, old.node):
        yield Change.ROOM_FREED
        yield Change.PEERS
        if any(term.repels and term.weight is None for term in old.spec.affinity):
            yield Change.REPELLER_LEFT
    else:
        if new.spec.requests != old.spec.requests:
            yield Change.ROOM_FREED
        if (new.labels, new.terminating) != (old.labels, old.terminating):
            yield Change.PEERS


def _keeps_the_same_room(nominee: Pod, new: Pod) -> bool:
    before = (nominee.nominated, nominee.spec, nominee.labels)
    return not new.terminating and (new.node or new.nominated, new.spec, new.labels) == before


def _node_changes(old: Node | None, new: Node | None) -> Iterator[Change]:
    if old is None or new is None:
        yield Change.NODE_ADDED if new else Change.NODE_REMOVED
        return
    if old.labels != new.labels:
        yield Change.NODE_LABELS
    if (old.taints, old.cordoned) != (new.taints, new.cordoned):
        yield Change.NODE_TAINTS
    if old.allocatable != new.allocatable:
        yield Change.NODE_ALLOCATABLE
