"""How many volumes each CSI driver has attached to each node, and how many it may."""

from collections.abc import Iterable, Iterator

import numpy as np

from berth.cluster.multimap import Multimap
from berth.cluster.nodes import MAX_AMOUNT, Mask, NodeTable, Numbers, resized
from berth.cluster.world import Difference, World
from berth.facts.pods import Attachable, Pod
from berth.placement.usage import Columns

_PORTWORX = "kubernetes.io/portworx-volume"
# The CSI driver that each in-tree provisioner has been migrated to.
_MIGRATED_DRIVERS = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    _PORTWORX: "pxd.portworx.com",
}


class Attachments:
    """A pod reaches a volume through a claim that may change, so nodes are marked stale and recounted on use."""

    def __init__(self, world: World, nodes: NodeTable) -> None:
        self._world = world
        self._nodes = nodes
        self._users: dict[str, dict[str, Pod]] = {}
        self._attachments: Multimap[str, str] = Multimap()
        # The claims and volumes that a node's count rests on, as (kind, key).
        self._dependencies = _Links()
        # The volumes that a node's pods use, as (driver, handle).
        self._used = _Links()
        # By driver: whether the node has a limit, and how many more volumes that leaves room for.
        self._limited, self._room = Columns(nodes), Columns(nodes)
        # By in-tree plugin: whether the node has migrated it.
        self.migrated = Columns(nodes)
        # By driver: whether the node has it.
        self.installed = Columns(nodes)
        self._has_csi_node: Mask = np.zeros(nodes.size, np.bool_)
        self._stale: set[str] = set()

    def count(self, pod: Pod, node: str, sign: int) -> None:
        if not (pod.spec.claims or pod.spec.ephemeral_volumes or pod.spec.inline_attachables):
            return
        if sign > 0:
            self._users.setdefault(node, {})[pod.key] = pod
        else:
            del self._users[node][pod.key]
            if not self._users[node]:
                del self._users[node]
        self._stale.add(node)

    def apply(self, difference: Difference) -> None:
        kind, old, new = difference
        key = (new or old).key
        if kind in ("claims", "volumes"):
            self._stale.update(self._dependencies.nodes_of[kind, key])
        elif kind == "csi_nodes":
            self._stale.add(key)
        elif kind == "storage_classes":
            self._stale.update(self._users)
        elif kind == "attachments":
            if old:
                self._attachments.discard(old.node, key)
            if new:
                self._attachments.add(new.node, key)
            self._stale.update(attachment.node for attachment in (old, new) if attachment)

    def nodes_changed(self, nodes: Iterable[str]) -> None:
        for columns in (self._limited, self._room, self.migrated, self.installed):
            columns.fit_to_nodes()
        self._has_csi_node = resized(self._has_csi_node, self._nodes.size)
        self._stale.update(nodes)

    def recount(self) -> None:
        while self._stale:
            self._recount(self._stale.pop())

    def room(self, driver: str, at: int | slice) -> Numbers:
        """How many more volumes the driver may attach."""
        self.recount()
        return np.where(self._limited[driver][at], self._room[driver][at], MAX_AMOUNT)

    def counting(self, volume: Attachable) -> Mask:
        """The nodes where the volume is its driver's. Only Portworx needs the CSINode to say it has migrated."""
        if volume.in_tree_plugin == _PORTWORX:
            return self._nodes.live & self.migrated[_PORTWORX].astype(np.bool_)
        return self._nodes.live & (self._has_csi_node if volume.in_tree_plugin else True)

    def slots_using(self, volume: Attachable) -> list[int]:
        self.recount()
        nodes = self._used.nodes_of[volume.driver, volume.handle]
        return [self._nodes.slot_of[node] for node in nodes if node in self._nodes.slot_of]

    def volumes_of(self, pod: Pod) -> Iterator[Attachable]:
        yield from pod.spec.inline_attachables
        world = self._world
        for key in pod.claim_keys:
            if (claim := world.claims.get(key)) is None:
                continue
            if volume := world.volumes.get(claim.volume):
                if volume.attachable:
                    yield volume.attachable
            elif storage_class := world.storage_classes.get(claim.storage_class):
                # A volume yet to be made counts as one of the class's provisioner.
                driver = _MIGRATED_DRIVERS.get(storage_class.provisioner)
                plugin = storage_class.provisioner if driver else ""
                yield Attachable(driver or storage_class.provisioner, f"unbound claim {key}", plugin)

    def _recount(self, node: str) -> None:
        world, pods = self._world, self._users.get(node, {}).values()
        csi_node = world.csi_nodes.get(node)
        migrated = csi_node.migrated_plugins if csi_node else ()
        used = {
            (volume.driver, volume.handle)
            for pod in pods
            for volume in self.volumes_of(pod)
            if volume.in_tree_plugin != _PORTWORX or _PORTWORX in migrated
        }
        claims = [key for pod in pods for key in pod.claim_keys]
        attachments = [world.attachments[key] for key in self._attachments[node]]
        volumes = [world.claims[key].volume for key in claims if key in world.claims]
        volumes += [attachment.volume for attachment in attachments]
        needs = {("claims", key) for key in claims} | {("volumes", key) for key in volumes}
        self._dependencies.replace(node, needs)
        self._used.replace(node, used)

        if (slot := self._nodes.slot_of.get(node)) is None:
            return
        attached = used | {
            (attachment.driver, volume.attachable.handle)
            for attachment in attachments
            if (volume := world.volumes.get(attachment.volume))
            and volume.attachable
            and not volume.attachable.in_tree_plugin
        }
        self._has_csi_node[slot] = csi_node is not None
        limits = csi_node.attach_limits if csi_node else {}
        for name in {*self._limited, *limits}:
            self._limited[name][slot] = name in limits
            self._room[name][slot] = limits.get(name, 0) - sum(driver == name for driver, _ in attached)
        for columns, names in (
            (self.migrated, migrated),
            (self.installed, csi_node.drivers if csi_node else ()),
        ):
            for name in {*columns, *names}:
                columns[name][slot] = name in names


class _Links:
    """The things that each node relates to, and the nodes that each thing relates to."""

    def __init__(self) -> None:
        self.nodes_of: Multimap[tuple[str, str], str] = Multimap()
        self._things_of: dict[str, set[tuple[str, str]]] = {}

    def replace(self, node: str, things: set[tuple[str, str]]) -> None:
        for thing in self._things_of.pop(node, set()) ^ things:
            self.nodes_of.mark(thing, node, thing in things)
        if things:
            self._things_of[node] = things
