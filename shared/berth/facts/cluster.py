"""Nodes, and the small objects that say which pods belong together."""

from dataclasses import dataclass, field

from berth.facts.pods import Resources
from berth.facts.selectors import Labels, Selector, Taint


@dataclass(frozen=True, slots=True)
class Node:
    key: str
    # The node's row in every array and mask. The watcher assigns it, so all stages agree.
    slot: int = 0
    labels: Labels = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    allocatable: Resources = field(default_factory=dict)
    # Size in bytes, by every name the image has.
    images: dict[str, int] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Namespace:
    key: str
    labels: Labels = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Service:
    """A Service that has a selector."""

    key: str
    selector: Selector


@dataclass(frozen=True, slots=True)
class Owner:
    """A ReplicaSet, StatefulSet or ReplicationController. Its key, as in `Pod.owner`, is `Kind/namespace/name`."""

    key: str
    selector: Selector


@dataclass(frozen=True, slots=True)
class Budget:
    """A PodDisruptionBudget."""

    key: str
    selector: Selector | None
    disruptions_allowed: int = 0
    # Names of pods whose eviction the budget has already counted.
    disrupted: tuple[str, ...] = ()
