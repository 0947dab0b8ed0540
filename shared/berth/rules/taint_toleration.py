"""Keep pods off nodes with taints they do not tolerate, and away from those that would rather not have them."""

from collections.abc import Iterator

from berth.cluster.nodes import Mask, NodeTable, Numbers
from berth.config.model import Profile
from berth.events import Change
from berth.facts.pods import Pod, PodSpec
from berth.rules.base import MAX_SCORE, StaticRule, share_of_highest


def _untolerated(spec: PodSpec, nodes: NodeTable, *effects: str) -> Numbers:
    def count() -> Numbers:
        counts = nodes.zeros()
        for taint in nodes.tainted:
            if taint.effect in effects and not spec.tolerates(taint):
                counts[list(nodes.tainted[taint])] += 1
        return counts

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
