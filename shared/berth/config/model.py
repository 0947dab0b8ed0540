"""What the stages need to know of a KubeSchedulerConfiguration. Defaults are kube-scheduler's."""

from dataclasses import dataclass, field
from typing import Literal

from berth.facts.pods import SpreadConstraint
from berth.facts.selectors import NodePreference, NodeTerm

DEFAULT_FILTERS = (
    "NodeUnschedulable",
    "TaintToleration",
    "NodeAffinity",
    "NodePorts",
    "NodeResourcesFit",
    "VolumeRestrictions",
    "NodeVolumeLimits",
    "VolumeBinding",
    "VolumeZone",
    "PodTopologySpread",
    "InterPodAffinity",
)
DEFAULT_WEIGHTS = {
    "TaintToleration": 3,
    "NodeAffinity": 2,
    "NodeResourcesFit": 1,
    "PodTopologySpread": 2,
    "InterPodAffinity": 2,
    "NodeResourcesBalancedAllocation": 1,
    "ImageLocality": 1,
}


@dataclass(frozen=True, slots=True)
class FitArgs:
    strategy: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    weights: dict[str, int] = field(default_factory=lambda: {"cpu": 1, "memory": 1})
    # (utilization 0-100, score 0-10), by rising utilization.
    shape: tuple[tuple[int, int], ...] = ()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Profile:
    """How pods with one `schedulerName` are placed."""

    filters: tuple[str, ...] = DEFAULT_FILTERS
    # The score rules that are on.
    weights: dict[str, int] = field(default_factory=DEFAULT_WEIGHTS.copy)
    fit: FitArgs = field(default_factory=FitArgs)
    balanced_resources: tuple[str, ...] = ("cpu", "memory")
    added_required_nodes: tuple[NodeTerm, ...] | None = None
    added_preferred_nodes: tuple[NodePreference, ...] = ()
    # None stands for the system defaults.
    default_spread: tuple[SpreadConstraint, ...] | None = None
    hard_pod_affinity_weight: int = 1
    ignore_preferred_terms_of_existing_pods: bool = False
    preemption: bool = True
    min_candidate_nodes_percentage: int = 10
    min_candidate_nodes_absolute: int = 100
    volume_timeout_seconds: int = 600
    # Every one must answer before a pod is placed. Their weights are in `weights`.
    inline_stages: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Config:
    # By scheduler name.
    profiles: dict[str, Profile]
    initial_backoff_seconds: float = 1
    max_backoff_seconds: float = 10
    # From `leaderElection`, where given.
    lease_name: str = ""
    lease_namespace: str = "kube-system"
