"""Run the rules for one pod on a Ledger, which is left as it was found."""

from berth.explain.culprits import Culprits
from berth.explain.model import Assessment, NearMiss, Refused, Remedy
from berth.explain.nearest import nearest_slots
from berth.explain.obstacles import obstacles
from berth.explain.probe import names_of, screening_of
from berth.explain.ranking import ranking
from berth.explain.refusals import refusals
from berth.explain.remedies import removal, verified
from berth.facts.pods import Pod
from berth.placement.attempt import Attempt
from berth.placement.feasibility import Feasibility
from berth.placement.ledger import Ledger
from berth.rules.advice import Advice
from berth.rules.base import Subject, Unfit

_MOST_NEAR_MISSES = 5


def assess(pod: Pod, ledger: Ledger, advice: Advice, chosen: str = "") -> Assessment:
    """With `chosen`, say why that node won. Otherwise, if no node fits, say what would help."""
    subject = Subject(pod, ledger.world.config.profiles[pod.spec.scheduler], ledger)
    size = len(ledger.nodes)
    if not size:
        return Assessment(nodes=0, feasible=0)
    try:
        attempt = Attempt(subject, screening_of(subject, advice))
    except Unfit as unfit:
        everywhere = Refused(unfit.rule, {str(unfit): size}, names_of(ledger.nodes.live, ledger))
        return Assessment(size, 0, (everywhere,))
    feasible, refused = len(attempt.feasible()), refusals(attempt.feasibility, ledger)
    if chosen or feasible:
        return Assessment(size, feasible, refused, ranking=ranking(attempt, chosen) if chosen else None)
    return Assessment(size, 0, refused, *_ways_in(subject, advice, attempt.feasibility))


def _ways_in(
    subject: Subject, advice: Advice, feasibility: Feasibility
) -> tuple[tuple[NearMiss, ...], tuple[Remedy, ...]]:
    culprits = Culprits(subject, feasibility.checks)
    slots = nearest_slots(subject, feasibility)
    misses, proposals, refused_by = [], [], set()
    for slot in slots:
        texts, proposed = obstacles(subject, feasibility.checks, culprits, slot)
        misses.append(NearMiss(subject.ledger.nodes.names[slot], texts))
        # Of nodes refused for the same reasons, only the nearest is worth changing anything for.
        reasons = tuple(bool(found.nodes) for check in feasibility.checks for found in check.refusals(slot))
        if reasons not in refused_by:
            refused_by.add(reasons)
            proposals += proposed
    removed = next(
        filter(None, (removal(subject, advice, feasibility, culprits, slot) for slot in slots)), None
    )
    ordered = sorted(verified(subject, advice, proposals), key=lambda remedy: remedy.changes != "pod")
    return tuple(misses[:_MOST_NEAR_MISSES]), (*ordered, *([removed] if removed else []))
