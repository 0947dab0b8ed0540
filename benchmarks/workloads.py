"""Seeded clusters and backlogs: many apps of different sizes, their pods interleaved as in a real queue."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from berth_testbed import Client
from berth_testbed.objects import ZONE, Labels, Object, anti_affinity, node, pod, replica_set, spread, term

ZONES = ("zone-a", "zone-b", "zone-c")
NODE_CPUS = (8, 16, 32)
POD_CPUS = ("50m", "100m", "250m", "500m")
POD_MEMORIES = ("128Mi", "256Mi", "512Mi", "1Gi")

Constraint = Callable[[Labels], Object]
"""Given an app's labels, the fields to add to the spec of its pods."""


def unconstrained(_: Labels) -> Object:
    return {}


def spread_over_zones(app: Labels) -> Object:
    return {"topologySpreadConstraints": [spread(app, ZONE)]}


def one_per_node(app: Labels) -> Object:
    return {"affinity": anti_affinity(app)}


def preferably_together(app: Labels) -> Object:
    preference = {"weight": 50, "podAffinityTerm": term(app)}
    return {"affinity": {"podAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [preference]}}}


def in_one_zone(app: Labels) -> Object:
    return {
        "affinity": {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term(app, ZONE)]}}
    }


@dataclass(frozen=True)
class Workload:
    """Each app draws one constraint and one replica count. `target` is Berth's rate over kube-scheduler's."""

    constraints: Sequence[Constraint]
    replicas: Sequence[int] = (100,)
    owned: bool = False
    target: float | None = None


WORKLOADS = {
    "plain": Workload([unconstrained], target=2),
    "replica-sets": Workload([unconstrained], owned=True, target=2),
    "spread": Workload([spread_over_zones], target=5),
    "anti-affinity": Workload([one_per_node], target=5),
    "preferred-affinity": Workload([preferably_together]),
    "zone-affinity": Workload([in_one_zone]),
    "mixed": Workload(
        [unconstrained, spread_over_zones, one_per_node, preferably_together, in_one_zone],
        replicas=range(1, 201),
        owned=True,
    ),
}


@dataclass(frozen=True)
class Size:
    nodes: int
    pods: int


async def populate(api: Client, workload: Workload, size: Size, seed: int) -> None:
    """Create the nodes and the pending pods."""
    chance = random.Random(seed)
    await api.create_all([_node(index, chance.choice(NODE_CPUS)) for index in range(size.nodes)])
    pods = []
    for name, replicas, template in _apps(workload, size, chance):
        owner = await api.create(replica_set(name, replicas=replicas, **template)) if workload.owned else None
        pods += [pod(f"{name}-{index}", owner=owner, **template) for index in range(replicas)]
    chance.shuffle(pods)
    await api.create_all(pods)


def _node(index: int, cpu: int) -> Object:
    return node(f"node-{index}", cpu=cpu, memory=f"{4 * cpu}Gi", zone=ZONES[index % len(ZONES)])


def _apps(workload: Workload, size: Size, chance: random.Random) -> Iterator[tuple[str, int, Object]]:
    # Capped so that an app that wants one pod per node fits on a small cluster too.
    most_replicas = max(1, size.nodes // 2)
    planned = 0
    while planned < size.pods:
        replicas = min(chance.choice(workload.replicas), most_replicas, size.pods - planned)
        name = f"app-{planned}"
        labels = {"app": name}
        template = {"labels": labels, "cpu": chance.choice(POD_CPUS), "memory": chance.choice(POD_MEMORIES)}
        yield name, replicas, template | chance.choice(workload.constraints)(labels)
        planned += replicas
