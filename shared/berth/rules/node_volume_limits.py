"""Attach no more volumes to a node than its CSI drivers allow, and none whose driver it must have but lacks."""

from collections.abc import Iterator

import numpy as np

from berth.events import Change
from berth.facts.pods import Attachable
from berth.rules.base import At, Check, PerNode, Refusal, Subject


class NodeVolumeLimits(Check):
    rule = "NodeVolumeLimits"
    retry_on = (Change.ROOM_FREED, Change.STORAGE, Change.OWN_CLAIM)

    def __init__(self, subject: Subject, volumes: list[Attachable], missing_claims: list[str]) -> None:
        self._attachments = subject.ledger.occupancy.attachments
        self._drivers = subject.ledger.world.csi_drivers
        self._live = subject.ledger.nodes.live
        self._volumes = volumes
        self._missing_claims = missing_claims

    def refusals(self, at: At) -> Iterator[Refusal]:
        # VolumeBinding, unless it is off, has rejected such a pod already.
        for key in self._missing_claims:
            reason = f'looking up PVC {key}: persistentvolumeclaim "{key.partition("/")[2]}" not found'
            yield Refusal(reason, self._live[at], hopeless=True)
        # A pod can reach one volume both through its in-tree plugin and through the driver.
        fresh: dict[tuple[str, str], PerNode] = {}
        for volume in self._volumes:
            new = self._attachments.counting(volume)
            if (found := self._drivers.get(volume.driver)) and found.required_on_node:
                lacking = new & (self._attachments.installed[volume.driver] == 0)
                yield Refusal(f"{volume.driver} CSI driver is not installed on the node", lacking[at])
            new[self._attachments.slots_using(volume)] = False
            fresh[volume.driver, volume.handle] = new[at] | fresh.get((volume.driver, volume.handle), False)
        added: dict[str, PerNode] = {}
        for (driver, _), is_new in fresh.items():
            added[driver] = added.get(driver, np.int64(0)) + is_new
        for driver, count in added.items():
            over = (count > 0) & (count > self._attachments.room(driver, at))
            yield Refusal("node(s) exceed max volume count", over)

    def unsure_after_evictions(self) -> PerNode:
        """A volume that came free of charge counts once the pods that share it have gone."""
        unsure = self._live & self._refusing_now()
        for volume in self._volumes:
            unsure[self._attachments.slots_using(volume)] = True
        return unsure


def check(subject: Subject) -> Check | None:
    pod, _, ledger = subject
    volumes = list(dict.fromkeys(ledger.occupancy.attachments.volumes_of(pod)))
    missing_claims = [key for key in pod.claim_keys if key not in ledger.world.claims]
    return NodeVolumeLimits(subject, volumes, missing_claims) if volumes or missing_claims else None
