"""Ask the rules about one pod in a small cluster."""

from collections import defaultdict
from dataclasses import replace

from berth.config.model import Profile
from berth.events import Epoch, Facts
from berth.facts.cluster import Node
from berth.placement.attempt import Attempt
from berth.placement.diagnosis import Diagnosis
from berth.placement.ledger import Ledger
from berth.rules.base import Subject
from berth.rules.screening import screen
from tests.stages.harness import KIND_OF


def attempt_for(candidate, facts, **options):
    objects, ledger, profile = defaultdict(list), Ledger(), Profile(**options)
    for fact in facts:
        same_kind = objects[KIND_OF[type(fact)]]
        same_kind.append(replace(fact, slot=len(same_kind)) if isinstance(fact, Node) else fact)
    ledger.apply(Facts.of(objects, epoch=Epoch("epoch", "cluster", 0)), 0)
    return Attempt(Subject(candidate, profile, ledger), screen(candidate, profile, ledger.nodes))


def refusals(candidate, facts, **options):
    """The reasons of each node that refuses the pod."""
    attempt, refused = attempt_for(candidate, facts, **options), {}
    for name, slot in attempt.subject.ledger.nodes.slot_of.items():
        if slot not in attempt.feasible():
            attempt.feasibility.explain(slot, diagnosis := Diagnosis())
            refused[name] = ", ".join(sorted(diagnosis.reasons))
    return refused


def scores(rule, candidate, facts, **options):
    """The rule's unweighted scores for the feasible nodes, in the order given. None if it has nothing to say."""
    found = attempt_for(candidate, facts, weights={rule: 1}, **options).scores().get(rule)
    return None if found is None else found.tolist()
