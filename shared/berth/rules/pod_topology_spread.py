"""Spread a workload's pods evenly over zones, hosts or any other node label."""

import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial, reduce
from operator import iadd

import numpy as np
from numpy.typing import NDArray

from berth.cluster.nodes import Mask, Numbers, Slots
from berth.events import Change
from berth.facts.pods import PodQuery, SpreadConstraint
from berth.facts.selectors import Requirement, matches, selector_of
from berth.placement.census import Matching
from berth.placement.tally import DomainCounts, Tally
from berth.rules import node_affinity, taint_toleration
from berth.rules.base import MAX_SCORE, TERM_EFFORT, At, Check, Refusal, RelativeScore, Subject

HOSTNAME = "kubernetes.io/hostname"
SYSTEM_DEFAULTS = (
    SpreadConstraint(HOSTNAME, max_skew=3, hard=False),
    SpreadConstraint("topology.kubernetes.io/zone", max_skew=5, hard=False),
)
_SKEWED = "node(s) didn't match pod topology spread constraints"


def constraints_of(subject: Subject) -> list[SpreadConstraint]:
    """The pod's constraints or else the defaults, each with its final selector."""
    pod, profile, ledger = subject
    if pod.spec.spread:
        return [_with_label_keys(constraint, pod.labels) for constraint in pod.spec.spread]
    siblings: set[Requirement] = set()
    for key in ledger.services.matching(pod):
        siblings.update(ledger.world.services[key].selector)
    if owner := ledger.world.owners.get(pod.owner):
        if owner.key.startswith("ReplicationController/"):
            # Its labels replace those of Services, where other owners' requirements add to them.
            own_keys = {requirement.key for requirement in owner.selector}
            siblings = {requirement for requirement in siblings if requirement.key not in own_keys}
        siblings.update(owner.selector)
    if not siblings:
        return []
    defaults = SYSTEM_DEFAULTS if profile.default_spread is None else profile.default_spread
    return [replace(constraint, selector=tuple(sorted(siblings))) for constraint in defaults]


def _with_label_keys(constraint: SpreadConstraint, labels: dict[str, str]) -> SpreadConstraint:
    own = selector_of({key: labels[key] for key in constraint.match_label_keys if key in labels})
    if not own or constraint.selector is None:
        return constraint
    return replace(constraint, selector=tuple(sorted({*constraint.selector, *own})))


def traits(subject: Subject) -> Hashable:
    """What this rule reads of a pod beyond its spec."""
    return tuple((found, matches(found.selector, subject.pod.labels)) for found in constraints_of(subject))


def _query(subject: Subject, constraint: SpreadConstraint) -> PodQuery:
    # An empty selector counts no pods.
    return PodQuery(constraint.selector or None, (subject.pod.namespace,))


def _tally(subject: Subject, constraint: SpreadConstraint) -> Tally:
    subject.ledger.effort += TERM_EFFORT
    counted = Matching((_query(subject, constraint),), with_terminating=False)
    return subject.ledger.occupancy.census.tally(counted)


def _by_domain(subject: Subject, constraint: SpreadConstraint, eligible: Mask) -> DomainCounts:
    spec, nodes = subject.pod.spec, subject.ledger.nodes
    if constraint.honors_affinity:
        eligible = eligible & node_affinity.admitted(spec, nodes)
    if constraint.honors_taints:
        eligible = eligible & taint_toleration.admitted(spec, nodes)
    return _tally(subject, constraint).by_domain(nodes.domains(constraint.topology_key), eligible)


class HardSpread(Check):
    rule = "PodTopologySpread"
    far_reaching = True

    def __init__(self, subject: Subject, constraints: list[SpreadConstraint]) -> None:
        self.peers = tuple(_query(subject, constraint) for constraint in constraints)
        self.retry_on = (Change.PEERS, Change.NODE_LABELS, Change.NODE_TAINTS, Change.NODE_REMOVED)
        if not subject.pod.spec.spread:
            self.retry_on += (Change.SELECTORS,)
        keyed = subject.ledger.nodes.labelled(*(constraint.topology_key for constraint in constraints))
        self._limits = []
        for constraint in constraints:
            view = _by_domain(subject, constraint, keyed)
            domains = np.bincount(view.codes[view.counted]).nonzero()[0]
            headroom = constraint.max_skew - matches(constraint.selector, subject.pod.labels)
            enough = len(domains) >= max(constraint.min_domains, 1)
            self._limits.append((view, view.codes == 0, domains if enough else None, headroom))

    def refusals(self, at: At) -> Iterator[Refusal]:
        for view, unlabelled, domains, headroom in self._limits:
            yield Refusal(f"{_SKEWED} (missing required label)", unlabelled[at], hopeless=True)
            fewest = 0 if domains is None else view.counts[domains].min()
            yield Refusal(_SKEWED, (view.counts > fewest + headroom).take(view.codes[at]))


class SoftSpread(RelativeScore):
    def __init__(self, subject: Subject, constraints: list[SpreadConstraint]) -> None:
        nodes = subject.ledger.nodes
        # Under the system defaults a node may lack a key and still be scored on the other.
        lenient = not subject.pod.spec.spread and subject.profile.default_spread is None
        self._scored = nodes.labelled(*(() if lenient else (found.topology_key for found in constraints)))
        self._scores_all = np.count_nonzero(self._scored) == len(nodes)
        self._terms: list[Callable[[Slots], _Penalties]] = []
        for constraint in constraints:
            allowance = constraint.max_skew - 1
            if constraint.topology_key == HOSTNAME:
                named = nodes.labelled(HOSTNAME)
                labelled = None if np.count_nonzero(named) == len(nodes) else named
                self._terms.append(
                    partial(_host_term, _tally(subject, constraint).per_node, labelled, allowance)
                )
            else:
                self._terms.append(
                    partial(_domain_term, _by_domain(subject, constraint, self._scored), allowance)
                )
        self._feasible: Slots | None = None

    def among(self, feasible: Slots) -> Numbers:
        if feasible is not self._feasible:
            self._weigh(feasible)
        if not self._weighted:
            return np.zeros(len(feasible), np.int64)
        total = reduce(iadd, (term() for term in self._weighted))
        total += 0.5
        raw = total.astype(np.int64)
        highest, lowest = int(raw.max()), int(raw.min())
        normalised: Numbers = (highest + lowest - raw) * MAX_SCORE // highest if highest else raw + MAX_SCORE
        if self._kept is None:
            return normalised
        scores = np.zeros(len(feasible), np.int64)
        scores[self._kept] = normalised
        return scores

    def _weigh(self, feasible: Slots) -> None:
        """A constraint weighs more the more domains the feasible nodes span."""
        self._feasible = feasible
        self._kept = None if self._scores_all else self._scored.take(feasible).nonzero()[0]
        slots = feasible if self._kept is None else feasible.take(self._kept)
        self._weighted = [weigh(slots) for weigh in self._terms] if len(slots) else []


# Given the nodes to score, a term fixes its weight and returns a function that reads their present penalties.
_Penalties = Callable[[], NDArray[np.float64]]


def _host_term(per_node: Numbers, labelled: Mask | None, allowance: int, slots: Slots) -> _Penalties:
    weight = math.log(len(slots) + 2)
    if labelled is None:
        return lambda: per_node.take(slots) * weight + allowance
    return lambda: (per_node.take(slots) * weight + allowance) * labelled.take(slots)


def _domain_term(view: DomainCounts, allowance: int, slots: Slots) -> _Penalties:
    codes = view.codes.take(slots)
    weight = math.log(np.count_nonzero(np.bincount(codes)) + 2)

    def penalties() -> NDArray[np.float64]:
        by_domain = view.counts * weight + allowance
        by_domain[0] = 0
        return by_domain.take(codes)

    return penalties


def check(subject: Subject) -> Check | None:
    hard = [constraint for constraint in constraints_of(subject) if constraint.hard]
    return HardSpread(subject, hard) if hard else None


def score(subject: Subject) -> RelativeScore | None:
    soft = [constraint for constraint in constraints_of(subject) if not constraint.hard]
    return SoftSpread(subject, soft) if soft else None
