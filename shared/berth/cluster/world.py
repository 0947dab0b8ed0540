"""The cluster as of one offset of the `cluster` topic."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from berth.config.model import Config
from berth.events import KINDS, Epoch, Event, Facts, Gap, Kind, PodVersions, Topic
from berth.facts.cluster import Budget, Namespace, Node, Owner, Service
from berth.facts.pods import Pod, PodQuery
from berth.facts.selectors import matches
from berth.facts.storage import Attachment, Capacity, Claim, CsiDriver, CsiNode, StorageClass, Volume


class Difference(NamedTuple):
    """One object before and after. None means that it did not, or does not, exist."""

    kind: Kind
    old: Any
    new: Any


def node_changes(differences: list[Difference]) -> tuple[list[Node], list[Node]]:
    """The old and the new facts of the nodes that differ."""
    pairs = [(old, new) for kind, old, new in differences if kind == "nodes"]
    return [old for old, _ in pairs if old], [new for _, new in pairs if new]


def starts_over(event: Event) -> bool:
    """Whether the event voids the world, and with it all that a stage has derived from the world."""
    return (isinstance(event, Facts) and event.epoch is not None) or (
        isinstance(event, Gap) and event.topic is Topic.CLUSTER
    )


class World:
    """Facts by kind and key. A world with no epoch is unknown, and ignores facts until one begins."""

    def __init__(self, *, keep_bound_pods: bool = True) -> None:
        self._keep_bound_pods = keep_bound_pods
        self.offset = -1
        self.epoch: Epoch | None = None
        self.config = Config(profiles={})
        self.valid_until = 0.0
        self.doubt = ""
        self.nodes: dict[str, Node] = {}
        self.namespaces: dict[str, Namespace] = {}
        self.services: dict[str, Service] = {}
        self.owners: dict[str, Owner] = {}
        self.budgets: dict[str, Budget] = {}
        self.volumes: dict[str, Volume] = {}
        self.claims: dict[str, Claim] = {}
        self.storage_classes: dict[str, StorageClass] = {}
        self.csi_nodes: dict[str, CsiNode] = {}
        self.csi_drivers: dict[str, CsiDriver] = {}
        self.capacities: dict[str, Capacity] = {}
        self.attachments: dict[str, Attachment] = {}
        self.pods: dict[str, Pod] = {}

    def of_kind(self, kind: Kind) -> dict[str, Any]:
        objects: dict[str, Any] = getattr(self, kind)
        return objects

    def apply(self, facts: Facts, offset: int) -> list[Difference]:
        """Take in a record. Differences come kind by kind, pods last, and removals first within a kind."""
        self.epoch = facts.epoch or self.epoch
        if self.epoch is None:
            return []
        self.offset = offset
        self.config = facts.config or self.config
        if facts.valid_until is not None:
            self.valid_until, self.doubt = facts.valid_until, facts.doubt
        return [difference for kind in KINDS for difference in self._apply_kind(facts, kind)]

    def _apply_kind(self, facts: Facts, kind: Kind) -> Iterator[Difference]:
        objects = self.of_kind(kind)
        for key in facts.removed.get(kind, ()):
            if old := objects.pop(key, None):
                yield Difference(kind, old, None)
        for new in getattr(facts, kind):
            if kind == "pods" and new.node and not self._keep_bound_pods:
                objects.pop(new.key, None)
                continue
            old = objects.get(new.key)
            objects[new.key] = new
            yield Difference(kind, old, new)

    def in_doubt(self, now: float) -> str:
        """Why nothing should be decided on this world now. Empty when it can be trusted."""
        if now < self.valid_until:
            return ""
        return self.doubt or (
            "the watcher is silent or far behind" if self.valid_until else "the watcher's first list"
        )

    def awaits_us(self, pod: Pod) -> bool:
        """Whether the pod is ours to place, now."""
        return (
            not (pod.node or pod.terminating or pod.spec.gated) and pod.spec.scheduler in self.config.profiles
        )

    def still_current(self, versions: PodVersions) -> list[Pod]:
        """Those of the pods that await us at exactly these versions."""
        return [
            pod
            for key, version in versions.items()
            if (pod := self.pods.get(key)) and pod.version == version and self.awaits_us(pod)
        ]

    def selects(self, query: PodQuery, pod: Pod) -> bool:
        return matches(query.selector, pod.labels) and self.covers(query, pod.namespace)

    def covers(self, query: PodQuery, namespace: str) -> bool:
        if namespace in query.namespaces:
            return True
        known = self.namespaces.get(namespace)
        return matches(query.namespace_selector, known.labels if known else {})
