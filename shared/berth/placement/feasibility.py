"""Which nodes can take a pod: every filter together, with room kept for nominated pods."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from berth.cluster.nodes import Mask
from berth.events import Change, RuleMask, Screening, VolumeChoice
from berth.facts.pods import Pod
from berth.placement.diagnosis import Diagnosis
from berth.placement.trial import Trial
from berth.rules.advice import UNJUDGED
from berth.rules.base import ALL, At, Check, Refusal, Subject
from berth.rules.registry import CHECKS, STATIC_RULES
from berth.rules.screening import unpack_mask

_STATIC_RETRY = {rule.name: rule.retry_on for rule in STATIC_RULES}
_INLINE_RETRY = (Change.POLICY, Change.NODE_LABELS, Change.NODE_TAINTS, Change.NODE_ALLOCATABLE)


class _Screened(Check):
    """A static rule's answer, as the filter-scorer gave it."""

    def __init__(self, mask: RuleMask, size: int) -> None:
        self.rule, self.retry_on = mask.rule, _STATIC_RETRY.get(mask.rule, _INLINE_RETRY)
        self._reason, self._refused = mask.reason, unpack_mask(mask, size)

    def refusals(self, at: At) -> Iterator[Refusal]:
        yield Refusal(self._reason, self._refused[at], hopeless=True)


def _pass(checks: Iterable[Check], slot: int) -> bool:
    for check in checks:
        for refusal in check.refusals(slot):
            if refusal.nodes:
                return False
    return True


def _narrow(mask: Mask, checks: Iterable[Check]) -> Mask:
    for check in checks:
        for refusal in check.refusals(ALL):
            mask = mask & ~refusal.nodes
    return mask


class Feasibility:
    """Raises Unfit if a rule rejects the pod before looking at any node."""

    def __init__(self, subject: Subject, screening: Screening) -> None:
        self._subject = subject
        self._nodes = subject.ledger.nodes
        screened = [_Screened(mask, self._nodes.size) for mask in screening.masks]
        self.checks: list[Check] = [check for check in screened if check.rule != UNJUDGED]
        for rule, prepare in CHECKS.items():
            if rule in subject.profile.filters and (check := prepare(subject)):
                self.checks.append(check)
        # Last, so that it is charged only with nodes that might otherwise have taken the pod.
        self.checks += [check for check in screened if check.rule == UNJUDGED]
        self._local = [check for check in self.checks if not check.far_reaching]
        self._far = [check for check in self.checks if check.far_reaching]
        self._passing_local: Mask | None = None

    def mask(self) -> Mask:
        if self._passing_local is None:
            self._passing_local = _narrow(self._nodes.live.copy(), self._local)
        feasible = _narrow(self._passing_local, self._far)
        if self._subject.ledger.nominees:
            for slot in self._contested(feasible):
                if not self.passes(slot):
                    feasible = feasible & (np.arange(len(feasible)) != slot)
        return feasible

    def passes(self, slot: int) -> bool:
        """A node must pass both without its nominees and with them."""
        if not _pass(self.checks, slot):
            return False
        if not self._rivals(slot):
            return True
        with self._rivals_seated(slot):
            return _pass(self.checks, slot)

    def update(self, slot: int) -> bool:
        """Take note of a pod placed on this node. Returns whether `mask` may have changed."""
        if self._passing_local is None:
            return True
        self._passing_local[slot] = fits = _pass(self._local, slot)
        return not fits or bool(self._far) or bool(self._rivals(slot))

    def volumes_for(self, slot: int) -> tuple[VolumeChoice, ...]:
        return tuple(choice for check in self.checks for choice in check.volumes_for(slot))

    def diagnose(self) -> tuple[Diagnosis, Mask]:
        """Why no node is feasible, and the nodes where evicting pods might help."""
        diagnosis, uncontested = Diagnosis(), self._nodes.live.copy()
        contested = self._contested(uncontested)
        uncontested[contested] = False
        _, hopeless = diagnosis.examine(self.checks, uncontested)
        for slot in contested:
            hopeless[slot] = self.explain(slot, diagnosis)
        return diagnosis, self._nodes.live & ~hopeless

    def explain(self, slot: int, diagnosis: Diagnosis) -> bool:
        """Add one refused node to the diagnosis. Returns whether it is beyond help."""
        if self._rivals(slot):
            diagnosis.retry_on.add(Change.ROOM_FREED)
        with self._rivals_seated(slot):
            passing, hopeless = diagnosis.examine(self.checks, np.True_, slot)
        if passing:
            _, hopeless = diagnosis.examine(self.checks, np.True_, slot)
        return bool(hopeless)

    def _contested(self, among: Mask) -> list[int]:
        slots = (self._nodes.slot_of.get(node) for node in self._subject.ledger.nominees)
        return [slot for slot in slots if slot is not None and among[slot] and self._rivals(slot)]

    def _rivals(self, slot: int) -> list[Pod]:
        """Pods nominated to the node that the subject must leave room for."""
        pod, _, ledger = self._subject
        if not ledger.nominees:
            return []
        nominees = (ledger.world.pods[key] for key in ledger.nominees[self._nodes.names[slot]])
        # Only a pod that came with a nomination can meet itself here: any other stands for a whole shape.
        itself = pod.key if pod.nominated else None
        return [
            other for other in nominees if other.spec.priority >= pod.spec.priority and other.key != itself
        ]

    @contextmanager
    def _rivals_seated(self, slot: int) -> Iterator[None]:
        with Trial(self._subject.ledger) as trial:
            for rival in self._rivals(slot):
                trial.place(rival, self._nodes.names[slot])
            yield
