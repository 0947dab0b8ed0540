"""Keep pods off cordoned nodes, unless they tolerate the cordon."""

from collections.abc import Iterator

from berth.cluster.nodes import Mask, NodeTable
from berth.config.model import Profile
from berth.events import Change
from berth.facts.pods import Pod
from berth.facts.selectors import Taint
from berth.rules.base import StaticRule

CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")


class NodeUnschedulable(StaticRule):
    name = "NodeUnschedulable"
    retry_on = (Change.NODE_TAINTS,)

    def refusals(self, pod: Pod, profile: Profile, nodes: NodeTable) -> Iterator[tuple[str, Mask]]:
        if not pod.spec.tolerates(CORDON):
            yield "node(s) were unschedulable", nodes.cordoned
