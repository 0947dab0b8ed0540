"""Every kind of API object that scheduling reads: where it is listed, and which fact it becomes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from berth.events import Kind
from berth.manifest.errors import BadField
from berth_watcher.translate import cluster, storage
from berth_watcher.translate.budget import MAX_FACT_BYTES
from berth_watcher.translate.excerpt import Json
from berth_watcher.translate.metadata import ApiObject, Identity, identity_of, namespaced_key
from berth_watcher.translate.pods import FINISHED_PHASES, read_pod


@dataclass(frozen=True, slots=True)
class Resource:
    api_version: str
    api_kind: str
    plural: str
    kind: Kind
    # None for pods, which have a quicker way.
    schema: type[ApiObject] | None
    namespaced: bool = False
    # Parameters for every list and watch.
    query: Mapping[str, str] = field(default_factory=dict, hash=False)

    @property
    def path(self) -> str:
        """Lists the objects of all namespaces."""
        return f"/{'apis' if '/' in self.api_version else 'api'}/{self.api_version}/{self.plural}"

    @property
    def key_prefix(self) -> str:
        return f"{self.api_kind}/" if self.kind == "owners" else ""

    def key(self, obj: Json) -> str:
        """The key of the object's fact. Raises BadField if it has no usable name."""
        return self._key(identity_of(obj))

    def read(self, obj: Json) -> Any:
        """The object's fact, or None if it means nothing to scheduling. Raises only BadField."""
        if self.schema is None:
            return read_pod(obj)
        parsed = self.schema.parse(obj)
        fact = parsed.fact(self._key(parsed.metadata))
        if len(to_json(fact)) > MAX_FACT_BYTES:
            raise BadField("", f"has more than {MAX_FACT_BYTES:,} bytes of scheduling fields")
        return fact

    def _key(self, identity: Identity) -> str:
        return self.key_prefix + (namespaced_key(identity) if self.namespaced else identity["name"])


_STORAGE = "storage.k8s.io/v1"
_UNFINISHED = {"fieldSelector": ",".join(f"status.phase!={phase}" for phase in FINISHED_PHASES)}

RESOURCES: tuple[Resource, ...] = (
    Resource("v1", "Node", "nodes", "nodes", cluster.NodeObject),
    Resource("v1", "Namespace", "namespaces", "namespaces", cluster.NamespaceObject),
    Resource("v1", "Service", "services", "services", cluster.ServiceObject, namespaced=True),
    Resource("apps/v1", "ReplicaSet", "replicasets", "owners", cluster.SetObject, namespaced=True),
    Resource("apps/v1", "StatefulSet", "statefulsets", "owners", cluster.SetObject, namespaced=True),
    Resource(
        "v1",
        "ReplicationController",
        "replicationcontrollers",
        "owners",
        cluster.ReplicationControllerObject,
        namespaced=True,
    ),
    Resource(
        "policy/v1",
        "PodDisruptionBudget",
        "poddisruptionbudgets",
        "budgets",
        cluster.BudgetObject,
        namespaced=True,
    ),
    Resource("v1", "PersistentVolume", "persistentvolumes", "volumes", storage.VolumeObject),
    Resource(
        "v1",
        "PersistentVolumeClaim",
        "persistentvolumeclaims",
        "claims",
        storage.ClaimObject,
        namespaced=True,
    ),
    Resource(_STORAGE, "StorageClass", "storageclasses", "storage_classes", storage.StorageClassObject),
    Resource(_STORAGE, "CSINode", "csinodes", "csi_nodes", storage.CsiNodeObject),
    Resource(_STORAGE, "CSIDriver", "csidrivers", "csi_drivers", storage.CsiDriverObject),
    Resource(
        _STORAGE,
        "CSIStorageCapacity",
        "csistoragecapacities",
        "capacities",
        storage.CapacityObject,
        namespaced=True,
    ),
    Resource(_STORAGE, "VolumeAttachment", "volumeattachments", "attachments", storage.AttachmentObject),
    Resource("v1", "Pod", "pods", "pods", None, namespaced=True, query=_UNFINISHED),
)
BY_API_KIND: dict[str, Resource] = {resource.api_kind: resource for resource in RESOURCES}
