"""Pods being bound to a node that has since been deleted.

No rule counts them, as a missing node is in no zone. But the node may be back by the time their bind lands, so pods
that could clash with one wait until it has.
"""

from berth.events import Change, Placement, Rejection
from berth.facts.pods import Pod, PodQuery
from berth.facts.selectors import selector_of
from berth.placement.diagnosis import Diagnosis
from berth.placement.ledger import Ledger
from berth_replica_assigner.effects import reject


class Strays:
    def __init__(self, ledger: Ledger) -> None:
        self._world = ledger.world
        keys = (
            key
            for key, hold in ledger.holds.items()
            if isinstance(hold.decision, Placement) and hold.decision.node not in ledger.nodes.slot_of
        )
        self._pods = [ledger.world.pods[key] for key in sorted(keys)]

    def hold_back(self, pods: list[Pod]) -> Rejection | None:
        """`pods` must be one shape. A stray's terms are still indexed, so they have had their say in that."""
        for stray in self._pods:
            if (
                self._repels(stray, pods[0])
                or self._repels(pods[0], stray)
                or self._share_a_claim(stray, pods[0])
            ):
                diagnosis = Diagnosis()
                diagnosis.retry_on = {Change.PEERS, Change.NODE_ADDED}
                diagnosis.peers = {PodQuery(selector_of(stray.labels), (stray.namespace,)): None}
                message = f"waiting for the bind of {stray.key}, whose node has been deleted"
                return reject(pods, message, diagnosis, reason="WaitingForBind", unnominate=False)
        return None

    def _repels(self, one: Pod, other: Pod) -> bool:
        return any(
            term.repels and term.weight is None and self._world.selects(term.pods, other)
            for term in one.spec.affinity
        )

    def _share_a_claim(self, one: Pod, other: Pod) -> bool:
        return not set(one.claim_keys).isdisjoint(other.claim_keys)
