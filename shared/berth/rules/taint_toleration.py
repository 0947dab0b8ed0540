"""Keep pods off nodes with taints they do not tolerate, and away from those that would rather not have them."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import product

import numpy as np

from berth.cluster.nodes import Mask, NodeTable, Numbers
from berth.config.model import Profile
from berth.events import Change
from berth.facts.pods import Pod, PodSpec
from berth.rules.base import MAX_SCORE, StaticRule, share_of_highest


class _Taints:
    """A row for each taint of one effect on each node, found by the key and value that would tolerate it."""

    def __init__(self, nodes: NodeTable, effect: str) -> None:
        self._effect, self._size = effect, nodes.size
        self._rows: defaultdict[tuple[str, str | None], list[int]] = defaultdict(list)
        slots: list[int] = []
        for taint in nodes.tainted:
            if taint.effect == effect:
                first = len(slots)
                slots += nodes.tainted[taint]
                for pattern in product(("", taint.key), (None, taint.value)):
                    self._rows[pattern] += range(first, len(slots))
        self._slots = np.array(slots, np.intp)

    def untolerated(self, spec: PodSpec) -> Numbers:
        left = np.ones(len(self._slots), np.bool_)
        for pattern in {
            (each.key, each.value) for each in spec.tolerations if each.effect in ("", self._effect)
        }:
            if pattern in self._rows:
                left[self._rows[pattern]] = False
        return np.bincount(self._slots[left], minlength=self._size)


def _untolerated(spec: PodSpec, nodes: NodeTable, *effects: str) -> Numbers:
    def count() -> Numbers:
        tables = (nodes.memo(("taints", effect), partial(_Taints, nodes, effect)) for effect in effects)
        return sum((taints.untolerated(spec) for taints in tables), nodes.zeros())

    return nodes.memo((effects, spec.tolerations), count)


def admitted(spec: PodSpec, nodes: NodeTable) -> Mask:
    mask: Mask = nodes.live & (_untolerated(spec, nodes, "NoSchedule", "NoExecute") == 0)
    return mask


class TaintToleration(StaticRule):
    name = "TaintToleration"
    retry_on = (Change.NODE_TAINTS,)

    def refusals(self, pod: Pod, profile: Profile, nodes: NodeTable) -> Iterator[tuple[str, Mask]]:
        yield "node(s) had untolerated taint(s)", ~admitted(pod.spec, nodes)

    def raw_scores(self, pod: Pod, profile: Profile, nodes: NodeTable) -> Numbers:
        return _untolerated(pod.spec, nodes, "PreferNoSchedule")

    def normalise(self, raw: Numbers) -> Numbers:
        return MAX_SCORE - share_of_highest(raw)
