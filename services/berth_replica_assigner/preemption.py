"""Find the node where making room for a pod does the least harm."""

from collections import Counter

import numpy as np

from berth import metrics
from berth.cluster.nodes import Mask
from berth.events import Preemption
from berth.placement.attempt import Attempt
from berth.placement.diagnosis import Diagnosis
from berth_replica_assigner.victims import Eviction, budgets_of, choose_victims


class VictimSearch:
    """Serves a whole shape: a nomination changes the answer for its own node only, so the others are kept."""

    def __init__(self, attempt: Attempt, helpful: Mask) -> None:
        self._attempt, self._helpful = attempt, helpful
        pod, profile, self._ledger = attempt.subject
        self._has_lower = helpful & (self._ledger.occupancy.usage.pods_below(pod.spec.priority) > 0)
        share = int(np.count_nonzero(helpful)) * profile.min_candidate_nodes_percentage // 100
        self._enough = max(share, profile.min_candidate_nodes_absolute, 1)
        self._restart()

    def best(self) -> Eviction | None:
        """With None, `failures` says why no node would do."""
        metrics.PREEMPTION_ATTEMPTS.inc()
        while self._unexamined and not self._is_settled():
            slot = self._unexamined.pop()
            if eviction := choose_victims(self._attempt, slot, self._spent, self.failures):
                self._found[slot] = eviction
                self._harmless += not eviction.broken_budgets
        return min(self._found.values(), default=None)

    def carried_out(self, eviction: Eviction) -> None:
        metrics.PREEMPTION_VICTIMS.observe(len(eviction.victims))
        del self._found[eviction.slot]
        self._harmless -= not eviction.broken_budgets
        self._unexamined.append(eviction.slot)
        if any(budgets_of(victim, self._ledger) for victim in eviction.victims):
            self._restart()

    def _is_settled(self) -> bool:
        """Like upstream, stop at a sample. A node that is being cleared already may cost nothing, so see those."""
        next_node = self._ledger.nodes.names[self._unexamined[-1]]
        return (
            len(self._found) >= self._enough and self._harmless > 0 and not self._ledger.nominees[next_node]
        )

    def _restart(self) -> None:
        nodes = self._ledger.nodes
        self.failures = Diagnosis()
        self.failures.note("Preemption is not helpful for scheduling", nodes.live & ~self._helpful)
        self.failures.note("No preemption victims found for incoming pod", self._helpful & ~self._has_lower)
        self._found: dict[int, Eviction] = {}
        self._harmless = 0
        self._unexamined: list[int] = []
        if self._has_lower.any():
            slots = np.flatnonzero(self._worth_examining())
            by_hash = slots[np.argsort(nodes.name_hashes[slots], kind="stable")].tolist()
            self._unexamined = sorted(
                by_hash, key=lambda slot: bool(self._ledger.nominees[nodes.names[slot]])
            )
            self._spent = self._unreported_disruptions()

    def _worth_examining(self) -> Mask:
        """Rule out, all at once, the nodes that would refuse the pod even with every possible victim gone."""
        ledger, checks = self._ledger, self._attempt.feasibility.checks
        priority, slot_of = self._attempt.subject.pod.spec.priority, ledger.nodes.slot_of
        unsure = [check.unsure_after_evictions() for check in checks]
        counted = [
            subject
            for check, nodes in zip(checks, unsure, strict=True)
            if nodes is None
            for subject in check.counted
        ]
        # The first refusal gives the reason, so a node with a nominee or an unsure check is looked at by itself.
        sure, worth = self._has_lower.copy(), self._has_lower.copy()
        sure[[slot_of[node] for node in ledger.nominees if node in slot_of]] = False
        with (
            ledger.occupancy.usage.without_pods_below(priority),
            ledger.occupancy.census.without_pods_below(priority, counted) as effort,
        ):
            ledger.effort += effort
            for check, nodes in zip(checks, unsure, strict=True):
                if nodes is None:
                    passing, _ = self.failures.examine([check], sure)
                    worth &= passing | ~sure
                    sure = passing
                else:
                    sure = sure & ~nodes
        return worth

    def _unreported_disruptions(self) -> Counter[str]:
        ledger = self._ledger
        if not ledger.world.budgets:
            return Counter()
        decisions = (hold.decision for hold in ledger.holds.values())
        keys = {
            victim.key for found in decisions if isinstance(found, Preemption) for victim in found.victims
        }
        victims = (ledger.world.pods[key] for key in keys if key in ledger.world.pods)
        return Counter(budget for victim in victims for budget in budgets_of(victim, ledger))
