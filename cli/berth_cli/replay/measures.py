"""The figures by which two ends of one history are compared."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import dataclass
from statistics import fmean

from berth.facts.cluster import Node
from berth.facts.pods import Pod
from berth_cli.plan.stand_in import ZONE


@dataclass(frozen=True, slots=True)
class Measures:
    pods_running: int
    pods_pending: int
    # Nodes with a pod other than a DaemonSet's or a static one.
    nodes_used: int
    # Over workloads with several replicas: the most in one zone less the fewest.
    mean_zone_skew: float
    # Replicas beyond the first of their workload on a node.
    replicas_sharing_a_node: int
    evictions: int


def measure(
    pods: Iterable[Pod], pending: Collection[str], nodes: Mapping[str, Node], evictions: int
) -> Measures:
    running = [pod for pod in pods if pod.node and not pod.terminating]
    movable = [
        pod for pod in running if pod.node in nodes and not pod.controller.startswith(("DaemonSet/", "Node/"))
    ]
    workloads: defaultdict[Hashable, list[str]] = defaultdict(list)
    for pod in movable:
        if pod.controller or pod.labels:
            workloads[pod.namespace, pod.controller or frozenset(pod.labels.items())].append(pod.node)
    zones = {node.labels[ZONE] for node in nodes.values() if ZONE in node.labels}
    skews = [_skew(names, nodes, zones) for names in workloads.values() if len(names) > 1 and zones]
    return Measures(
        pods_running=len(running),
        pods_pending=len(pending),
        nodes_used=len({pod.node for pod in movable}),
        mean_zone_skew=round(fmean(skews or [0]), 2),
        replicas_sharing_a_node=sum(len(names) - len(set(names)) for names in workloads.values()),
        evictions=evictions,
    )


def _skew(names: list[str], nodes: Mapping[str, Node], zones: set[str]) -> int:
    replicas = Counter(nodes[name].labels.get(ZONE) for name in names)
    return max(replicas[zone] for zone in zones) - min(replicas[zone] for zone in zones)
