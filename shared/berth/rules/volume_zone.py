"""Keep a pod in the zones and regions that its volumes are labelled with."""

from collections.abc import Iterator

from berth.cluster.nodes import Mask, NodeTable
from berth.events import Change
from berth.facts.selectors import Requirement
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


def check(subject: Subject) -> Check | None:
    pod, _, ledger = subject
    inside: list[Mask] = []
    for name in pod.spec.claims:
        claim = ledger.world.claims.get(f"{pod.namespace}/{name}")
        if claim is None or not claim.volume:
            continue
        volume = ledger.world.volumes.get(claim.volume)
        if volume is None:
            raise Unfit(VolumeZone.rule, f'persistentvolume "{claim.volume}" not found', *VolumeZone.retry_on)
        for key in _TOPOLOGY_LABELS.keys() & volume.labels.keys():
            places = tuple(place.strip() for place in volume.labels[key].split("__"))
            if all(places):
                inside.append(_within(key, places, ledger.nodes))
    if not inside:
        return None
    anywhere = ledger.nodes.matching(tuple(Requirement(key, "DoesNotExist") for key in _TOPOLOGY_LABELS))
    return VolumeZone(~anywhere & (sum(inside, ledger.nodes.zeros()) < len(inside)))
