"""Keep apart pods that cannot share a disk, and give a ReadWriteOncePod claim to one pod only."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from berth.events import Change
from berth.placement.census import Mounts
from berth.rules.base import TERM_EFFORT, At, Check, Refusal, Subject, Unfit

_CLAIM_IN_USE = (
    "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode "
    "already in-use by another pod"
)


class VolumeRestrictions(Check):
    rule = "VolumeRestrictions"
    retry_on = (Change.ROOM_FREED, Change.OWN_CLAIM, Change.NODE_REMOVED)

    def __init__(self, subject: Subject, exclusive_claims: list[str]) -> None:
        census = subject.ledger.occupancy.census
        self._live = subject.ledger.nodes.live
        self.counted = [
            replace(disk, shareable=shareable)
            for disk in subject.pod.spec.disks
            for shareable in ([False] if disk.shareable else [False, True])
        ]
        self._clashing = [census.tally(disk) for disk in self.counted]
        subject.ledger.effort += TERM_EFFORT * (len(self.counted) + len(exclusive_claims))
        self._users = [census.tally(Mounts(key)) for key in exclusive_claims]
        self.far_reaching = bool(exclusive_claims)

    def refusals(self, at: At) -> Iterator[Refusal]:
        if self._clashing:
            yield Refusal(
                "node(s) had no available disk", sum(tally.per_node[at] for tally in self._clashing) > 0
            )
        if any(np.any(tally.per_node) for tally in self._users):
            yield Refusal(_CLAIM_IN_USE, self._live[at])


def check(subject: Subject) -> Check | None:
    pod, exclusive = subject.pod, []
    for name in pod.spec.claims:
        claim = subject.ledger.world.claims.get(f"{pod.namespace}/{name}")
        if claim is None:
            raise Unfit(
                VolumeRestrictions.rule, f'persistentvolumeclaim "{name}" not found', Change.OWN_CLAIM
            )
        if "ReadWriteOncePod" in claim.access_modes:
            exclusive.append(claim.key)
    # As upstream, a nominated pod's use of a claim is heeded only if there is some other reason to check.
    in_use = any(subject.ledger.occupancy.census.tally(Mounts(key)).per_node.any() for key in exclusive)
    return VolumeRestrictions(subject, exclusive) if in_use or pod.spec.disks else None
