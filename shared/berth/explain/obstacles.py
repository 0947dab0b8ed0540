"""What stands between a pod and one node, by how much, and the changes that might clear it.

The rules say whether a node is refused. This only adds the particulars, and a rule that it does not know is
quoted in its own words. A proposal is a guess until `remedies` has tried it.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from berth.explain.culprits import Culprits
from berth.explain.nearest import lacking_resource, shortfalls
from berth.explain.probe import with_spec
from berth.explain.wording import (
    amount_of,
    in_bytes,
    many,
    quantity,
    requirement_text,
    selector_text,
    some,
    taint_text,
)
from berth.facts.cluster import Node
from berth.facts.pods import SpreadConstraint
from berth.facts.selectors import Requirement, Selector, Toleration
from berth.rules import taint_toleration
from berth.rules.base import Check, Refusal, Subject
from berth.rules.node_unschedulable import CORDON
from berth.rules.pod_topology_spread import HardSpread, constraints_of

_ANY_SKEW = 2**20


class Proposal(NamedTuple):
    action: str
    changed: Subject | Node
    # Of proposals that differ only in amount, the first that works is enough.
    adjusts: str = ""


class Objection(NamedTuple):
    """One refusal of one node."""

    subject: Subject
    node: Node
    check: Check
    refusal: Refusal
    culprits: Culprits

    def pod_with(self, action: str, **changes: Any) -> Proposal:
        return Proposal(action, with_spec(self.subject, **changes))

    def node_with(self, action: str, **changes: Any) -> Proposal:
        return Proposal(action, replace(self.node, **changes))

    def naming_culprits(self, phrase: str) -> str:
        found = self.culprits.behind(self.check, self.refusal.reason, self.node.slot)
        return f"{phrase} {some([seated.pod.key for seated in found])}" if found else self.quoted()

    def quoted(self) -> str:
        rule = self.check.rule
        return (
            f"is refused by {rule}: {self.refusal.reason.removeprefix('node(s) ').removesuffix(f' ({rule})')}"
        )


# Text completes a sentence that starts with the node's name.
Findings = Iterator[str | Proposal]


def _resources(objection: Objection) -> Findings:
    node, requests = objection.node, objection.subject.pod.spec.requests
    resource = lacking_resource(objection.check.rule, objection.refusal.reason)
    short = int(shortfalls(objection.subject, resource)[node.slot])
    if resource == "pods":
        yield f"is at its limit of {many(node.allocatable.get('pods', 0), 'pod')}"
    else:
        if in_bytes(resource) and short > 2**20:
            short += -short % 2**20
        yield f"is {amount_of(resource, short)} short"
        if (less := requests[resource] - short) > 0:
            action = (
                f"request {amount_of(resource, less)} instead of {quantity(resource, requests[resource])}"
            )
            yield Proposal(
                action, with_spec(objection.subject, requests=requests | {resource: less}), resource
            )
    larger = node.allocatable | {resource: node.allocatable.get(resource, 0) + short}
    yield objection.node_with(
        f"raise {node.key}'s allocatable {resource} by {quantity(resource, short)}", allocatable=larger
    )


def _cordon(objection: Objection) -> Findings:
    node = objection.node
    yield "is cordoned"
    taints = tuple(taint for taint in node.taints if taint != CORDON)
    yield objection.node_with(f"uncordon {node.key}", cordoned=False, taints=taints)


def _taints(objection: Objection) -> Findings:
    (pod, _, ledger), node = objection.subject, objection.node
    exact = {taint: Toleration(taint.key, taint.effect, taint.value) for taint in node.taints}
    for taint in node.taints:
        others = tuple(toleration for other, toleration in exact.items() if other != taint)
        but_for_it = replace(pod.spec, tolerations=pod.spec.tolerations + others)
        if taint_toleration.admitted(but_for_it, ledger.nodes)[node.slot]:
            continue
        if taint == CORDON and node.cordoned:
            yield "is cordoned"
            continue
        text, remaining = taint_text(taint), tuple(other for other in node.taints if other != taint)
        yield f"has the taint {text}"
        yield objection.pod_with(f"tolerate {text}", tolerations=(*pod.spec.tolerations, exact[taint]))
        yield objection.node_with(f"remove the taint {text} from {node.key}", taints=remaining)


def _node_affinity(objection: Objection) -> Findings:
    (pod, _, ledger), node = objection.subject, objection.node
    spec = pod.spec
    if "Pod's" not in objection.refusal.reason:
        return

    def unmet(selector: Selector) -> list[Requirement]:
        return [found for found in selector if not ledger.nodes.matching((found,))[node.slot]]

    missing = unmet(spec.node_selector)
    for requirement in missing:
        rest = tuple(other for other in spec.node_selector if other != requirement)
        yield objection.pod_with(
            f"drop {requirement_text(requirement)} from nodeSelector", node_selector=rest
        )
    if not ledger.nodes.matching_any(spec.required_nodes)[node.slot]:
        yield objection.pod_with("drop the required node affinity", required_nodes=None)
        by_term = [unmet(term.labels) for term in spec.required_nodes or ()]
        by_term.sort(key=len)
        missing += by_term[0] if by_term else []
    for requirement in missing:
        key = requirement.key
        has = f" (it has {key}={node.labels[key]})" if key in node.labels else ""
        yield f"does not match {requirement_text(requirement)}{has}"
        if requirement.operator == "In" and requirement.values and not has:
            label = requirement.values[0]
            yield objection.node_with(f"label {node.key} {key}={label}", labels=node.labels | {key: label})


def _ports(objection: Objection) -> Findings:
    ports = objection.subject.pod.spec.ports
    yield objection.naming_culprits("has a host port taken by")
    for port in ports:
        rest = tuple(other for other in ports if other != port)
        yield objection.pod_with(f"drop hostPort {port.port}/{port.protocol}", ports=rest)


def _pod_affinity(objection: Objection) -> Findings:
    terms = objection.subject.pod.spec.affinity
    repelled = not objection.refusal.hopeless
    required = [term for term in terms if term.weight is None and term.repels == repelled]
    if repelled:
        yield objection.naming_culprits("is repelled by")
    else:
        wanted = [f"{selector_text(term.pods.selector)} in its {term.topology_key}" for term in required]
        yield f"has no pod with {' and '.join(wanted)}"
    for term in required:
        kind = "anti-affinity" if repelled else "affinity"
        yield objection.pod_with(
            f"make the {kind} to {selector_text(term.pods.selector)} preferred instead of required",
            affinity=tuple(replace(term, weight=100) if other is term else other for other in terms),
        )


def _spread(objection: Objection) -> Findings:
    subject, node = objection.subject, objection.node
    constraints = constraints_of(subject)
    hard = [constraint for constraint in constraints if constraint.hard]
    missing = [found for found in hard if found.topology_key not in node.labels]

    def changed(old: SpreadConstraint, **changes: Any) -> tuple[SpreadConstraint, ...]:
        return tuple(replace(old, **changes) if found is old else found for found in constraints)

    for constraint in missing or hard:
        key = constraint.topology_key
        if missing:
            yield f"lacks the label {key}, which the pod spreads over"
        elif (skew := _skew(subject, hard, constraint, node.slot)) > constraint.max_skew:
            yield f"would skew {key}={node.labels[key]} by {skew}, where maxSkew is {constraint.max_skew}"
            looser = with_spec(subject, spread=changed(constraint, max_skew=skew))
            yield Proposal(f"raise maxSkew over {key} to {skew}", looser, key)
        else:
            continue
        yield objection.pod_with(
            f"spread over {key} with whenUnsatisfiable: ScheduleAnyway",
            spread=changed(constraint, hard=False),
        )


def _skew(subject: Subject, hard: list[SpreadConstraint], constraint: SpreadConstraint, slot: int) -> int:
    """The least maxSkew at which this constraint admits the node."""

    def admits(skew: int) -> bool:
        limits = [replace(found, max_skew=skew if found is constraint else _ANY_SKEW) for found in hard]
        return not any(refusal.nodes for refusal in HardSpread(subject, limits).refusals(slot))

    return bisect_left(range(_ANY_SKEW), True, key=admits)


def _shared_volumes(objection: Objection) -> Findings:
    yield objection.naming_culprits("cannot have a volume that is in use by")


_PARTICULARS: dict[str, Callable[[Objection], Findings]] = {
    "NodeResourcesFit": _resources,
    "NodeUnschedulable": _cordon,
    "TaintToleration": _taints,
    "NodeAffinity": _node_affinity,
    "NodePorts": _ports,
    "InterPodAffinity": _pod_affinity,
    "PodTopologySpread": _spread,
    "VolumeRestrictions": _shared_volumes,
}


def obstacles(
    subject: Subject, checks: list[Check], culprits: Culprits, slot: int
) -> tuple[tuple[str, ...], list[Proposal]]:
    """Every objection to a refused node, not only the first."""
    pod, _, ledger = subject
    node = ledger.world.nodes[ledger.nodes.names[slot]]
    texts: list[str] = []
    proposals: list[Proposal] = []
    for check in checks:
        for refusal in [refusal for refusal in check.refusals(slot) if refusal.nodes]:
            objection = Objection(subject, node, check, refusal, culprits)
            findings = list(_PARTICULARS[check.rule](objection)) if check.rule in _PARTICULARS else []
            texts += [found for found in findings if isinstance(found, str)] or [objection.quoted()]
            proposals += [found for found in findings if isinstance(found, Proposal)]
    nominees = sorted(ledger.nominees[node.key] - {pod.key})
    return tuple(
        dict.fromkeys(texts or [f"has nominated pods to keep room for: {some(nominees)}"])
    ), proposals
