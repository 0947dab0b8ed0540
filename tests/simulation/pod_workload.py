"""Pods and nodes that come and go on a small, nearly full cluster.

A workload installs its objects and its checker when built, and has `churn` and `probe`.
"""

from itertools import count

from tests.simulation import objects
from tests.simulation.api_server import key_of
from tests.simulation.controllers import CLAIMS, VOLUMES, Controllers
from tests.simulation.objects import HOSTNAME, ZONE
from tests.simulation.pod_checker import PodChecker

_KINDS = {
    "plain": {},
    "large": {"cpu": 2},
    "solitary": {"repels": ("solitary", HOSTNAME)},
    "zonal": {"repels": ("zonal", ZONE)},
    "shy": {"repels": ("plain", HOSTNAME)},
    "port": {"port": 80},
    "spread": {"spread": True},
    "urgent": {"cpu": 2, "priority": 10},
    "urgent-port": {"port": 80, "priority": 5},
    "local": {},
    "provisioned": {},
    "exclusive": {"claim": "exclusive"},
}
_MAX_PENDING = 5


def install(simulation):
    """A cluster with no nodes or pods yet. Returns its checker."""
    api = simulation.api
    api.create("namespaces", {"metadata": {"name": objects.NAMESPACE}})
    Controllers(simulation)
    simulation.checkers.append(checker := PodChecker(api))
    return checker


class PodWorkload:
    def __init__(self, simulation):
        self._simulation, self._api, self._random = simulation, simulation.api, simulation.random
        self._numbers = count()
        # A few kinds at a time make for more contention than all at once.
        self._kinds = ["plain", *self._random.sample(list(_KINDS), 3)]
        # A node comes back as it was: no scheduler can answer for one that shrinks under a bind.
        self._nodes = [
            objects.node(f"n{number}", self._random.randint(2, 3), zone="ab"[number % 2], pods=3)
            for number in range(self._random.randint(2, 4))
        ]
        install(simulation)
        simulation.api.observers.append(self._tell)
        for node in self._nodes:
            self._api.create("nodes", node)
        self._add_storage()
        for _ in range(2 * len(self._nodes)):
            self._add_pod()

    def churn(self):
        actions = {
            self._add_pod: 6,
            self._delete_pod: 5,
            self._recreate_pod: 3,
            self._touch_pod: 1,
            self._toggle_node: 1,
            self._recreate_node: 0.5,
            self._toggle_cordon: 0.5,
        }
        for action in self._random.choices(
            list(actions), list(actions.values()), k=self._random.randint(1, 3)
        ):
            action()

    def probe(self):
        """Make work that is sure to fit, so that a dead scheduler cannot pass for one with nothing to do."""
        self._delete_pod()
        self._api.create("nodes", objects.node("spare", cpu=1))
        for number in range(3):
            self._api.create("pods", objects.pod(f"probe-{number}", cpu=0, app="probe"))

    def _add_storage(self):
        self._api.create("storageclasses", objects.storage_class("local", "kubernetes.io/no-provisioner"))
        self._api.create("storageclasses", objects.storage_class("provisioned", "csi.example.com"))
        self._api.create(CLAIMS, objects.claim("exclusive", "provisioned", "ReadWriteOncePod"))
        for number in range(4 if "local" in self._kinds else 0):
            node = key_of(self._random.choice(self._nodes))
            self._api.create(VOLUMES, objects.volume(f"disk-{number}", "local", node))

    def _add_pod(self, name=None):
        pending = [key for key, pod in self._api["pods"].items() if "nodeName" not in pod["spec"]]
        if len(pending) > _MAX_PENDING + len(self._nodes):
            self._api.remove("pods", pending[0])
        kind = self._random.choice(self._kinds)
        options = dict(_KINDS[kind])
        if kind in ("local", "provisioned"):
            options["claim"] = f"{kind}-{self._random.randrange(5)}"
            if f"{objects.NAMESPACE}/{options['claim']}" not in self._api[CLAIMS]:
                self._api.create(CLAIMS, objects.claim(options["claim"], kind))
        self._api.create("pods", objects.pod(name or f"p{next(self._numbers)}", app=kind, **options))

    def _some_pod(self):
        return self._random.sample(list(self._api["pods"]), min(1, len(self._api["pods"])))

    def _delete_pod(self):
        bound = [key for key, pod in self._api["pods"].items() if "nodeName" in pod["spec"]]
        for key in [self._random.choice(bound)] if bound else self._some_pod():
            self._api.delete("pods", key)

    def _recreate_pod(self):
        for key in self._some_pod():
            self._add_pod(self._api.remove("pods", key)["metadata"]["name"])

    def _touch_pod(self):
        for key in self._some_pod():
            self._api.patch("pods", key, {"metadata": {"annotations": {"touched": str(next(self._numbers))}}})

    def _toggle_node(self, node=None):
        node = node or self._random.choice(self._nodes)
        if key_of(node) in self._api["nodes"]:
            self._api.remove("nodes", key_of(node))
        else:
            self._api.create("nodes", node)

    def _recreate_node(self):
        node = self._random.choice(self._nodes)
        self._toggle_node(node)
        self._toggle_node(node)

    def _toggle_cordon(self):
        if node := self._api["nodes"].get(key_of(self._random.choice(self._nodes))):
            cordon = {"unschedulable": not node["spec"].get("unschedulable")}
            self._api.patch("nodes", key_of(node), {"spec": cordon})

    def _tell(self, plural, old, new):
        if plural == "leases":
            return
        obj = new or old
        spec, status = obj.get("spec", {}), obj.get("status", {})
        details = [
            obj["metadata"].get("labels", {}).get("app"),
            spec.get("nodeName") or spec.get("volumeName"),
            "cordoned" * bool(spec.get("unschedulable")),
            "terminating" * ("deletionTimestamp" in obj["metadata"]),
            status.get("nominatedNodeName"),
            *(condition.get("message") for condition in status.get("conditions", ())),
        ]
        verb = "removed" if not new else "changed" if old else "created"
        self._simulation.note(f"{verb} {plural} {key_of(obj)}: {', '.join(filter(None, details))}")
