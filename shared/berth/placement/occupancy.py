"""Which pods are on which node, with the counts that follow from it."""

from typing import NamedTuple

from berth.cluster.nodes import NodeTable
from berth.cluster.world import World
from berth.facts.cluster import Node
from berth.facts.pods import Pod
from berth.placement.attachments import Attachments
from berth.placement.census import Census, Cohort
from berth.placement.usage import Usage


class Resident(NamedTuple):
    pod: Pod
    cohort: Cohort


class Occupancy:
    """Pods are kept by their node's name, whether or not that Node exists, and counted while it does."""

    def __init__(self, world: World) -> None:
        self.nodes = NodeTable()
        self.usage = Usage(self.nodes)
        self.census = Census(world, self.nodes)
        self.attachments = Attachments(world, self.nodes)
        self._residents: dict[str, dict[str, Resident]] = {}

    def pods_on(self, node: str) -> list[Pod]:
        return [resident.pod for resident in self._residents.get(node, {}).values()]

    def add(self, pod: Pod, node: str) -> None:
        resident = Resident(pod, self.census.cohort_of(pod))
        self._residents.setdefault(node, {})[pod.key] = resident
        self.census.join(resident.cohort, node)
        self.attachments.count(pod, node, +1)
        self._count(resident, node, +1)

    def remove(self, pod: Pod, node: str) -> None:
        residents = self._residents[node]
        resident = residents.pop(pod.key)
        if not residents:
            del self._residents[node]
        self._count(resident, node, -1)
        self.attachments.count(pod, node, -1)
        self.census.leave(resident.cohort, node)

    def refresh(self, pod: Pod, node: str) -> bool:
        """Swap in a newer fact about a resident, if it counts just as the old one did."""
        old, cohort = self._residents[node][pod.key]
        alike = old.spec is pod.spec and old.labels == pod.labels and old.terminating == pod.terminating
        if alike:
            self._residents[node][pod.key] = Resident(pod, cohort)
        return alike

    def update_nodes(self, gone: list[Node], current: list[Node]) -> None:
        self.census.forget_domains()
        for node in gone:
            self._count_all(node.key, -1)
        size = self.nodes.size
        self.nodes.update(gone, current)
        if self.nodes.size != size:
            self.usage.fit_to_nodes()
            self.census.trim(keep=0)
        for node in current:
            self._count_all(node.key, +1)
        self.attachments.nodes_changed(node.key for node in current)

    def _count_all(self, node: str, sign: int) -> None:
        for resident in self._residents.get(node, {}).values():
            self._count(resident, node, sign)

    def _count(self, resident: Resident, node: str, sign: int) -> None:
        if (slot := self.nodes.slot_of.get(node)) is not None:
            self.usage.count(resident.pod.spec, slot, sign)
            for tally in resident.cohort.tallies:
                tally.add(slot, sign)
