"""Find the best node for each of some alike pods in turn.

The first pod costs a pass over all nodes. Each further pod redoes only what the last one changed: its own node
or, under spread and affinity, those rules' columns. The result is the same as starting afresh for every pod.
"""

import numpy as np

from berth.cluster.nodes import Mask, Numbers, Slots
from berth.events import Screening
from berth.placement.feasibility import Feasibility
from berth.rules.base import ALL, At, NodeScore, PerNode, RelativeScore, StaticRule, Subject, lesser, pick
from berth.rules.registry import SCORES, STATIC_RULES
from berth.rules.screening import unpack_scores

# A rank is the total score, then fewer pods, then a hash of the node's name, packed into one integer.
# Counting pods keeps a run of ties from piling onto one node.
_HASH_BITS, _CROWD_BITS = 14, 8
_FULL_CROWD = 2**_CROWD_BITS - 1
_SCORE_SHIFT = _HASH_BITS + _CROWD_BITS
_ATTEMPT_EFFORT = 300
_STATIC = {rule.name: rule for rule in STATIC_RULES}
_INLINE = StaticRule()


class _StaticScore(RelativeScore):
    far_reaching = False

    def __init__(self, rule: StaticRule, raw: Numbers) -> None:
        self._rule, self._raw = rule, raw

    def among(self, feasible: Slots) -> Numbers:
        return self._rule.normalise(self._raw[feasible])


class Attempt:
    """Valid until facts change or another attempt begins. Raises Unfit as Feasibility does."""

    def __init__(self, subject: Subject, screening: Screening) -> None:
        ledger, weights = subject.ledger, subject.profile.weights
        ledger.occupancy.census.trim()
        ledger.effort += _ATTEMPT_EFFORT
        self.subject = subject
        self.feasibility = Feasibility(subject, screening)
        self._scores: dict[str, NodeScore | RelativeScore] = {
            scores.rule: _StaticScore(
                _STATIC.get(scores.rule, _INLINE), unpack_scores(scores, ledger.nodes.size)
            )
            for scores in screening.scores
            if scores.rule in weights
        }
        for name, prepare in SCORES.items():
            if name in weights and (score := prepare(subject)):
                self._scores[name] = score
        weighted = [(weights[name] << _SCORE_SHIFT, score) for name, score in self._scores.items()]
        self._own = [(weight, score) for weight, score in weighted if isinstance(score, NodeScore)]
        relative = [(weight, score) for weight, score in weighted if isinstance(score, RelativeScore)]
        self._steady = [(weight, score) for weight, score in relative if not score.far_reaching]
        self._moving = [(weight, score) for weight, score in relative if score.far_reaching]

        self._own_ranks: Numbers | None = None
        self._mask: Mask | None = None
        self._mask_is_stale = True
        self._feasible: Slots = np.zeros(0, np.intp)
        # In the order of `_feasible`: everything but the far-reaching scores.
        self._ranks: Numbers = np.zeros(0, np.int64)

    def best(self) -> int | None:
        """The slot of the node that ranks first now, or None if no node is feasible."""
        feasible = self.feasible()
        if not len(feasible):
            return None
        ranks = self._ranks
        for weight, score in self._moving:
            ranks = ranks + weight * score.among(feasible)
        return int(feasible[ranks.argmax()])

    def placed(self, slot: int) -> None:
        """Take note that one of the pods is now on this node."""
        self._mask_is_stale |= self.feasibility.update(slot)
        if self._own_ranks is not None and self._mask is not None:
            rank = self._own_rank(slot)
            if self._mask[slot]:
                self._ranks[self._feasible.searchsorted(slot)] += rank - self._own_ranks[slot]
            self._own_ranks[slot] = rank

    def feasible(self) -> Slots:
        if self._mask_is_stale:
            self._mask_is_stale = False
            mask = self.feasibility.mask()
            if self._mask is None or mask.tobytes() != self._mask.tobytes():
                self._mask, self._feasible = mask.copy(), mask.nonzero()[0]
                self._rank_feasible()
        return self._feasible

    def scores(self) -> dict[str, Numbers]:
        """Each rule's weighted scores for the feasible nodes, of which there must be one."""
        feasible, (_, profile, ledger) = self.feasible(), self.subject
        scores: dict[str, NodeScore | RelativeScore] = {
            rule.name: _StaticScore(rule, ledger.nodes.zeros()) for rule in STATIC_RULES
        }
        return {
            name: profile.weights[name]
            * (
                (score.at(ALL) + ledger.nodes.zeros())[feasible]
                if isinstance(score, NodeScore)
                else score.among(feasible)
            )
            for name, score in (scores | self._scores).items()
            if name in profile.weights
        }

    def _rank_feasible(self) -> None:
        if not len(self._feasible):
            return
        if self._own_ranks is None:
            self._own_ranks = self._own_rank(ALL)
        self._ranks = self._own_ranks.take(self._feasible)
        for weight, score in self._steady:
            self._ranks += weight * score.among(self._feasible)

    def _own_rank(self, at: At) -> PerNode:
        ledger = self.subject.ledger
        crowd = lesser(pick(ledger.occupancy.usage.requested["pods"], at), _FULL_CROWD)
        rank = ((_FULL_CROWD - crowd) << _HASH_BITS) + (
            pick(ledger.nodes.name_hashes, at) & (2**_HASH_BITS - 1)
        )
        for weight, score in self._own:
            rank = rank + weight * score.at(at)
        return rank
