"""Would Berth have ranked this node first for this pod?"""

from dataclasses import dataclass

from berth.facts.pods import Pod
from berth.placement.attempt import Attempt
from berth.placement.diagnosis import Diagnosis
from berth.placement.ledger import Ledger
from berth.rules.base import Subject, Unfit
from berth.rules.screening import screen


@dataclass(frozen=True, slots=True)
class Disagreement:
    pod: str
    node: str
    # The filter that refuses the node, or the score that it loses most on.
    rule: str
    detail: str


def judge(pod: Pod, node: str, ledger: Ledger) -> Disagreement | None:
    """The Ledger must still show the pod as pending. A tie counts as agreement."""
    profile, slot = ledger.world.config.profiles[pod.spec.scheduler], ledger.nodes.slot_of.get(node)
    if slot is None:
        return Disagreement(pod.key, node, "NodeName", "there is no such node")
    try:
        attempt = Attempt(Subject(pod, profile, ledger), screen(pod, profile, ledger.nodes))
    except Unfit as unfit:
        return Disagreement(pod.key, node, unfit.rule, str(unfit))
    if not attempt.feasibility.passes(slot):
        refusal = Diagnosis()
        attempt.feasibility.explain(slot, refusal)
        return Disagreement(pod.key, node, min(refusal.rules), ", ".join(refusal.reasons))
    best = attempt.best()
    if node == pod.nominated or best is None:
        return None
    theirs, ours = attempt.feasible().searchsorted([slot, best])
    gaps = {rule: int(scores[ours] - scores[theirs]) for rule, scores in attempt.scores().items()}
    if (lead := sum(gaps.values())) <= 0:
        return None
    rule = max(gaps, key=gaps.__getitem__)
    detail = f"{ledger.nodes.names[best]} scores {lead} more, and {gaps[rule]} more on this rule"
    return Disagreement(pod.key, node, rule, detail)
