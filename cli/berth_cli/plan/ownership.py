"""Which workload each pod of the input belongs to, so that no replica is counted twice."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from berth.facts.pods import Pod
from berth.facts.selectors import Selector
from berth_cli.plan.inventory import Inventory
from berth_cli.plan.manifest import Manifest, blaming, key_of
from berth_cli.plan.pod_index import PodIndex

TEMPLATE_HASH = "pod-template-hash"
REVISION = "deployment.kubernetes.io/revision"


class Workload(NamedTuple):
    kind: str
    key: str

    def __str__(self) -> str:
        return f"{self.kind} {self.key}"


class Ownership:
    def __init__(self, inventory: Inventory, pods: Mapping[str, Pod]) -> None:
        # By pod key. A pod that nothing controls is its own workload.
        self.workloads: dict[str, Workload] = {}
        self._inventory = inventory
        self._members: defaultdict[Workload, list[Pod]] = defaultdict(list)
        self._deployments: dict[str, Workload] = {}
        self._newest: dict[Workload, tuple[int, str]] = {}
        for replica_set in inventory.of_kind("ReplicaSet"):
            with blaming(str(replica_set)):
                self._note_replica_set(replica_set)
        for manifest in inventory.of_kind("Pod"):
            if pod := pods.get(manifest.key):
                with blaming(str(manifest)):
                    self._assign(pod, self._workload_of(pod, manifest.controller))
        self._orphans = PodIndex(pod for pod in pods.values() if self.workloads[pod.key].kind == "Pod")

    def is_part_of_deployment(self, replica_set: Manifest) -> bool:
        return replica_set.key in self._deployments

    def members(self, manifest: Manifest, selector: Selector | None) -> list[Pod]:
        """The workload's pods, with any orphans that it would adopt."""
        workload = Workload(manifest.kind, manifest.key)
        for pod in self._orphans.select(manifest.namespace, selector):
            if self.workloads[pod.key].kind == "Pod":
                self._assign(pod, workload)
        return self._members[workload]

    def newest_template_hash(self, deployment: Manifest) -> str:
        return self._newest.get(Workload(deployment.kind, deployment.key), (0, ""))[1]

    def _assign(self, pod: Pod, workload: Workload) -> None:
        self.workloads[pod.key] = workload
        self._members[workload].append(pod)

    def _note_replica_set(self, replica_set: Manifest) -> None:
        template_hash = (
            replica_set.spec.child("template").child("metadata").child("labels").text(TEMPLATE_HASH)
        )
        kind, name = replica_set.controller or (
            "Deployment",
            _deployment_name(replica_set.name, template_hash),
        )
        owner = Workload(kind, key_of(replica_set.namespace, name))
        if kind == "Deployment" and self._inventory.find(*owner):
            self._deployments[replica_set.key] = owner
            revision = replica_set.metadata.child("annotations").text(REVISION)
            version = (int(revision) if revision.isdecimal() else 0, template_hash)
            self._newest[owner] = max(version, self._newest.get(owner, version))

    def _workload_of(self, pod: Pod, controller: tuple[str, str] | None) -> Workload:
        kind, name = controller or ("Pod", pod.name)
        owner = Workload(kind, key_of(pod.namespace, name))
        if kind != "ReplicaSet":
            return owner
        if self._inventory.find(*owner):
            return self._deployments.get(owner.key, owner)
        deployment = _deployment_name(name, pod.labels.get(TEMPLATE_HASH, ""))
        return Workload("Deployment", key_of(pod.namespace, deployment)) if deployment else owner


def _deployment_name(replica_set: str, template_hash: str) -> str:
    """A Deployment names its ReplicaSets `<its name>-<hash>`. Empty for any other name."""
    name, _, suffix = replica_set.rpartition("-")
    return name if suffix == template_hash else ""
