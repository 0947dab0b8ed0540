"""Attach no more volumes to a node than its CSI drivers allow."""

from collections.abc import Iterator

import numpy as np

from berth.events import Change
from berth.facts.pods import Attachable
from berth.rules.base import At, Check, PerNode, Refusal, Subject


class NodeVolumeLimits(Check):
    rule = "NodeVolumeLimits"
    retry_on = (Change.ROOM_FREED, Change.STORAGE, Change.OWN_CLAIM)

    def __init__(self, subject: Subject, volumes: set[Attachable]) -> None:
        self._attachments = subject.ledger.occupancy.attachments
        self._live = subject.ledger.nodes.live
        self._volumes = volumes

    def refusals(self, at: At) -> Iterator[Refusal]:
        added: dict[str, PerNode] = {}
        for volume in self._volumes:
            new = self._live.copy()
            new[self._attachments.slots_using(volume)] = False
            if volume.in_tree_plugin:
                new &= self._attachments.migrated[volume.in_tree_plugin] != 0
            added[volume.driver] = added.get(volume.driver, np.int64(0)) + new[at]
        for driver, count in added.items():
            over = (count > 0) & (count > self._attachments.room(driver, at))
            yield Refusal("node(s) exceed max volume count", over)


def check(subject: Subject) -> Check | None:
    volumes = set(subject.ledger.occupancy.attachments.volumes_of(subject.pod))
    return NodeVolumeLimits(subject, volumes) if volumes else None
