"""Send pods to the nodes that their node selector and node affinity ask for."""

from collections.abc import Iterator

from berth.cluster.nodes import Mask, NodeTable, Numbers
from berth.config.model import Profile
from berth.events import Change
from berth.facts.pods import Pod, PodSpec
from berth.facts.selectors import NodeTerm, Requirement
from berth.rules.base import TERM_EFFORT, StaticRule, Subject, Unfit, share_of_highest


def admitted(spec: PodSpec, nodes: NodeTable) -> Mask:
    return nodes.matching(spec.node_selector) & nodes.matching_any(spec.required_nodes)


def pinned_names(spec: PodSpec) -> set[str] | None:
    """The only nodes worth looking at, if every term names its nodes, as a DaemonSet's do."""
    names: set[str] = set()
    for term in spec.required_nodes or ():
        listed = [set(name.values) for name in term.names if name.operator == "In"]
        if not listed:
            return None
        names |= set.intersection(*listed)
    return names if spec.required_nodes else None


def _screening_effort(spec: PodSpec) -> int:
    tests = list(spec.node_selector)
    for term in (*(spec.required_nodes or ()), *(preference.term for preference in spec.preferred_nodes)):
        tests += term.labels + term.names
    return len(spec.tolerations) + sum(TERM_EFFORT + len(test.values) for test in tests)


def check(subject: Subject) -> None:
    # Static rules have no Ledger to charge, so every attempt pays here, whichever stage screened the pod.
    subject.ledger.effort += _screening_effort(subject.pod.spec)
    if pinned_names(subject.pod.spec) == set():
        raise Unfit(NodeAffinity.name, "pod affinity terms conflict")


class NodeAffinity(StaticRule):
    name = "NodeAffinity"
    retry_on = (Change.NODE_LABELS,)

    def refusals(self, pod: Pod, profile: Profile, nodes: NodeTable) -> Iterator[tuple[str, Mask]]:
        yield (
            "node(s) didn't match scheduler-enforced node affinity",
            ~nodes.matching_any(profile.added_required_nodes),
        )
        yield "node(s) didn't match Pod's node affinity/selector", ~admitted(pod.spec, nodes)

    def raw_scores(self, pod: Pod, profile: Profile, nodes: NodeTable) -> Numbers:
        scores = nodes.zeros()
        for preference in (*pod.spec.preferred_nodes, *profile.added_preferred_nodes):
            scores += preference.weight * nodes.matching_any((preference.term,))
        return scores

    def normalise(self, raw: Numbers) -> Numbers:
        return share_of_highest(raw)


class NamePinning(StaticRule):
    """The part of NodeAffinity that speaks before every other filter."""

    name = NodeAffinity.name

    def refusals(self, pod: Pod, profile: Profile, nodes: NodeTable) -> Iterator[tuple[str, Mask]]:
        if names := pinned_names(pod.spec):
            named = NodeTerm(names=(Requirement("metadata.name", "In", tuple(sorted(names))),))
            yield "node(s) didn't satisfy plugin(s) [NodeAffinity]", ~nodes.matching_any((named,))
