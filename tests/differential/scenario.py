"""A random cluster, and the pods that will arrive in it."""

from copy import deepcopy
from datetime import UTC, datetime, timedelta

from tests.differential.dice import (
    APPS,
    BETA_REGION,
    BETA_ZONE,
    FPGA,
    GPU,
    HOST,
    HUGE_PAGES,
    NAMESPACES,
    NODE_LABELS,
    REGION,
    ZONE,
    ZONES,
    Dice,
    manifest,
)
from tests.differential.random_pods import (
    EFFECTS,
    OWNER_VERSIONS,
    OWNERS,
    TAINT_KEYS,
    pinned_nodes,
    pod_selector,
    random_pod,
    resize_status,
)
from tests.differential.random_profiles import random_profiles
from tests.differential.random_storage import CSI_ZONES, RandomStorage

DECISIONS_PER_CLUSTER = 100
PRIORITIES = (-500, 0, 0, 0, 200, 400, 1000)
# A node's images are fixed, and each has one size: upstream's counts go stale, and its size is the first heard.
IMAGE_SIZES = {
    "app:latest": 300e6,
    "app:2": 900e6,
    "registry:5000/db:latest": 1500e6,
    "big:1": 5e9,
    "tiny:1": 9e6,
}


class Scenario:
    def __init__(self, seed):
        self.dice = dice = Dice(seed)
        self.nodes = [f"node-{index}" for index in range(dice.pick(8, 12, 16, 24))]
        self.profiles = random_profiles(dice, self.nodes)
        self._storage = RandomStorage(dice, self.nodes)
        self._start_seconds = dice.sample(range(100_000), 1000)
        self.objects = [self.node(name, with_images=dice.chance(0.6)) for name in self.nodes]
        # Enough that even a large node must make room for it.
        self._most_cpu = dice.pick("3", "5", "7")
        self.objects += [self._resident(f"old-{index}") for index in range(len(self.nodes) * 3 // 2)]
        for namespace in NAMESPACES:
            self.objects += self._groups(namespace)
        # Each is some alike pods, which arrive one after another.
        self.arrivals = []
        while (remaining := DECISIONS_PER_CLUSTER - sum(map(len, self.arrivals))) > 0:
            self.arrivals.append(self._replicas(f"new-{len(self.arrivals)}")[:remaining])
        self.objects += self._storage.objects

    def start_time(self):
        """Never the same twice, since upstream ranks victims that tie at random."""
        started = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(seconds=self._start_seconds.pop())
        return started.strftime("%Y-%m-%dT%H:%M:%SZ")

    def node(self, name, *, with_images=False):
        dice = self.dice
        zone = dice.choice(ZONES)
        labels = {key: dice.choice(values) for key, values in NODE_LABELS.items() if dice.chance(0.85)}
        if dice.chance(0.97):
            labels[HOST] = name if dice.chance(0.95) else dice.choice(self.nodes)
        if dice.chance(0.9):
            labels |= {ZONE: zone, REGION: "eu"} | {key: zone for key in CSI_ZONES if dice.chance(0.7)}
        if dice.chance(0.4):
            labels |= {BETA_ZONE: dice.pick(zone, zone, *ZONES), BETA_REGION: "eu"}
        taints = [
            {"key": key, "value": dice.pick("a", "b", ""), "effect": dice.pick(*EFFECTS, "PreferNoSchedule")}
            for key in TAINT_KEYS
            if dice.wants("taints", 0.12)
        ]
        extras = {"ephemeral-storage": dice.pick("10Gi", "40G"), GPU: "4", FPGA: "1", HUGE_PAGES: "1Gi"}
        allocatable = {
            "cpu": dice.pick("2", "3900m", "4", "7.5", "8"),
            "memory": dice.pick("4Gi", "8e9", "16252928Ki", "32G"),
            "pods": dice.pick("4", "8", "110", "110", "110"),
            **dice.sometimes(0.6, **extras),
        }
        images = [
            {"names": [image], "sizeBytes": int(IMAGE_SIZES[image])} for image in dice.some(IMAGE_SIZES, 4)
        ]
        spec = {"taints": taints, "unschedulable": dice.chance(0.07)}
        status = {
            "capacity": allocatable,
            "allocatable": allocatable,
            "images": images if with_images else [],
        }
        return manifest("v1", "Node", name, None, {"labels": labels}, spec=spec, status=status)

    def _resident(self, name):
        dice = self.dice
        pod = random_pod(dice, name, self.nodes)
        pod["spec"] |= {
            "nodeName": dice.pick(*self.nodes, "not-yet-a-node"),
            "priority": dice.choice(PRIORITIES),
        }
        self._storage.add_volumes(pod, placed=True)
        pod["status"] = {
            "startTime": self.start_time(),
            "phase": "Running" if dice.chance(0.95) else "Succeeded",
        }
        if dice.wants("resizing", 0.2):
            pod["status"] |= resize_status(dice, pod["spec"])
        return pod | ({"terminating": True} if dice.wants("terminating pods", 0.08) else {})

    def _replicas(self, name):
        dice = self.dice
        pod = random_pod(dice, name, self.nodes)
        spec = pod["spec"]
        spec["schedulerName"] = dice.pick(self.profiles[0], *self.profiles)["schedulerName"]
        spec["priority"] = dice.choice(PRIORITIES)
        if dice.wants("preemptors", 0.12):
            spec.pop("resources", None)
            spec["priority"] = dice.choice(PRIORITIES[-3:])
            spec["containers"][0]["resources"] = {"requests": {"cpu": self._most_cpu}}
        if spec["priority"] < max(PRIORITIES) and dice.chance(0.5):
            spec["priority"] += 1 + len(self.arrivals)
        if dice.wants("nominations", 0.06):
            pod["status"] = {"nominatedNodeName": dice.choice(pinned_nodes(spec) or self.nodes)}
        self._storage.add_volumes(pod, placed=False)
        claims = [
            volume["persistentVolumeClaim"]["claimName"]
            for volume in spec["volumes"]
            if "persistentVolumeClaim" in volume
        ]
        ephemeral = any("ephemeral" in volume for volume in spec["volumes"])
        if self._storage.unbound & {*claims, f"{name}-scratch"}:
            # Upstream notices only by polling that a pod waiting for volumes was evicted, so none ever is.
            spec["priority"] = max(PRIORITIES)
        if ephemeral or "status" in pod:
            # It exists from the start, to own its claim or to hold its nomination, and arrives by losing its gate.
            spec["schedulingGates"] = [{"name": "example.com/turn"}]
            self.objects.append(pod)
            return [pod]
        replicas = [
            deepcopy(pod)
            for _ in range(dice.pick(1, 1, 2, 5) if spec["priority"] in PRIORITIES and not claims else 1)
        ]
        for index, replica in enumerate(replicas):
            replica["metadata"]["name"] = f"{name}-{index}"
        return replicas

    def _groups(self, namespace):
        """Services, owners and disruption budgets."""
        dice = self.dice
        for index in range(dice.randint(0, 2)):
            selector = dice.pick(
                {"app": dice.choice(APPS)}, {"app": dice.choice(APPS)}, {"tier": "front"}, {}
            )
            spec = {"clusterIP": "None", "selector": selector}
            yield manifest("v1", "Service", f"service-{index}", namespace, spec=spec)
        for app in dice.some(("web", "db", "cache"), 3):
            kind, labels = OWNERS[app], {"app": app} | dice.sometimes(0.3, tier="back")
            expressions = [{"key": "rev", "operator": "NotIn", "values": ["2"]}]
            selector = {"matchLabels": labels} | dice.sometimes(0.3, matchExpressions=expressions)
            template = {
                "metadata": {"labels": labels},
                "spec": {"containers": [{"name": "c", "image": "app"}]},
            }
            spec = {"selector": labels if kind == "ReplicationController" else selector, "template": template}
            yield manifest(OWNER_VERSIONS.get(kind, "apps/v1"), kind, app, namespace, spec=spec)
        for index in range(dice.randint(0, 2)):
            status = {
                "disruptionsAllowed": dice.pick(0, 0, 1, 2),
                "disruptedPods": {f"old-{number}": self.start_time() for number in dice.some(range(12), 3)},
            }
            spec = {"selector": pod_selector(dice, dice.choice(APPS)), "minAvailable": 1}
            yield manifest(
                "policy/v1", "PodDisruptionBudget", f"budget-{index}", namespace, spec=spec, status=status
            )
