"""Choose which pods to evict from one node, as kube-scheduler's DefaultPreemption does."""

from collections import Counter
from typing import NamedTuple

from berth.facts.pods import Pod
from berth.placement.attempt import Attempt
from berth.placement.diagnosis import Diagnosis
from berth.placement.ledger import Ledger
from berth.placement.trial import Trial

_NOT_STARTED = 2**62


class Eviction(NamedTuple):
    """Sorts by the harm it does, the least first."""

    broken_budgets: int
    top_priority: int
    priority_sum: int
    victim_count: int
    top_victim_age: int
    name_hash: int
    slot: int
    victims: list[Pod]


def _importance(pod: Pod) -> tuple[int, int, str]:
    return -pod.spec.priority, _NOT_STARTED if pod.started is None else pod.started, pod.key


def budgets_of(pod: Pod, ledger: Ledger) -> list[str]:
    """The disruption budgets that evicting the pod would draw on."""
    keys = ledger.budgets.matching(pod) if pod.labels else ()
    return [key for key in keys if pod.name not in ledger.world.budgets[key].disrupted]


def choose_victims(attempt: Attempt, slot: int, spent: Counter[str], failures: Diagnosis) -> Eviction | None:
    """Take away every pod of lower priority, then give back all that can stay, the most important first.

    `spent` counts evictions that each budget's status cannot know of yet. If even an empty-handed node would
    not do, the reason is added to `failures`.
    """
    pod, _, ledger = attempt.subject
    node, feasibility = ledger.nodes.names[slot], attempt.feasibility
    lower = [other for other in ledger.occupancy.pods_on(node) if other.spec.priority < pod.spec.priority]
    with Trial(ledger) as trial:
        for other in lower:
            trial.remove(other, node)
        if not feasibility.passes(slot):
            feasibility.explain(slot, failures)
            return None
        # Pods that were preempted already leave anyway, so their room costs nothing.
        staying = sorted((other for other in lower if not ledger.is_leaving(other)), key=_importance)
        protected = _breaking_budgets(staying, ledger, spent)
        victims = []
        for other in sorted(staying, key=lambda other: other.key not in protected):
            trial.place(other, node)
            if not feasibility.passes(slot):
                trial.undo_last()
                victims.append(other)
    victims.sort(key=_importance)
    top_priority, top_started, _ = _importance(victims[0]) if victims else (2**32, 0, "")
    return Eviction(
        broken_budgets=sum(victim.key in protected for victim in victims),
        top_priority=-top_priority,
        priority_sum=sum(victim.spec.priority + 2**31 for victim in victims),
        victim_count=len(victims),
        top_victim_age=-top_started,
        name_hash=int(ledger.nodes.name_hashes[slot]),
        slot=slot,
        victims=victims,
    )


def _breaking_budgets(pods: list[Pod], ledger: Ledger, spent: Counter[str]) -> set[str]:
    """Keys of the pods that would overdraw a budget if all were evicted in this order."""
    drawn: Counter[str] = Counter()
    breaking = set()
    for pod in pods:
        for key in budgets_of(pod, ledger):
            drawn[key] += 1
            if spent[key] + drawn[key] > ledger.world.budgets[key].disruptions_allowed:
                breaking.add(pod.key)
    return breaking
