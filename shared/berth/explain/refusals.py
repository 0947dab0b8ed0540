"""Which rule refused which nodes, charged as the assigner charges them."""

from collections import Counter, defaultdict

from berth.explain.model import Refused
from berth.explain.probe import names_of
from berth.placement.diagnosis import Diagnosis
from berth.placement.feasibility import Feasibility
from berth.placement.ledger import Ledger


def refusals(feasibility: Feasibility, ledger: Ledger) -> tuple[Refused, ...]:
    """The rule that refused most comes first."""
    reasons: defaultdict[str, Counter[str]] = defaultdict(Counter)
    nodes: defaultdict[str, list[str]] = defaultdict(list)

    def charge(diagnosis: Diagnosis, names: tuple[str, ...]) -> None:
        for rule in diagnosis.rules:
            reasons[rule] += diagnosis.reasons
            nodes[rule] += names

    among = ledger.nodes.live.copy()
    for name in list(ledger.nominees):
        if (slot := ledger.nodes.slot_of.get(name)) is not None:
            among[slot] = False
            feasibility.explain(slot, diagnosis := Diagnosis())
            charge(diagnosis, (name,))
    for check in feasibility.checks:
        passing, _ = (diagnosis := Diagnosis()).examine([check], among)
        charge(diagnosis, names_of(among & ~passing, ledger))
        among = passing
    found = (Refused(rule, dict(reasons[rule].most_common()), tuple(sorted(nodes[rule]))) for rule in nodes)
    return tuple(sorted(found, key=lambda refused: -len(refused.nodes)))
