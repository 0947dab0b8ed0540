"""What the PersistentVolume controller and a provisioner would do for claims before any pod is scheduled."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from operator import attrgetter

from berth.facts.selectors import NodeTerm, matches
from berth.facts.storage import Claim, StorageClass, Volume

NO_PROVISIONER = "kubernetes.io/no-provisioner"


def bound_pair(claim: Claim, volume: Volume) -> tuple[Claim, Volume]:
    return (
        replace(claim, volume=volume.key, bound=True),
        replace(volume, claim=claim.key, claim_uid=claim.uid, available=False),
    )


def provisioned(claim: Claim, required_nodes: tuple[NodeTerm, ...] | None) -> Volume:
    return Volume(
        key=f"pvc-{claim.uid}",
        version="1",
        storage_class=claim.storage_class,
        capacity=claim.request,
        access_modes=claim.access_modes,
        mode=claim.mode,
        attributes_class=claim.attributes_class,
        required_nodes=required_nodes,
    )


class VolumeController:
    """Binds claims, changing the tables that it is given."""

    def __init__(
        self, claims: dict[str, Claim], volumes: dict[str, Volume], classes: Mapping[str, StorageClass]
    ) -> None:
        self._claims, self._volumes, self._classes = claims, volumes, classes
        self._reserved: defaultdict[str, list[Volume]] = defaultdict(list)
        # By class, smallest first.
        self._free: defaultdict[str, list[Volume]] = defaultdict(list)

    def settle(self, keys: Iterable[str]) -> None:
        """Bind those of these claims that need not wait for a pod."""
        claims = [self._claims[key] for key in keys]
        for claim in claims:
            if (volume := self._volumes.get(claim.volume)) and _may_take(claim, volume):
                self._bind(claim, volume)
        for volume in sorted(self._volumes.values(), key=attrgetter("capacity", "key")):
            if volume.claim:
                self._reserved[volume.claim].append(volume)
            elif volume.available:
                self._free[volume.storage_class].append(volume)
        for claim in claims:
            if not claim.volume and (volume := self._volume_for(claim)):
                self._bind(claim, volume)

    def _bind(self, claim: Claim, volume: Volume) -> None:
        self._claims[claim.key], self._volumes[volume.key] = bound_pair(claim, volume)

    def _volume_for(self, claim: Claim) -> Volume | None:
        for volume in self._reserved[claim.key]:
            if _is_reserved_for(claim, volume) and _suits(claim, volume):
                return volume
        storage_class = self._classes.get(claim.storage_class)
        if storage_class and storage_class.waits_for_consumer:
            return None
        free = self._free[claim.storage_class]
        for index in range(bisect_left(free, claim.request, key=attrgetter("capacity")), len(free)):
            if _suits(claim, free[index]) and matches(claim.selector, free[index].labels):
                return free.pop(index)
        if storage_class and storage_class.provisioner != NO_PROVISIONER:
            return provisioned(claim, storage_class.allowed_nodes)
        return None


def _may_take(claim: Claim, named: Volume) -> bool:
    if named.claim:
        return _is_reserved_for(claim, named)
    return claim.bound or (named.storage_class == claim.storage_class and _suits(claim, named))


def _is_reserved_for(claim: Claim, volume: Volume) -> bool:
    return volume.claim == claim.key and volume.claim_uid in ("", claim.uid)


def _suits(claim: Claim, volume: Volume) -> bool:
    return (
        volume.capacity >= claim.request
        and (volume.mode, volume.attributes_class) == (claim.mode, claim.attributes_class)
        and set(claim.access_modes) <= set(volume.access_modes)
        and not volume.terminating
    )
