"""Keep a pod in the zones and regions that its volumes are labelled with."""

from collections.abc import Iterator

from berth.cluster.nodes import Mask, NodeTable
from berth.cluster.world import World
from berth.events import Change
from berth.facts.selectors import Requirement
from berth.facts.storage import Volume
from berth.rules.base import At, Check, Refusal, Subject, Unfit

# Each label, and the one that a node may have in its place.
_TOPOLOGY_LABELS = {
    "topology.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region": "topology.kubernetes.io/region",
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}


class VolumeZone(Check):
    rule = "VolumeZone"
    retry_on = (Change.NODE_LABELS, Change.STORAGE, Change.OWN_CLAIM)

    def __init__(self, refused: Mask) -> None:
        self._refused = refused

    def refusals(self, at: At) -> Iterator[Refusal]:
        yield Refusal("node(s) had no available volume zone", self._refused[at], hopeless=True)


def _within(key: str, places: tuple[str, ...], nodes: NodeTable) -> Mask:
    stand_in = (Requirement(key, "DoesNotExist"), Requirement(_TOPOLOGY_LABELS[key], "In", places))
    return nodes.matching((Requirement(key, "In", places),)) | nodes.matching(stand_in)


def _volume_of(namespace: str, name: str, world: World) -> Volume | None:
    """None for a claim that waits for its pod. VolumeBinding, unless it is off, finds most problems first."""
    claim = world.claims.get(f"{namespace}/{name}")
    if claim is None:
        problem = f'persistentvolumeclaim "{name}" not found'
    elif claim.volume:
        if volume := world.volumes.get(claim.volume):
            return volume
        problem = f'persistentvolume "{claim.volume}" not found'
    elif not claim.storage_class:
        problem = "PersistentVolumeClaim had no pv name and storageClass name"
    elif (storage_class := world.storage_classes.get(claim.storage_class)) is None:
        problem = f'storageclass.storage.k8s.io "{claim.storage_class}" not found'
    elif storage_class.waits_for_consumer:
        return None
    else:
        problem = "PersistentVolume had no name"
    raise Unfit(VolumeZone.rule, problem, *VolumeZone.retry_on)


def check(subject: Subject) -> Check | None:
    pod, _, ledger = subject
    inside: list[Mask] = []
    for name in pod.spec.claims:
        if (volume := _volume_of(pod.namespace, name, ledger.world)) is None:
            continue
        for key in _TOPOLOGY_LABELS.keys() & volume.labels.keys():
            places = tuple(place.strip() for place in volume.labels[key].split("__"))
            if all(places):
                inside.append(_within(key, places, ledger.nodes))
    if not inside:
        return None
    anywhere = ledger.nodes.matching(tuple(Requirement(key, "DoesNotExist") for key in _TOPOLOGY_LABELS))
    return VolumeZone(~anywhere & (sum(inside, ledger.nodes.zeros()) < len(inside)))
