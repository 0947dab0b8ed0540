"""Single changes that let a pod fit. None is offered without having been tried."""

from collections.abc import Iterable, Iterator
from itertools import islice

from berth.explain.culprits import Culprits, Seated
from berth.explain.model import Remedy
from berth.explain.obstacles import Proposal
from berth.explain.probe import fitting_nodes, node_changed
from berth.facts.cluster import Node
from berth.placement.feasibility import Feasibility
from berth.placement.trial import Trial
from berth.rules.advice import Advice
from berth.rules.base import Subject

_MOST_REMOVALS_TRIED = 300


def removal(
    subject: Subject, advice: Advice, feasibility: Feasibility, culprits: Culprits, slot: int
) -> Remedy | None:
    """The least important pod whose leaving would open this node."""
    ledger = subject.ledger
    suspects = islice(culprits.suspects(ledger.nodes.names[slot]), _MOST_REMOVALS_TRIED)
    for suspect in sorted(suspects, key=_importance):
        with Trial(ledger) as trial:
            trial.remove(*suspect)
            if feasibility.passes(slot):
                pod, node = suspect
                action = f"wait for {pod.key} to leave" if pod.terminating else f"remove {pod.key} from"
                return Remedy("neighbour", f"{action} {node}", fitting_nodes(subject, advice))
    return None


def _importance(seated: Seated) -> tuple[bool, bool, int, int]:
    pod = seated.pod
    # A DaemonSet would put its pod straight back.
    comes_back = pod.controller.startswith("DaemonSet/")
    return not pod.terminating, comes_back, pod.spec.priority, pod.spec.requests.get("cpu", 0)


def verified(subject: Subject, advice: Advice, proposals: Iterable[Proposal]) -> Iterator[Remedy]:
    """Checks that were made before this are no longer valid after it."""
    settled = set()
    for action, changed, adjusts in proposals:
        if (adjusts or action) in settled:
            continue
        if isinstance(changed, Node):
            with node_changed(subject.ledger, changed):
                remedy = Remedy("node", action, fitting_nodes(subject, advice))
        else:
            remedy = Remedy("pod", action, fitting_nodes(changed, advice))
        if remedy.nodes:
            settled.add(adjusts or action)
            yield remedy
