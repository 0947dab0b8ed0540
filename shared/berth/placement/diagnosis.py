"""Why nodes were refused, in kube-scheduler's words, and what could change that."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from berth.events import Change
from berth.facts.pods import PodQuery
from berth.rules.base import ALL, At, Check, PerNode


class Diagnosis:
    def __init__(self) -> None:
        self.reasons: Counter[str] = Counter()
        self.rules: set[str] = set()
        self.retry_on: set[Change] = {Change.NODE_ADDED}
        self.peers: dict[PodQuery, None] = {}

    def examine(self, checks: Iterable[Check], among: PerNode, at: At = ALL) -> tuple[PerNode, PerNode]:
        """Charge each node to the first check that refuses it. Returns those that pass, and those beyond help."""
        hopeless = among & False
        for check in checks:
            entering = among
            for refusal in check.refusals(at):
                charged = refusal.nodes & (entering if check.reports_all else among)
                if count := int(np.count_nonzero(charged)):
                    beyond_help = charged & refusal.hopeless
                    among, hopeless = among & ~charged, hopeless | beyond_help
                    self._charge(check, refusal.reason, count, int(np.count_nonzero(beyond_help)) < count)
        return among, hopeless

    def note(self, reason: str, nodes: PerNode) -> None:
        if count := int(np.count_nonzero(nodes)):
            self.reasons[reason] += count

    def summary(self, node_count: int) -> str:
        body = ", ".join(sorted(f"{count} {reason}" for reason, count in self.reasons.items()))
        return f"0/{node_count} nodes are available: {body}."

    def _charge(self, check: Check, reason: str, count: int, room_helps: bool) -> None:
        self.reasons[reason] += count
        self.rules.add(check.rule)
        self.retry_on.update(
            change for change in check.retry_on if room_helps or change is not Change.ROOM_FREED
        )
        self.peers.update(dict.fromkeys(check.peers))
