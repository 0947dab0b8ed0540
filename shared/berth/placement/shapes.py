"""Split pods that share a namespace and a spec into shapes: pods that no rule can tell apart just now."""

from collections.abc import Hashable

from berth.facts.pods import Pod
from berth.placement.ledger import Ledger
from berth.rules.base import Subject
from berth.rules.registry import TRAITS


def split_into_shapes(pods: list[Pod], ledger: Ledger) -> list[list[Pod]]:
    """Shapes come in the order of their first pod, except that nominated pods go first, each alone."""
    if len(pods) <= 1 or pods[0].claim_keys:
        return [[pod] for pod in sorted(pods, key=lambda pod: not pod.nominated)]
    profile = ledger.world.config.profiles[pods[0].spec.scheduler]
    by_traits: dict[Hashable, list[Pod]] = {}
    by_labels: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        if pod.nominated:
            continue
        labels = (pod.owner, *pod.labels.items())
        if labels not in by_labels:
            subject = Subject(pod, profile, ledger)
            by_labels[labels] = by_traits.setdefault(tuple(traits(subject) for traits in TRAITS), [])
        by_labels[labels].append(pod)
    return [[pod] for pod in pods if pod.nominated] + list(by_traits.values())
