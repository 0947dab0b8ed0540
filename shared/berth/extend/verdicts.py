"""Check a Verdict, which may hold anything, and pack it by slot for the log."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from berth.events import RuleMask, RuleScores, Screening
from berth.extend.inline import Verdict
from berth.extend.nodes import Nodes
from berth.facts.cluster import Node
from berth.rules.base import MAX_SCORE

MAX_REASONS = 32
MAX_REASON_CHARACTERS = 200


class Packer:
    """For one stage and one state of the nodes."""

    def __init__(self, stage: str, nodes: Iterable[Node]) -> None:
        self.nodes = Nodes(sorted(nodes, key=lambda node: node.slot))
        self._stage = stage
        self._slots = np.array([node.slot for node in self.nodes], np.intp)

    def pack(self, verdict: Verdict) -> Screening:
        """Raises an error, in words for the stage's author, rather than guess what a verdict means."""
        if not isinstance(verdict, Verdict):
            raise TypeError(f"judge returned {type(verdict).__name__}, not a Verdict")
        if len(verdict.vetoes) > MAX_REASONS:
            raise ValueError(f"a verdict may give up to {MAX_REASONS} reasons, not {len(verdict.vetoes)}")
        masks, allowed = [], np.ones(len(self.nodes), np.bool_)
        for reason, values in verdict.vetoes.items():
            vetoed = self._column(values, "a veto", "b", "True or False")
            if vetoed.any():
                allowed &= ~vetoed
                refused = np.packbits(self._by_slot(vetoed)).tobytes()
                masks.append(RuleMask(rule=self._stage, reason=_one_line(reason), refused=refused))
        scores = () if verdict.scores is None else self._scores(verdict.scores, allowed)
        return Screening(masks=tuple(masks), scores=scores)

    def _scores(self, values: ArrayLike, allowed: NDArray[np.bool_]) -> tuple[RuleScores, ...]:
        scores = np.where(allowed, self._column(values, "scores", "iuf", "a number"), 0).round()
        if (wrong := ~((scores >= 0) & (scores <= MAX_SCORE))).any():
            name, score = self.nodes.names[wrong][0], scores[wrong][0]
            raise ValueError(f"scores run from 0 to {MAX_SCORE}, but {name} got {score:g}")
        return (RuleScores(rule=self._stage, raw=self._by_slot(scores.astype("<i4")).tobytes()),)

    def _column(self, values: ArrayLike, what: str, kinds: str, wanted: str) -> NDArray[Any]:
        column, count = np.asarray(values), len(self.nodes)
        if column.dtype.kind not in kinds or column.shape not in ((), (count,)):
            raise ValueError(f"{what} should have {wanted} for each of the {count} nodes")
        return np.broadcast_to(column, count)

    def _by_slot(self, column: NDArray[Any]) -> NDArray[Any]:
        spread = np.zeros(self._slots[-1] + 1, column.dtype)
        spread[self._slots] = column
        return spread


def _one_line(reason: str) -> str:
    printable = "".join(each if each.isprintable() else " " for each in reason[:MAX_REASON_CHARACTERS])
    return " ".join(printable.split())
