"""The status that the disruption controller would give a hand-written PodDisruptionBudget."""

import re
from collections.abc import Sequence

from berth.facts.pods import Pod
from berth_cli.plan.fields import Fields

_PERCENTAGE = re.compile(r"([0-9]{1,3})%")


def disruptions_allowed(spec: Fields, selected: Sequence[Pod]) -> int:
    """Pods on a node count as healthy, and all that are selected as expected."""
    expected = [pod for pod in selected if not pod.terminating]
    if spec.has("maxUnavailable"):
        needed = max(0, len(expected) - _pods(spec, "maxUnavailable", len(expected)))
    elif spec.has("minAvailable"):
        needed = _pods(spec, "minAvailable", len(expected))
    else:
        return 0
    return max(0, sum(bool(pod.node) for pod in expected) - needed)


def _pods(spec: Fields, field: str, expected: int) -> int:
    value = spec.values[field]
    if not isinstance(value, str):
        return spec.amount(field)
    if not (percentage := _PERCENTAGE.fullmatch(value)):
        raise spec.wrong(field, 'should be a whole number or a percentage such as "25%"')
    return -(-expected * int(percentage[1]) // 100)
