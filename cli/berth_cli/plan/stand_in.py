"""The binder and the API server of a dry run: decisions take effect at once, in memory."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import count
from operator import attrgetter
from typing import Any

from berth.events import KINDS, Decisions, Kind, Placement, Preemption, Rejection, VolumeChoice
from berth.facts.cluster import Budget, Node
from berth.facts.pods import Pod
from berth.facts.selectors import NodeTerm, matches, selector_of
from berth.facts.storage import Claim, Volume
from berth_cli.plan.volumes import bound_pair, provisioned

ZONE = "topology.kubernetes.io/zone"
HOSTNAME = "kubernetes.io/hostname"
GATED = "Scheduling is blocked due to non-empty scheduling gates"


@dataclass(frozen=True, slots=True)
class PodOnNode:
    namespace: str
    name: str
    node: str


@dataclass(frozen=True, slots=True)
class PendingPod:
    namespace: str
    name: str
    reason: str
    message: str


class StandIn:
    """Like the API server, it ignores a decision about a version of a pod that has been superseded."""

    def __init__(self, facts: Mapping[Kind, Iterable[Any]]) -> None:
        # The queue takes pods in the order they arrive.
        facts = {**facts, "pods": sorted(facts.get("pods", ()), key=attrgetter("created"))}
        self._facts = {kind: {fact.key: fact for fact in facts.get(kind, ())} for kind in KINDS}
        self._versions = (f"plan-{number}" for number in count(1))
        self.nodes: dict[str, Node] = self._facts["nodes"]
        self.pods: dict[str, Pod] = self._facts["pods"]
        unbound = [pod for pod in self.pods.values() if not (pod.node or pod.terminating)]
        self.asked = len(unbound)
        self.placements: list[PodOnNode] = []
        self.evictions: list[PodOnNode] = []
        self.pending = {
            pod.key: PendingPod(pod.namespace, pod.name, "SchedulingGated", GATED)
            for pod in unbound
            if pod.spec.gated
        }

    @property
    def answered(self) -> int:
        return len(self.placements) + len(self.pending)

    def watch(self, observe: Callable[[Kind, str, Any], None]) -> None:
        """Report every fact now, and each change from here on."""
        self._observe = observe
        for kind, facts in self._facts.items():
            for key, fact in facts.items():
                observe(kind, key, fact)

    def carry_out(self, decisions: Decisions) -> None:
        for withdrawal in decisions.withdrawals:
            if pod := self._current(withdrawal.pod.key, withdrawal.pod.version):
                self._nominate(pod, "")
        for placement in decisions.placements:
            self._place(placement)
        for preemption in decisions.preemptions:
            self._preempt(preemption)
        for rejection in decisions.rejections:
            self._reject(rejection)

    def _current(self, key: str, version: str) -> Pod | None:
        pod = self.pods.get(key)
        return pod if pod and not pod.node and pod.version == version else None

    def _put(self, kind: Kind, fact: Pod | Claim | Volume | Budget) -> None:
        self._facts[kind][fact.key] = fact
        self._observe(kind, fact.key, fact)

    def _place(self, placement: Placement) -> None:
        if not (pod := self._current(placement.pod.key, placement.pod.version)):
            return
        for choice in placement.volumes:
            self._bind_claim(choice, self.nodes[placement.node])
        if not placement.volumes:
            self._put(
                "pods", Pod(pod.key, pod.uid, pod.spec, pod.labels, placement.node, controller=pod.controller)
            )
            self.pending.pop(pod.key, None)
            self.placements.append(PodOnNode(pod.namespace, pod.name, placement.node))

    def _bind_claim(self, choice: VolumeChoice, node: Node) -> None:
        claim = self._facts["claims"][choice.claim]
        if claim.bound:
            return
        volume = self._facts["volumes"][choice.volume] if choice.volume else provisioned(claim, _around(node))
        claim, volume = bound_pair(claim, volume)
        self._put("volumes", replace(volume, version=next(self._versions)))
        self._put("claims", replace(claim, version=next(self._versions)))

    def _preempt(self, preemption: Preemption) -> None:
        if not (pod := self._current(preemption.pod.key, preemption.pod.version)):
            return
        for named in preemption.victims:
            if victim := self.pods.pop(named.key, None):
                self._observe("pods", victim.key, None)
                self.evictions.append(PodOnNode(victim.namespace, victim.name, victim.node))
                self._spend_budgets(victim)
        self._nominate(pod, preemption.node)

    def _spend_budgets(self, victim: Pod) -> None:
        for budget in list(self._facts["budgets"].values()):
            if (
                budget.disruptions_allowed
                and budget.key.startswith(f"{victim.namespace}/")
                and matches(budget.selector, victim.labels)
            ):
                self._put("budgets", replace(budget, disruptions_allowed=budget.disruptions_allowed - 1))

    def _reject(self, rejection: Rejection) -> None:
        for key, version in rejection.pods.items():
            if pod := self._current(key, version):
                self.pending[key] = PendingPod(pod.namespace, pod.name, rejection.reason, rejection.message)
                if rejection.unnominate and pod.nominated:
                    self._nominate(pod, "")

    def _nominate(self, pod: Pod, node: str) -> None:
        self._put("pods", replace(pod, version=next(self._versions), nominated=node))


def _around(node: Node) -> tuple[NodeTerm, ...] | None:
    """Where a volume made for this node can be used: its zone, or else the node. Only labels can say so."""
    for label in (ZONE, HOSTNAME):
        if label in node.labels:
            return (NodeTerm(selector_of({label: node.labels[label]})),)
    return None
