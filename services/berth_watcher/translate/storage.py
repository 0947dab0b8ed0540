"""Volumes, claims, classes and the CSI objects."""

from collections.abc import Mapping
from typing import Literal

from pydantic import Field

from berth.facts.pods import Attachable
from berth.facts.storage import Attachment, Capacity, Claim, CsiDriver, CsiNode, StorageClass, Volume
from berth.manifest.quantity import Quantity, whole_units
from berth.manifest.schema import Count, Items, Name, Schema
from berth.manifest.selectors import (
    Expression,
    LabelSelector,
    NodeSelector,
    NodeSelectorTerm,
    optional_selector,
    optional_terms,
)
from berth_watcher.translate.containers import Requirements
from berth_watcher.translate.metadata import (
    ApiObject,
    Metadata,
    annotations_of,
    controller_of,
    is_terminating,
    labels_of,
)
from berth_watcher.translate.volume_sources import InTreeSources


class VolumeTerms(Schema):
    """What a claim and a volume must agree on."""

    storage_class_name: str = ""
    access_modes: Items[Literal["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"]] = ()
    volume_mode: Literal["Filesystem", "Block"] = "Filesystem"
    volume_attributes_class_name: str = ""

    def storage_class(self, metadata: Metadata) -> str:
        return annotations_of(metadata).get(
            "volume.beta.kubernetes.io/storage-class", self.storage_class_name
        )


class CsiSource(Schema):
    driver: Name
    volume_handle: Name


class ClaimReference(Schema):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class VolumeAffinity(Schema):
    required: NodeSelector | None = None


class VolumeObject(ApiObject):
    class Spec(VolumeTerms, InTreeSources):
        capacity: Mapping[str, Quantity] = {}
        node_affinity: VolumeAffinity = VolumeAffinity()
        claim_ref: ClaimReference | None = None
        csi: CsiSource | None = None

    class Status(Schema):
        # Only a hand-written volume has no phase.
        phase: str = "Available"

    spec: Spec = Spec()
    status: Status = Status()

    def fact(self, key: str) -> Volume:
        spec, claim = self.spec, self.spec.claim_ref
        return Volume(
            key,
            version=self.metadata.get("resourceVersion", ""),
            storage_class=spec.storage_class(self.metadata),
            capacity=whole_units(spec.capacity.get("storage", 0)),
            access_modes=tuple(sorted(set(spec.access_modes))),
            mode=spec.volume_mode,
            attributes_class=spec.volume_attributes_class_name,
            labels=labels_of(self.metadata),
            required_nodes=optional_terms(spec.node_affinity.required),
            claim=f"{claim.namespace}/{claim.name}" if claim else "",
            claim_uid=claim.uid if claim else "",
            available=self.status.phase == "Available",
            terminating=is_terminating(self.metadata),
            attachable=self._attachable(),
        )

    def _attachable(self) -> Attachable | None:
        if csi := self.spec.csi:
            return Attachable(csi.driver, csi.volume_handle)
        labels = labels_of(self.metadata)
        zones = labels.get("failure-domain.beta.kubernetes.io/zone") or labels.get(
            "topology.kubernetes.io/zone"
        )
        return self.spec.migrated(zones or "")


class ClaimObject(ApiObject):
    class Spec(VolumeTerms):
        resources: Requirements = Requirements()
        selector: LabelSelector = LabelSelector()
        volume_name: str = ""

    class Status(Schema):
        phase: str = ""

    spec: Spec = Spec()
    status: Status = Status()

    def fact(self, key: str) -> Claim:
        spec, annotations = self.spec, annotations_of(self.metadata)
        return Claim(
            key,
            uid=self.metadata.get("uid", ""),
            version=self.metadata.get("resourceVersion", ""),
            storage_class=spec.storage_class(self.metadata),
            request=whole_units(spec.resources.requests.get("storage", 0)),
            access_modes=tuple(sorted(set(spec.access_modes))),
            mode=spec.volume_mode,
            attributes_class=spec.volume_attributes_class_name,
            selector=spec.selector.fact(),
            volume=spec.volume_name,
            bound=bool(spec.volume_name) and "pv.kubernetes.io/bind-completed" in annotations,
            selected_node=annotations.get("volume.kubernetes.io/selected-node", ""),
            lost=self.status.phase == "Lost",
            terminating=is_terminating(self.metadata),
            controller_uid=controller_of(self.metadata).get("uid", ""),
        )


class TopologyValues(Expression):
    operator: Literal["In"] = "In"


class Topology(NodeSelectorTerm):
    match_expressions: Items[TopologyValues] = Field((), alias="matchLabelExpressions")


class StorageClassObject(ApiObject):
    provisioner: Name
    volume_binding_mode: Literal["Immediate", "WaitForFirstConsumer"] = "Immediate"
    allowed_topologies: Items[Topology] = ()

    def fact(self, key: str) -> StorageClass:
        return StorageClass(
            key,
            self.provisioner,
            waits_for_consumer=self.volume_binding_mode == "WaitForFirstConsumer",
            allowed_nodes=tuple(topology.fact() for topology in self.allowed_topologies) or None,
        )


class NodeDriver(Schema):
    class Allocatable(Schema):
        count: Count | None = None

    name: Name
    allocatable: Allocatable = Allocatable()


class CsiNodeObject(ApiObject):
    class Spec(Schema):
        drivers: Items[NodeDriver] = ()

    spec: Spec = Spec()

    def fact(self, key: str) -> CsiNode:
        limits = {driver.name: driver.allocatable.count for driver in self.spec.drivers}
        migrated = annotations_of(self.metadata).get("storage.alpha.kubernetes.io/migrated-plugins", "")
        return CsiNode(
            key,
            attach_limits={driver: limit for driver, limit in limits.items() if limit is not None},
            migrated_plugins=tuple(sorted(filter(None, migrated.split(",")))),
            drivers=tuple(sorted(limits)),
        )


class CsiDriverObject(ApiObject):
    class Spec(Schema):
        storage_capacity: bool = False
        prevent_pod_scheduling_if_missing: bool = False

    spec: Spec = Spec()

    def fact(self, key: str) -> CsiDriver:
        return CsiDriver(
            key,
            reports_capacity=self.spec.storage_capacity,
            required_on_node=self.spec.prevent_pod_scheduling_if_missing,
        )


class CapacityObject(ApiObject):
    storage_class_name: Name
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None

    def fact(self, key: str) -> Capacity:
        largest = self.capacity if self.maximum_volume_size is None else self.maximum_volume_size
        return Capacity(
            key,
            self.storage_class_name,
            nodes=optional_selector(self.node_topology),
            largest=None if largest is None else whole_units(largest),
        )


class AttachmentSource(Schema):
    persistent_volume_name: str = ""


class AttachmentObject(ApiObject):
    class Spec(Schema):
        attacher: Name
        node_name: Name
        source: AttachmentSource = AttachmentSource()

    spec: Spec

    def fact(self, key: str) -> Attachment | None:
        volume = self.spec.source.persistent_volume_name
        return Attachment(key, self.spec.attacher, self.spec.node_name, volume) if volume else None
