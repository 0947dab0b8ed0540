"""An explanation as a value. `berth why -o json` and the console show these fields as they are."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Refused:
    """The nodes that one rule was the first to refuse. A node may count under several of its reasons."""

    rule: str
    reasons: dict[str, int]
    nodes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class NearMiss:
    node: str
    # Each completes a sentence that starts with the node's name.
    obstacles: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Remedy:
    """One change that was tried, and the nodes that the pod fitted with it."""

    changes: Literal["pod", "node", "neighbour"]
    action: str
    nodes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Contender:
    node: str
    total: int
    # Weighted, by rule.
    scores: dict[str, int]


@dataclass(frozen=True, slots=True)
class Ranking:
    won_by: Literal["score", "tie-break", "nomination", "only-fit", "unexplained"]
    verdict: str
    # The chosen node, then the runners-up.
    contenders: tuple[Contender, ...]


@dataclass(frozen=True, slots=True)
class Assessment:
    """What the rules say of one pod in one state of the cluster."""

    nodes: int
    feasible: int
    refused: tuple[Refused, ...] = ()
    near_misses: tuple[NearMiss, ...] = ()
    remedies: tuple[Remedy, ...] = ()
    ranking: Ranking | None = None


@dataclass(frozen=True, slots=True)
class Entry:
    """A line of a timeline. A repeated event is listed once, with its first time and offset."""

    time: float
    stage: str
    what: str
    topic: str
    offset: int
    times: int = 1


@dataclass(frozen=True, slots=True)
class Eviction:
    time: float
    node: str
    preemptor: str
    victims: tuple[str, ...]


State = Literal[
    "pending",
    "nominated",
    "placed",
    "awaiting-volumes",
    "bound",
    "deleted",
    "gated",
    "unsupported",
    "other-scheduler",
    "unknown",
]


@dataclass(frozen=True, slots=True)
class PodExplanation:
    pod: str
    state: State
    summary: str
    uid: str = ""
    node: str = ""
    notes: tuple[str, ...] = ()
    # As of the decision if there was one, and otherwise as of the end of the log.
    assessment: Assessment | None = None
    # The assigner's latest word on a pod that it has not placed, which also covers preemption.
    rejection: str = ""
    evictions: tuple[Eviction, ...] = ()
    timeline: tuple[Entry, ...] = ()


@dataclass(frozen=True, slots=True)
class PendingGroup:
    """Alike pods, and the explanation of the first."""

    pods: tuple[str, ...]
    example: PodExplanation


@dataclass(frozen=True, slots=True)
class WorkloadExplanation:
    workload: str
    state: Literal["pending", "bound", "unknown"]
    summary: str
    # The node of each bound pod.
    bound: dict[str, str]
    bound_by_zone: dict[str, int]
    pending: tuple[str, ...]
    # The largest few.
    groups: tuple[PendingGroup, ...]


Explanation = PodExplanation | WorkloadExplanation
