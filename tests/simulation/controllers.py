"""What the rest of a cluster does in answer to the scheduler: kubelets, the volume binder, a provisioner."""

from tests.simulation import objects
from tests.simulation.api_server import key_of
from tests.simulation.loop import outside
from tests.simulation.pod_checker import SELECTED_NODE

CLAIMS, VOLUMES = "persistentvolumeclaims", "persistentvolumes"


class Controllers:
    def __init__(self, simulation):
        self._api, self._random = simulation.api, simulation.random
        self._api.observers.append(self._notice)

    def _notice(self, plural, _old, new):
        reconcile = {"pods": self._finish_pod, VOLUMES: self._bind_claim, CLAIMS: self._provision}.get(plural)
        if new and reconcile:
            outside(self._random.uniform(0.05, 1.5), self._reconcile, reconcile, plural, new)

    def _reconcile(self, reconcile, plural, seen):
        current = self._api[plural].get(key_of(seen))
        if current and current["metadata"]["uid"] == seen["metadata"]["uid"]:
            reconcile(current)

    def _finish_pod(self, pod):
        if "deletionTimestamp" in pod["metadata"]:
            self._api.remove("pods", key_of(pod))

    def _bind_claim(self, volume):
        reference = volume["spec"].get("claimRef")
        if not reference or volume["status"]["phase"] == "Bound":
            return
        key = f"{reference['namespace']}/{reference['name']}"
        if self._api[CLAIMS][key]["spec"].get("volumeName"):
            return
        self._api.patch(VOLUMES, key_of(volume), {"status": {"phase": "Bound"}})
        bound = {
            "metadata": {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}},
            "spec": {"volumeName": key_of(volume)},
            "status": {"phase": "Bound"},
        }
        self._api.patch(CLAIMS, key, bound)

    def _provision(self, claim):
        metadata, spec = claim["metadata"], claim["spec"]
        node, name = metadata.get("annotations", {}).get(SELECTED_NODE), f"pv-{metadata['uid']}"
        if not node or name in self._api[VOLUMES]:
            return
        if node not in self._api["nodes"] or self._random.random() < 0.15:
            self._api.patch(CLAIMS, key_of(claim), {"metadata": {"annotations": {SELECTED_NODE: None}}})
            return
        volume = objects.volume(name, spec["storageClassName"], node, *spec["accessModes"])
        volume["spec"]["claimRef"] = {field: metadata[field] for field in ("namespace", "name", "uid")}
        self._api.create(VOLUMES, volume)
