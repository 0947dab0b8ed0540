"""Send a pod where its bound volumes can be reached, and where its other claims can be given a volume."""

from collections.abc import Iterator

import numpy as np

from berth.cluster.nodes import Mask, NodeTable, Numbers, Slots
from berth.events import Change, VolumeChoice
from berth.facts.selectors import NodeTerm, matches
from berth.facts.storage import Claim, Volume
from berth.placement.ledger import Ledger
from berth.rules.base import At, Check, Refusal, Subject, Unfit
from berth.rules.csi_migration import migrated

_UNMATCHED = -1
_VOLUME_EFFORT = 5


def reach(volume: Volume, nodes: NodeTable) -> Slots:
    """The nodes that can use the volume. Upstream reads their labels only, so any field matches."""

    def compute() -> Slots:
        terms = volume.required_nodes
        if terms is None or any(term.names and not term.labels for term in terms):
            return np.flatnonzero(nodes.live)
        return np.flatnonzero(nodes.matching_any(tuple(NodeTerm(term.labels) for term in terms)))

    return nodes.memo(("reach", volume.required_nodes), compute)


def reach_once_bound(volume: Volume, ledger: Ledger) -> Mask:
    """Like `reach`, but on each node as its CSI migration has it. Upstream heeds that for bound volumes only."""
    inside = np.zeros(ledger.nodes.size, np.bool_)
    inside[reach(volume, ledger.nodes)] = True
    if volume.attachable and (plugin := volume.attachable.in_tree_plugin):
        has_migrated = ledger.occupancy.attachments.migrated[plugin] != 0
        slots = reach(migrated(volume, plugin), ledger.nodes)
        inside &= ~has_migrated
        inside[slots] |= has_migrated[slots]
    return inside


def _could_hold(volume: Volume, claim: Claim) -> bool:
    return (
        volume.capacity >= claim.request
        and (volume.storage_class, volume.mode) == (claim.storage_class, claim.mode)
        and volume.attributes_class == claim.attributes_class
        and not volume.terminating
    )


def _suits(volume: Volume, claim: Claim) -> bool:
    return matches(claim.selector, volume.labels) and set(claim.access_modes) <= set(volume.access_modes)


class VolumeBinding(Check):
    """Its answer is worked out once, so an attempt that has it places a single pod."""

    rule = "VolumeBinding"
    retry_on = (Change.NODE_LABELS, Change.STORAGE, Change.OWN_CLAIM)
    reports_all = True

    def __init__(self, subject: Subject, bound: list[Claim], unbound: list[Claim]) -> None:
        self._ledger = subject.ledger
        self._nodes = nodes = subject.ledger.nodes
        self._unreachable, self._lost, self._unmatched, self._full = np.zeros((4, nodes.size), np.bool_)
        self._offered: dict[str, int] = {}
        # For each claim, the place in `_offered` of the volume that it would get on each node.
        self._matches: list[tuple[Claim, Numbers]] = []
        self._check_bound(bound)
        self._check_unbound(unbound)

    def refusals(self, at: At) -> Iterator[Refusal]:
        for reason, refused in (
            ("node(s) didn't match PersistentVolume's node affinity", self._unreachable),
            ("node(s) didn't find available persistent volumes to bind", self._unmatched),
            ("node(s) did not have enough free storage", self._full),
            ("node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)", self._lost),
        ):
            yield Refusal(reason, refused[at], hopeless=True)

    def volumes_for(self, slot: int) -> tuple[VolumeChoice, ...]:
        offered, choices = list(self._offered), []
        for claim, matched in self._matches:
            volume = (
                None if matched[slot] == _UNMATCHED else self._ledger.world.volumes[offered[matched[slot]]]
            )
            named = (volume.key, volume.version) if volume else ()
            choices.append(VolumeChoice(claim.key, claim.uid, claim.version, *named))
        return tuple(choices)

    def _check_bound(self, claims: list[Claim]) -> None:
        for claim in claims:
            volume = self._ledger.world.volumes.get(claim.volume)
            if volume is None:
                self._lost |= ~self._unreachable
                return
            self._unreachable |= ~reach_once_bound(volume, self._ledger)

    def _check_unbound(self, claims: list[Claim]) -> None:
        for claim in claims:
            if claim.selected_node:
                self._matches.append((claim, np.full(self._nodes.size, _UNMATCHED)))
                self._unmatched |= np.arange(self._nodes.size) != self._nodes.slot_of.get(claim.selected_node)
        for claim in sorted(claims, key=lambda claim: claim.request):
            if not claim.selected_node:
                self._matches.append((claim, self._match(claim)))
        for claim, matched in self._matches:
            # On each node, the first claim that cannot be provisioned gives the reason.
            needed = (matched == _UNMATCHED) & ~self._unmatched & ~self._full
            self._unmatched |= needed & ~self._provisionable(claim)
            self._full |= needed & ~self._unmatched & ~self._has_capacity(claim)

    def _match(self, claim: Claim) -> Numbers:
        """The smallest volume for the claim on each node, leaving out those that earlier claims took there."""
        storage = self._ledger.storage
        volumes = [volume for volume in storage.promised_to(claim) if _could_hold(volume, claim)]
        if not volumes:
            pool = storage.available(claim.storage_class)
            self._ledger.effort += _VOLUME_EFFORT * len(pool)
            volumes = [volume for volume in pool if _could_hold(volume, claim) and _suits(volume, claim)]
        matched = np.full(self._nodes.size, _UNMATCHED)
        exhausted: set[int] = set()
        # Holding on to the arrays keeps their ids unique.
        ranked = sorted(volumes, key=lambda volume: (volume.capacity, volume.key))
        for volume, slots in [(volume, reach(volume, self._nodes)) for volume in ranked]:
            if id(slots) in exhausted:
                continue
            if volume.key not in self._offered:
                exhausted.add(id(slots))
            number = self._offered.setdefault(volume.key, len(self._offered))
            wanting = matched[slots] == _UNMATCHED
            for _, earlier in self._matches:
                wanting &= earlier[slots] != number
            matched[slots[wanting]] = number
        return matched

    def _provisionable(self, claim: Claim) -> Mask:
        storage_class = self._ledger.world.storage_classes[claim.storage_class]
        if storage_class.provisioner in ("", "kubernetes.io/no-provisioner"):
            return self._nodes.matching_any(())
        return self._nodes.matching_any(storage_class.allowed_nodes)

    def _has_capacity(self, claim: Claim) -> Mask:
        world = self._ledger.world
        driver = world.csi_drivers.get(world.storage_classes[claim.storage_class].provisioner)
        if not (driver and driver.reports_capacity and claim.request):
            return self._nodes.live
        served = np.zeros(self._nodes.size, np.bool_)
        for capacity in self._ledger.storage.capacities(claim.storage_class):
            self._ledger.effort += _VOLUME_EFFORT
            if capacity.nodes is not None and (capacity.largest or 0) >= claim.request:
                served |= self._nodes.matching(capacity.nodes)
        return served


def _usable_claim(subject: Subject, key: str, ephemeral: bool) -> Claim:
    pod, name = subject.pod, key.partition("/")[2]
    claim = subject.ledger.storage.claim(key)
    if claim is None and ephemeral:
        problem = f'waiting for ephemeral volume controller to create the persistentvolumeclaim "{name}"'
    elif claim is None:
        problem = f'persistentvolumeclaim "{name}" not found'
    elif claim.lost:
        problem = f'persistentvolumeclaim "{name}" bound to non-existent persistentvolume "{claim.volume}"'
    elif claim.terminating:
        problem = f'persistentvolumeclaim "{name}" is being deleted'
    elif ephemeral and claim.controller_uid != pod.uid:
        problem = f"PVC {key} was not created for pod {pod.key} (pod is not owner)"
    else:
        return claim
    raise Unfit(VolumeBinding.rule, problem, Change.OWN_CLAIM)


def check(subject: Subject) -> Check | None:
    pod, classes = subject.pod, subject.ledger.world.storage_classes
    claims = {
        key: _usable_claim(subject, key, ephemeral=position >= len(pod.spec.claims))
        for position, key in enumerate(pod.claim_keys)
    }.values()
    if not claims:
        return None
    unbound = [claim for claim in claims if not claim.bound]
    for claim in unbound:
        storage_class = classes.get(claim.storage_class)
        if claim.volume or not (storage_class and storage_class.waits_for_consumer):
            message = "pod has unbound immediate PersistentVolumeClaims"
            raise Unfit(VolumeBinding.rule, message, Change.OWN_CLAIM, Change.STORAGE)
    return VolumeBinding(subject, [claim for claim in claims if claim.bound], unbound)
