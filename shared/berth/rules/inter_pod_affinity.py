"""Place pods near or away from other pods, by their own terms and by the terms of pods already placed."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import reduce
from operator import add, or_

import numpy as np

from berth.cluster.nodes import NodeTable, Numbers, Slots
from berth.events import Change
from berth.facts.pods import AffinityTerm
from berth.facts.selectors import matches
from berth.placement.census import Matching
from berth.placement.tally import DomainCounts
from berth.rules.base import MAX_SCORE, TERM_EFFORT, At, Check, PerNode, Refusal, RelativeScore, Subject


def _terms_about(subject: Subject) -> set[AffinityTerm]:
    """Other pods' terms that select this pod. Its own may too, once its first replica is placed."""
    pod, _, ledger = subject
    own = (term for term in pod.spec.affinity if ledger.world.selects(term.pods, pod))
    return {*ledger.occupancy.census.terms.matching(pod), *own}


def _own_terms(subject: Subject) -> list[AffinityTerm]:
    """While a pod is being placed, upstream takes a selector that an unlabelled namespace meets to mean all."""
    return [
        replace(term, pods=replace(term.pods, namespace_selector=()))
        if matches(term.pods.namespace_selector, {})
        else term
        for term in subject.pod.spec.affinity
    ]


def traits(subject: Subject) -> Hashable:
    """What this rule reads of a pod beyond its spec."""
    selects_itself = (subject.ledger.world.selects(term.pods, subject.pod) for term in _own_terms(subject))
    return frozenset(_terms_about(subject)), tuple(selects_itself)


def _count(subject: Subject, counted: Hashable, topology_key: str) -> DomainCounts:
    ledger = subject.ledger
    tally = ledger.occupancy.census.tally(counted)
    return tally.by_domain(ledger.nodes.domains(topology_key), ledger.nodes.live)


def _per_node(topology_key: str, nodes: NodeTable) -> bool:
    return nodes.memo(("single nodes", topology_key), nodes.domains(topology_key).are_single_nodes)


def _any_near(views: list[DomainCounts], at: At) -> PerNode:
    return reduce(or_, (view.counts.take(view.codes[at]) > 0 for view in views))


class RequiredAffinity(Check):
    rule = "InterPodAffinity"
    retry_on = (
        Change.PEERS,
        Change.REPELLER_LEFT,
        Change.NODE_LABELS,
        Change.NODE_REMOVED,
        Change.NAMESPACE_LABELS,
    )

    def __init__(self, subject: Subject, own: list[AffinityTerm], others: list[AffinityTerm]) -> None:
        pod, _, ledger = subject
        self.peers = tuple(term.pods for term in own)
        attracting = [term for term in own if not term.repels]
        # A companion counts only if it matches all of the terms.
        self._companions = []
        if attracting:
            companions = ledger.occupancy.census.tally(Matching(tuple(term.pods for term in attracting)))
            self._companions = [
                companions.by_domain(ledger.nodes.domains(key), ledger.nodes.live)
                for key in {term.topology_key for term in attracting}
            ]
        self._keyed = ledger.nodes.labelled(*(term.topology_key for term in attracting))
        self._may_be_first = all(ledger.world.selects(term.pods, pod) for term in attracting)
        shunned = [(Matching((term.pods,)), term.topology_key) for term in own if term.repels]
        self._shunned = [_count(subject, counted, key) for counted, key in shunned]
        self.counted = [*(counted for counted, _ in shunned), *others]
        self._repellers = [_count(subject, term, term.topology_key) for term in others]
        keys = {term.topology_key for term in (*own, *others)}
        self.far_reaching = bool(attracting) or not all(_per_node(key, ledger.nodes) for key in keys)

    def refusals(self, at: At) -> Iterator[Refusal]:
        if self._companions:
            met = self._keyed[at]
            if not self._may_be_first or any(view.counts.any() for view in self._companions):
                for view in self._companions:
                    met = met & _any_near([view], at)
            yield Refusal("node(s) didn't match pod affinity rules", ~met, hopeless=True)
        if self._shunned:
            yield Refusal("node(s) didn't match pod anti-affinity rules", _any_near(self._shunned, at))
        if self._repellers:
            yield Refusal(
                "node(s) didn't satisfy existing pods anti-affinity rules", _any_near(self._repellers, at)
            )

    def unsure_after_evictions(self) -> PerNode | None:
        """A victim may be the companion that a node passes by."""
        return np.True_ if self._companions else super().unsure_after_evictions()


class PreferredAffinity(RelativeScore):
    def __init__(self, subject: Subject, own: list[AffinityTerm], others: list[AffinityTerm]) -> None:
        required_weight = subject.profile.hard_pod_affinity_weight
        # Counts that the subject's own pods add to are read afresh each time. The rest are summed once.
        self._moving: dict[str, list[tuple[int, DomainCounts]]] = {}
        self._fixed = subject.ledger.nodes.zeros()
        carried = set(subject.pod.spec.affinity)
        pulls: list[tuple[AffinityTerm, Hashable, bool]] = [
            *(
                (term, Matching((term.pods,)), subject.ledger.world.selects(term.pods, subject.pod))
                for term in own
            ),
            *((term, term, term in carried) for term in others),
        ]
        for term, counted, moves in pulls:
            weight = (required_weight if term.weight is None else term.weight) * (-1 if term.repels else 1)
            view = _count(subject, counted, term.topology_key)
            if moves:
                self._moving.setdefault(term.topology_key, []).append((weight, view))
            else:
                self._fixed += weight * view.counts[view.codes]
        self.far_reaching = bool(self._moving)

    def among(self, feasible: Slots) -> Numbers:
        raw = self._fixed.take(feasible)
        for pulls in self._moving.values():
            by_domain = reduce(add, (weight * view.counts for weight, view in pulls))
            raw += by_domain.take(pulls[0][1].codes.take(feasible))
        lowest, highest = raw.min(), raw.max()
        if lowest == highest:
            return np.zeros_like(raw)
        scores: Numbers = (MAX_SCORE * ((raw - lowest) / (highest - lowest))).astype(np.int64)
        return scores


def check(subject: Subject) -> Check | None:
    own = [term for term in _own_terms(subject) if term.weight is None]
    others = [term for term in _terms_about(subject) if term.weight is None and term.repels]
    subject.ledger.effort += TERM_EFFORT * (len(own) + len(others))
    # As upstream, a nominated pod's anti-affinity is heeded only if there is some other reason to check.
    repelled = any(_count(subject, term, term.topology_key).counts.any() for term in others)
    return RequiredAffinity(subject, own, others) if own or repelled else None


def score(subject: Subject) -> RelativeScore | None:
    own = [term for term in _own_terms(subject) if term.weight is not None]
    if not own and subject.profile.ignore_preferred_terms_of_existing_pods:
        return None
    others = [term for term in _terms_about(subject) if term.weight is not None or not term.repels]
    subject.ledger.effort += TERM_EFFORT * (len(own) + len(others))
    return PreferredAffinity(subject, own, others) if own or others else None
