"""Name the pods behind a refusal, by taking pods away and asking the rule again."""

from functools import cached_property
from typing import NamedTuple

from berth.facts.pods import Pod
from berth.placement.trial import Trial
from berth.rules.base import Check, Subject
from berth.rules.pod_topology_spread import constraints_of

# With more suspects than this near one node, a refusal goes without names.
_MOST_SUSPECTS = 1000


class Seated(NamedTuple):
    pod: Pod
    node: str


def refuses(check: Check, reason: str, slot: int) -> bool:
    return any(refusal.nodes and refusal.reason == reason for refusal in check.refusals(slot))


class Culprits:
    def __init__(self, subject: Subject, checks: list[Check]) -> None:
        self._subject, self._checks = subject, checks

    def behind(self, check: Check, reason: str, slot: int) -> list[Seated]:
        """The pods that are each enough to cause the refusal."""
        ledger = self._subject.ledger
        suspects, found = self.suspects(ledger.nodes.names[slot]), []
        if len(suspects) > _MOST_SUSPECTS:
            return []
        with Trial(ledger) as trial:
            for suspect in suspects:
                trial.remove(*suspect)
            if refuses(check, reason, slot):
                return []
            for suspect in suspects:
                trial.place(*suspect)
                if refuses(check, reason, slot):
                    found.append(suspect)
                trial.undo_last()
        return found

    def suspects(self, node: str) -> list[Seated]:
        """The node's own pods, then those that could have a say from elsewhere."""
        ledger = self._subject.ledger
        nodes = ledger.world.nodes
        here = nodes[node].labels
        afar = [
            seated
            for seated, keys in self._related
            if seated.node != node
            and any(not key or nodes[seated.node].labels.get(key) == here.get(key, False) for key in keys)
        ]
        return [*sorted((Seated(pod, node) for pod in ledger.occupancy.pods_on(node)), key=_key), *afar]

    @cached_property
    def _related(self) -> list[tuple[Seated, set[str]]]:
        """Placed pods tied to the subject, with the topology keys that the tie spans. "" spans all nodes."""
        pod, _, ledger = self._subject
        if not any(check.far_reaching for check in self._checks):
            return []
        world, claims = ledger.world, set(pod.claim_keys)
        peers = [query for check in self._checks for query in check.peers]
        own_keys = {term.topology_key for term in pod.spec.affinity if term.weight is None}
        own_keys |= {found.topology_key for found in constraints_of(self._subject) if found.hard}
        related = []
        for node in ledger.nodes.slot_of:
            for other in ledger.occupancy.pods_on(node):
                keys = {term.topology_key for term in other.spec.affinity if world.selects(term.pods, pod)}
                if any(world.selects(query, other) for query in peers):
                    keys |= own_keys
                if claims and not claims.isdisjoint(other.claim_keys):
                    keys.add("")
                if keys:
                    related.append((Seated(other, node), keys))
        return sorted(related, key=lambda pair: _key(pair[0]))


def _key(seated: Seated) -> str:
    return seated.pod.key
