"""Volumes, claims and what decides where they can be made and attached."""

from dataclasses import dataclass, field

from berth.facts.pods import Attachable
from berth.facts.selectors import Labels, NodeTerm, Selector


@dataclass(frozen=True, slots=True)
class Volume:
    """A PersistentVolume."""

    key: str
    version: str
    storage_class: str = ""
    capacity: int = 0
    access_modes: tuple[str, ...] = ()
    mode: str = "Filesystem"
    attributes_class: str = ""
    labels: Labels = field(default_factory=dict)
    required_nodes: tuple[NodeTerm, ...] | None = None
    # From `claimRef`: the claim's key, and its uid if given.
    claim: str = ""
    claim_uid: str = ""
    available: bool = False
    terminating: bool = False
    attachable: Attachable | None = None


@dataclass(frozen=True, slots=True)
class Claim:
    """A PersistentVolumeClaim."""

    key: str
    uid: str
    version: str
    storage_class: str = ""
    request: int = 0
    access_modes: tuple[str, ...] = ()
    mode: str = "Filesystem"
    attributes_class: str = ""
    selector: Selector = ()
    volume: str = ""
    # Has a volume and the `bind-completed` annotation.
    bound: bool = False
    selected_node: str = ""
    lost: bool = False
    terminating: bool = False
    controller_uid: str = ""


@dataclass(frozen=True, slots=True)
class StorageClass:
    key: str
    provisioner: str
    waits_for_consumer: bool = False
    allowed_nodes: tuple[NodeTerm, ...] | None = None


@dataclass(frozen=True, slots=True)
class CsiNode:
    key: str
    attach_limits: dict[str, int] = field(default_factory=dict)
    migrated_plugins: tuple[str, ...] = ()
    drivers: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class CsiDriver:
    key: str
    reports_capacity: bool = False
    # Pods that use the driver may go only to nodes that have it.
    required_on_node: bool = False


@dataclass(frozen=True, slots=True)
class Capacity:
    """A CSIStorageCapacity: the largest volume of a class that can be made for some nodes."""

    key: str
    storage_class: str
    nodes: Selector | None
    largest: int | None


@dataclass(frozen=True, slots=True)
class Attachment:
    """A VolumeAttachment of a PersistentVolume."""

    key: str
    driver: str
    node: str
    volume: str
