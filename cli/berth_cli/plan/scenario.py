"""From manifests to the facts that a cluster would hold once they were applied, before any is scheduled."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Self

from berth.events import KINDS, Kind
from berth.facts.cluster import Namespace
from berth.facts.pods import Pod
from berth.manifest.errors import BadField
from berth_cli.plan.admission import Admission
from berth_cli.plan.budgets import disruptions_allowed
from berth_cli.plan.claims import ClaimMaker
from berth_cli.plan.controllers import Controllers, Shortfall
from berth_cli.plan.fields import Object
from berth_cli.plan.inventory import Inventory
from berth_cli.plan.manifest import Manifest, blaming
from berth_cli.plan.ownership import Ownership, Workload
from berth_cli.plan.pod_index import PodIndex
from berth_cli.plan.volumes import VolumeController
from berth_watcher.translate.resources import BY_API_KIND

MAX_PODS = 2_000_000
WORKLOAD_KINDS = ("Deployment", "ReplicaSet", "ReplicationController", "StatefulSet", "DaemonSet", "Job")
NAMESPACE_NAME = "kubernetes.io/metadata.name"


@dataclass(frozen=True)
class Scenario:
    facts: dict[Kind, Iterable[Any]]
    # By pod key.
    workloads: dict[str, Workload]
    # How many objects of each kind a plan has no use for.
    skipped: Counter[str]

    @classmethod
    def of(cls, inventory: Inventory) -> Self:
        cluster = _Cluster(inventory)
        cluster.translate()
        workloads = cluster.expand()
        cluster.settle_volumes()
        cluster.settle_budgets()
        cluster.name_namespaces()
        return cls(
            {kind: table.values() for kind, table in cluster.facts.items()}, workloads, inventory.skipped
        )


class _Cluster:
    def __init__(self, inventory: Inventory) -> None:
        self.facts: dict[Kind, dict[str, Any]] = {kind: {} for kind in KINDS}
        self._pods: dict[str, Pod] = self.facts["pods"]
        self._inventory = inventory
        self._admission = Admission(inventory)
        self._claims = ClaimMaker(inventory, self.facts["claims"])

    def translate(self) -> None:
        for manifest in self._inventory.manifests:
            if resource := BY_API_KIND.get(manifest.kind):
                with blaming(str(manifest)):
                    if fact := resource.read(self._with_defaults(manifest)):
                        self.facts[resource.kind][fact.key] = fact

    def _with_defaults(self, manifest: Manifest) -> Object:
        body = manifest.body
        match manifest.kind:
            case "Node" if not manifest.status.child("allocatable").values:
                capacity = manifest.status.quantities("capacity")
                return body | {"status": manifest.status.values | {"allocatable": capacity}}
            case _ if manifest.live:
                return body
            case "Pod":
                return self._admission.admit(body)
            case "PersistentVolumeClaim":
                return self._claims.admit(body)
            case "ReplicationController" if not manifest.spec.labels("selector"):
                labels = manifest.spec.child("template").child("metadata").labels("labels")
                return body | {"spec": manifest.spec.values | {"selector": labels}}
        return body

    def expand(self) -> dict[str, Workload]:
        """Add the pods that workloads lack. New pods are created in the order given, DaemonSets' first."""
        ownership = Ownership(self._inventory, self._pods)
        controllers = Controllers(ownership, self.facts["nodes"], self._pods)
        shortfalls = self._shortfalls(controllers)
        for replica_set in controllers.replica_sets:
            self.facts["owners"].setdefault(replica_set.key, replica_set)

        clock = count(max((pod.created for pod in self._pods.values()), default=0) + 1)
        for manifest in sorted(self._inventory.manifests, key=lambda manifest: manifest.kind != "DaemonSet"):
            workload = Workload(manifest.kind, manifest.key)
            with blaming(str(manifest)):
                if shortfall := shortfalls.get(workload):
                    for new in shortfall.template.stamp(
                        shortfall.replicas, self._admission, self._claims, clock
                    ):
                        self._pods[new.key] = new
                        ownership.workloads[new.key] = workload
                elif manifest.kind == "Pod" and not manifest.live and (pod := self._pods.get(manifest.key)):
                    if not (pod.node or pod.created):
                        self._pods[pod.key] = replace(pod, created=next(clock))
                    self._claims.add_ephemeral(self._claims.ephemeral_templates(manifest, manifest.spec), pod)
        return ownership.workloads

    def _shortfalls(self, controllers: Controllers) -> dict[Workload, Shortfall]:
        shortfalls, pods = {}, len(self._pods)
        for manifest in self._inventory.manifests:
            if manifest.kind not in WORKLOAD_KINDS:
                continue
            with blaming(str(manifest)):
                if shortfall := controllers.shortfall(manifest):
                    shortfalls[Workload(manifest.kind, manifest.key)] = shortfall
                    if (pods := pods + shortfall.size) > MAX_PODS:
                        field = {"Job": "spec.parallelism", "DaemonSet": "spec"}.get(
                            manifest.kind, "spec.replicas"
                        )
                        raise BadField(
                            field, f"brings the plan to {pods:,} pods, over the limit of {MAX_PODS:,}"
                        )
        return shortfalls

    def settle_volumes(self) -> None:
        claims = self.facts["claims"]
        live = {claim.key for claim in self._inventory.of_kind("PersistentVolumeClaim") if claim.live}
        controller = VolumeController(claims, self.facts["volumes"], self.facts["storage_classes"])
        controller.settle(key for key in claims if key not in live)

    def settle_budgets(self) -> None:
        budgets, index = self.facts["budgets"], None
        for manifest in self._inventory.of_kind("PodDisruptionBudget"):
            with blaming(str(manifest)):
                if manifest.status.has("disruptionsAllowed"):
                    continue
                index = index or PodIndex(self._pods.values())
                budget = budgets[manifest.key]
                allowed = disruptions_allowed(
                    manifest.spec, index.select(manifest.namespace, budget.selector)
                )
                budgets[budget.key] = replace(budget, disruptions_allowed=allowed)

    def name_namespaces(self) -> None:
        namespaces = self.facts["namespaces"]
        for name in sorted(
            {*namespaces, *(manifest.namespace for manifest in self._inventory.manifests)} - {""}
        ):
            labels = namespaces[name].labels if name in namespaces else {}
            namespaces[name] = Namespace(name, labels | {NAMESPACE_NAME: name})
