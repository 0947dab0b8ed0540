"""Every rule, in the order that kube-scheduler runs it. The first filter to refuse a node gives the reason."""

from collections.abc import Callable, Hashable

from berth.rules import (
    balanced_allocation,
    inter_pod_affinity,
    node_affinity,
    node_ports,
    node_resources_fit,
    node_volume_limits,
    pod_topology_spread,
    volume_binding,
    volume_restrictions,
    volume_zone,
)
from berth.rules.base import Check, NodeScore, RelativeScore, StaticRule, Subject
from berth.rules.image_locality import ImageLocality
from berth.rules.node_unschedulable import NodeUnschedulable
from berth.rules.taint_toleration import TaintToleration

STATIC_RULES: tuple[StaticRule, ...] = (
    NodeUnschedulable(),
    TaintToleration(),
    node_affinity.NodeAffinity(),
    ImageLocality(),
)
STATIC_FILTERS = (node_affinity.NamePinning(), *STATIC_RULES)

CHECKS: dict[str, Callable[[Subject], Check | None]] = {
    "NodeAffinity": node_affinity.check,
    "NodePorts": node_ports.check,
    "NodeResourcesFit": node_resources_fit.NodeResourcesFit,
    "VolumeRestrictions": volume_restrictions.check,
    "NodeVolumeLimits": node_volume_limits.check,
    "VolumeBinding": volume_binding.check,
    "VolumeZone": volume_zone.check,
    "PodTopologySpread": pod_topology_spread.check,
    "InterPodAffinity": inter_pod_affinity.check,
}

SCORES: dict[str, Callable[[Subject], NodeScore | RelativeScore | None]] = {
    "NodeResourcesFit": node_resources_fit.FitScore,
    "PodTopologySpread": pod_topology_spread.score,
    "InterPodAffinity": inter_pod_affinity.score,
    "NodeResourcesBalancedAllocation": balanced_allocation.score,
}

# What rules read of a pod's labels and owner. Pods with one spec and equal traits are placed as one shape.
TRAITS: tuple[Callable[[Subject], Hashable], ...] = (pod_topology_spread.traits, inter_pod_affinity.traits)
