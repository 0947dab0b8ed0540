"""What a rule is made of.

A static rule looks at nodes alone, so the filter-scorer runs it. The others read the Ledger: each is a function
from a Subject to a check or a score, or to None when it has nothing to say of that pod. Checks and scores keep no
counts of their own. They read live ones, so they stay right as pods are placed or removed.
"""

from collections.abc import Hashable, Iterator, Sequence
from functools import reduce
from operator import or_
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth.cluster.nodes import Mask, NodeTable, Numbers, Slots
from berth.config.model import Profile
from berth.events import Change, VolumeChoice
from berth.facts.pods import Pod, PodQuery
from berth.placement.ledger import Ledger

# One slot or ALL. Indexing columns with it lets the same expression answer for one node or for every node.
At = int | slice
ALL = slice(None)
# An array for ALL, a numpy scalar for one slot.
PerNode = Any

MAX_SCORE = 100
# The effort of one term, constraint or expression. It is charged cached or not, so that replay decides alike.
TERM_EFFORT = 50


class Subject(NamedTuple):
    """The pod being placed, which stands for all those alike, and where."""

    pod: Pod
    profile: Profile
    ledger: Ledger


class StaticRule:
    name: ClassVar[str]
    retry_on: ClassVar[tuple[Change, ...]] = ()

    def refusals(self, pod: Pod, profile: Profile, nodes: NodeTable) -> Iterator[tuple[str, Mask]]:
        """Each reason with the nodes it refuses."""
        yield from ()

    def raw_scores(self, pod: Pod, profile: Profile, nodes: NodeTable) -> Numbers | None:
        """None stands for zeros."""
        return None

    def normalise(self, raw: Numbers) -> Numbers:
        """Scores from 0 to 100, given the raw scores of the feasible nodes."""
        return raw.clip(0, MAX_SCORE)


class Refusal(NamedTuple):
    reason: str
    nodes: PerNode
    # Where evicting pods could not help.
    hopeless: PerNode = False


class Unfit(Exception):
    """The pod can go nowhere, whatever the nodes are like."""

    def __init__(self, rule: str, message: str, *retry_on: Change) -> None:
        super().__init__(message)
        self.rule = rule
        self.retry_on = retry_on


class Check:
    """One rule's filter for one subject."""

    rule: str
    # The changes that may lift a refusal, besides a new node.
    retry_on: tuple[Change, ...]
    # The pods that Change.PEERS is about.
    peers: tuple[PodQuery, ...] = ()
    # Placing a pod can change the answer for nodes other than its own.
    far_reaching = False
    # A node is charged with every refusal that applies, not just the first.
    reports_all = False
    # The subjects of the tallies that it reads, if it is not far-reaching.
    counted: Sequence[Hashable] = ()

    def refusals(self, at: At) -> Iterator[Refusal]:
        raise NotImplementedError

    def unsure_after_evictions(self) -> PerNode | None:
        """The nodes that it may refuse once they lose some pods. All others are sure to pass.

        None if it can tell exactly, for all nodes at once, when those pods are taken out of `counted` and usage.
        """
        return self._refusing_now() if self.far_reaching else None

    def _refusing_now(self) -> PerNode:
        return reduce(or_, (refusal.nodes for refusal in self.refusals(ALL)), np.False_)

    def volumes_for(self, slot: int) -> tuple[VolumeChoice, ...]:
        """What must be arranged before the pod can be bound to this node."""
        return ()


class NodeScore:
    """A score that depends on the node alone."""

    def at(self, at: At) -> PerNode:
        raise NotImplementedError


class RelativeScore:
    """A score that ranks the feasible nodes against each other."""

    # Placing one of the subject's pods can change it, even if the feasible nodes stay the same.
    far_reaching = True

    def among(self, feasible: Slots) -> Numbers:
        """Scores in the order of `feasible`, which is the same array for as long as the set is the same."""
        raise NotImplementedError


def pick(column: NDArray[Any], at: At) -> PerNode:
    """Like `column[at]`, but one slot gives a Python number, whose arithmetic is ten times quicker."""
    return column if isinstance(at, slice) else column.item(at)


def lesser(one: PerNode, other: PerNode) -> PerNode:
    return np.minimum(one, other) if isinstance(one, np.ndarray) else min(one, other)


def share_of_highest(raw: Numbers) -> Numbers:
    highest = raw.max()
    return raw * MAX_SCORE // highest if highest else np.zeros_like(raw)
