"""The volume sources that limit where a pod can go: claims, exclusive disks, and disks to be attached."""

from collections.abc import Iterator
from hashlib import sha256

from pydantic import Field

from berth.facts.pods import Attachable, Disk
from berth.manifest.schema import Name, Schema

_LONGEST_IMAGE = 128


class IdentifiedVolume(Schema):
    volume_id: Name = Field(alias="volumeID")


class GceDisk(Schema):
    pd_name: Name
    read_only: bool = False


class AzureDisk(Schema):
    disk_uri: Name = Field(alias="diskURI")


class IscsiTarget(Schema):
    iqn: Name
    read_only: bool = False


class RbdImage(Schema):
    monitors: list[Name]
    image: Name
    pool: str = ""
    read_only: bool = False


class ClaimSource(Schema):
    claim_name: Name


class InTreeSources(Schema):
    """Sources that count against the attach limit of the CSI driver they have migrated to."""

    aws_elastic_block_store: IdentifiedVolume | None = None
    azure_disk: AzureDisk | None = None
    cinder: IdentifiedVolume | None = None
    gce_persistent_disk: GceDisk | None = None
    portworx_volume: IdentifiedVolume | None = None

    def migrated(self, zones: str = "") -> Attachable | None:
        """`zones` is a PersistentVolume's zone label, which is part of a GCE disk's handle."""
        if ebs := self.aws_elastic_block_store:
            return Attachable("ebs.csi.aws.com", ebs.volume_id.rpartition("/")[2], "kubernetes.io/aws-ebs")
        if azure := self.azure_disk:
            return Attachable("disk.csi.azure.com", azure.disk_uri, "kubernetes.io/azure-disk")
        if cinder := self.cinder:
            return Attachable("cinder.csi.openstack.org", cinder.volume_id, "kubernetes.io/cinder")
        if gce := self.gce_persistent_disk:
            handle = f"projects/UNSPECIFIED/{_gce_location(zones)}/disks/{gce.pd_name}"
            return Attachable("pd.csi.storage.gke.io", handle, "kubernetes.io/gce-pd")
        if portworx := self.portworx_volume:
            return Attachable("pxd.portworx.com", portworx.volume_id, "kubernetes.io/portworx-volume")
        return None


def _gce_location(zones: str) -> str:
    first, several, _ = zones.partition("__")
    return f"regions/{first.rpartition('-')[0]}" if several else f"zones/{first or 'UNSPECIFIED'}"


class PodVolume(InTreeSources):
    name: str = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Schema | None = None
    iscsi: IscsiTarget | None = None
    rbd: RbdImage | None = None

    def disks(self) -> Iterator[Disk]:
        if ebs := self.aws_elastic_block_store:
            yield Disk(f"ebs:{ebs.volume_id}")
        if gce := self.gce_persistent_disk:
            yield Disk(f"gce:{gce.pd_name}", gce.read_only)
        if iscsi := self.iscsi:
            yield Disk(f"iscsi:{iscsi.iqn}", iscsi.read_only)
        if rbd := self.rbd:
            image = f"{rbd.pool or 'rbd'}/{rbd.image}"
            # It is repeated for each monitor, so a long one would multiply the pod's size.
            if len(image) > _LONGEST_IMAGE:
                image = sha256(image.encode()).hexdigest()
            # Two mounts are of one image if they have any monitor in common.
            for monitor in rbd.monitors:
                yield Disk(f"rbd:{monitor}/{image}", rbd.read_only)
