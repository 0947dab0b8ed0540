"""Everything that travels on the log, and the life of a pod that it describes.

Facts says a pod is pending      watcher           cluster
a Batch lists it                 queue-sorter      batches
Candidates screen its nodes      filter-scorer     candidates
an Opinion vetoes or rescores    inline stages     opinions
Decisions place or reject it     replica-assigner  decisions
Outcomes say what the API said   binder            outcomes
Facts says it is bound, changed or gone, and only that ends the room held for it.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from berth.config.model import Config
from berth.facts.cluster import Budget, Namespace, Node, Owner, Service
from berth.facts.pods import Pod, PodQuery, PodSpec, shared
from berth.facts.storage import Attachment, Capacity, Claim, CsiDriver, CsiNode, StorageClass, Volume

FORMAT = 1


class Topic(StrEnum):
    CLUSTER = "cluster"
    SNAPSHOTS = "snapshots"
    BATCHES = "batches"
    CANDIDATES = "candidates"
    OPINIONS = "opinions"
    DECISIONS = "decisions"
    OUTCOMES = "outcomes"
    DEAD_LETTERS = "dead-letters"
    STATUS = "status"


class Model(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, ser_json_bytes="base64", val_json_bytes="base64")


# The watcher's events.

Kind = Literal[
    "nodes",
    "namespaces",
    "services",
    "owners",
    "budgets",
    "volumes",
    "claims",
    "storage_classes",
    "csi_nodes",
    "csi_drivers",
    "capacities",
    "attachments",
    "pods",
]
KINDS: tuple[Kind, ...] = get_args(Kind)


@dataclass(frozen=True, slots=True)
class Epoch:
    """A fresh start from the API server. Nothing published before it counts."""

    id: str
    # The uid of the cluster's `kube-system` namespace.
    cluster: str
    started: float
    # No log has scheduled these pods before, so no unknown decision about them can be under way.
    first: bool = False


class Facts(Model):
    """What changed in the cluster. Each object appears at most once in a record."""

    type: Literal["facts"] = "facts"
    # Set in the first record of an epoch or of a snapshot: readers start again from an empty world.
    epoch: Epoch | None = None
    config: Config | None = None
    # The watcher vouches until then that its view is whole and current and that it holds the Lease.
    valid_until: float | None = None
    # Why it cannot vouch, when `valid_until` is 0.
    doubt: str = ""
    # Keys by kind.
    removed: dict[str, tuple[str, ...]] = {}
    nodes: tuple[Node, ...] = ()
    namespaces: tuple[Namespace, ...] = ()
    services: tuple[Service, ...] = ()
    owners: tuple[Owner, ...] = ()
    budgets: tuple[Budget, ...] = ()
    volumes: tuple[Volume, ...] = ()
    claims: tuple[Claim, ...] = ()
    storage_classes: tuple[StorageClass, ...] = ()
    csi_nodes: tuple[CsiNode, ...] = ()
    csi_drivers: tuple[CsiDriver, ...] = ()
    capacities: tuple[Capacity, ...] = ()
    attachments: tuple[Attachment, ...] = ()
    # Declared before `pods`, which name their spec by id.
    specs: tuple[Annotated[PodSpec, AfterValidator(shared)], ...] = ()
    pods: tuple[Pod, ...] = ()

    @classmethod
    def of(cls, objects: Mapping[Kind, Iterable[Any]], **fields: Any) -> Self:
        """A record of these facts that carries each spec its pods use."""
        by_kind = {str(kind): tuple(facts) for kind, facts in objects.items()}
        specs = tuple(dict.fromkeys(pod.spec for pod in by_kind.get("pods", ())))
        return cls(specs=specs, **by_kind, **fields)


@dataclass(frozen=True, slots=True)
class Cursor:
    """A reader's place in a topic, with enough to resume there and to notice that the log was replaced."""

    # The next offset to read, and the CRC-32 of the record before it.
    offset: int = 0
    checksum: int | None = None
    # The term in force and the last record taken from it.
    term: int | None = None
    writer: str = ""
    sequence: int = 0


class SnapshotPart(Model):
    type: Literal["snapshot-part"] = "snapshot-part"
    snapshot: str
    facts: Facts


class SnapshotEnd(Model):
    """Completes a snapshot: its parts add up to the world that a reader of `cluster` has at `as_of`."""

    type: Literal["snapshot-end"] = "snapshot-end"
    snapshot: str
    first_offset: int
    parts: int
    as_of: Cursor


# The queue-sorter's and the filter-scorer's events.

# `resourceVersion` by pod key, in queue order.
PodVersions = dict[str, str]


class Batch(Model):
    """Pending pods to place next, as groups that each share a namespace and a spec."""

    type: Literal["batch"] = "batch"
    epoch: str
    cluster_offset: int
    term: int
    number: int
    # Batches below this number are answered or given up, so nobody should wait for them.
    lowest_wanted: int
    groups: tuple[PodVersions, ...]


class RuleMask(Model):
    """The nodes that a rule refuses: one bit per slot, the first slot in the first byte's highest bit."""

    rule: str
    reason: str
    refused: bytes


class RuleScores(Model):
    """A rule's scores before normalising: a little-endian 32-bit integer per slot."""

    rule: str
    raw: bytes


class Screening(Model):
    """What the rules that ignore other placements say of every node. Masks are in filter order."""

    masks: tuple[RuleMask, ...] = ()
    scores: tuple[RuleScores, ...] = ()

    @property
    def size(self) -> int:
        return sum(len(mask.refused) for mask in self.masks) + sum(len(found.raw) for found in self.scores)


class Candidates(Model):
    type: Literal["candidates"] = "candidates"
    batch: Batch
    cluster_offset: int
    screenings: tuple[Screening, ...]
    # For each of the batch's groups, its index in `screenings`; None where the scorer had none to give.
    screening_of: tuple[int | None, ...]


class Opinion(Model):
    """An inline stage's vetoes, and its scores from 0 to 100, under its own name as the rule's."""

    type: Literal["opinion"] = "opinion"
    stage: str
    epoch: str
    cluster_offset: int
    # As (term, number). None says that the stage may now think otherwise of the pods it has held up.
    batch: tuple[int, int] | None = None
    screenings: tuple[Screening, ...] = ()
    # Each pod's index in `screenings`. A pod of the batch that is left out goes round again.
    screening_of: dict[str, int] = {}

    @model_validator(mode="after")
    def _check_indexes(self) -> Self:
        if not all(0 <= index < len(self.screenings) for index in self.screening_of.values()):
            raise ValueError("screening_of points outside screenings")
        return self


# The replica-assigner's events.


class Change(StrEnum):
    """Something that may let a rejected pod fit."""

    NODE_ADDED = "node-added"
    NODE_REMOVED = "node-removed"
    NODE_LABELS = "node-labels"
    NODE_TAINTS = "node-taints"
    NODE_ALLOCATABLE = "node-allocatable"
    # A pod left a node or shrank, or room held for one was let go.
    ROOM_FREED = "room-freed"
    # A pod matching one of the rejection's `peers` came, went, was relabelled or began to terminate.
    PEERS = "peers"
    # A pod with required anti-affinity left a node.
    REPELLER_LEFT = "repeller-left"
    NAMESPACE_LABELS = "namespace-labels"
    # A Service or an owner changed, and with it the default spread constraints.
    SELECTORS = "selectors"
    # One of the pod's own claims changed.
    OWN_CLAIM = "own-claim"
    # Any storage object other than a claim changed.
    STORAGE = "storage"
    # An inline stage is back, or has changed its mind.
    POLICY = "policy"


@dataclass(frozen=True, slots=True)
class PodRef:
    """One version of a pending pod. Every write about it carries `uid` and `version` as preconditions."""

    key: str
    uid: str
    version: str
    scheduler: str
    generation: int = 0
    # It already has `PodScheduled=False`, so writing that again is no transition.
    waiting: bool = False

    @classmethod
    def of(cls, pod: Pod) -> Self:
        return cls(pod.key, pod.uid, pod.version, pod.spec.scheduler, pod.generation, pod.waiting is not None)


@dataclass(frozen=True, slots=True)
class VolumeChoice:
    """Give a claim this volume or, with no volume, have one provisioned for the placement's node."""

    claim: str
    claim_uid: str
    claim_version: str
    volume: str = ""
    volume_version: str = ""


@dataclass(frozen=True, slots=True)
class Placement:
    """Bind the pod. With `volumes`, only prepare those: a placement without follows when they are bound."""

    pod: PodRef
    node: str
    volumes: tuple[VolumeChoice, ...] = ()


@dataclass(frozen=True, slots=True)
class Victim:
    key: str
    uid: str


@dataclass(frozen=True, slots=True)
class Preemption:
    """Evict the victims, then nominate the pod for the node, with `message` as its condition."""

    pod: PodRef
    node: str
    message: str
    victims: tuple[Victim, ...] = ()


@dataclass(frozen=True, slots=True)
class Rejection:
    """Why some alike pods stay pending, and what would make them worth another try."""

    pods: PodVersions
    reason: str
    message: str
    # Those of `pods` whose status does not say this yet.
    announce: tuple[PodRef, ...] = ()
    # Whether announcing also clears `nominatedNodeName`.
    unnominate: bool = False
    rules: tuple[str, ...] = ()
    retry_on: tuple[Change, ...] = ()
    peers: tuple[PodQuery, ...] = ()
    # Roughly the microseconds it took to find this out, so that retries can be paced.
    effort: int = 0


@dataclass(frozen=True, slots=True)
class Withdrawal:
    """Move the pod's version and clear its nomination, so that no earlier decision about it can apply."""

    pod: PodRef
    message: str


@dataclass(frozen=True, slots=True)
class OpenHold:
    decision: Placement | Preemption
    since: float


class Decisions(Model):
    """One step of the assigner. A pod of the answered batch that is not mentioned is held or superseded."""

    type: Literal["decisions"] = "decisions"
    epoch: str
    cluster_offset: int
    time: float
    # Binders may bind and evict until then. Later records extend it.
    valid_until: float
    # The batch answered, as (term, number), and where its candidates are.
    batch: tuple[int, int] | None = None
    candidates_offset: int | None = None
    # Where the inline stages' opinions of it are, and the slots of nodes that changed after they looked.
    opinion_offsets: tuple[int, ...] = ()
    unjudged_slots: tuple[int, ...] = ()
    placements: tuple[Placement, ...] = ()
    preemptions: tuple[Preemption, ...] = ()
    rejections: tuple[Rejection, ...] = ()
    withdrawals: tuple[Withdrawal, ...] = ()
    # Keys of pods that the step had no time for.
    deferred: tuple[str, ...] = ()
    # A hold ended without its pod taking the room, or an inline stage asked for another round.
    released: bool = False
    # Every hold open before this step, so that recovery need read no further back.
    checkpoint: tuple[OpenHold, ...] | None = None
    # With a checkpoint: the release of Berth that is deciding.
    release: str = ""


# The binder's and the runner's events.


@dataclass(frozen=True, slots=True)
class Outcome:
    pod: str
    uid: str
    decisions_offset: int
    result: Literal["bound", "prepared", "nominated", "announced", "withdrawn", "superseded"]
    detail: str = ""


class Outcomes(Model):
    type: Literal["outcomes"] = "outcomes"
    outcomes: tuple[Outcome, ...]


class TermOpened(Model):
    """A copy takes over a single-writer topic. This record's offset is its term, and ends all earlier ones."""

    type: Literal["term-opened"] = "term-opened"
    release: str = ""


class DeadLetter(Model):
    """Points at a record that a stage could not use. The record is not copied: it may hold anything."""

    type: Literal["dead-letter"] = "dead-letter"
    topic: Topic
    offset: int
    problem: str


class Report(Model):
    """How one copy of a stage is doing. Each sends one every few seconds."""

    type: Literal["report"] = "report"
    stage: str
    active: bool
    lanes: int
    waiting_for: str
    # Records stored but not yet read.
    lag: int
    read_per_second: float
    written_per_second: float


class Gap(Model):
    """Never stored: the runner tells a stage that records of this topic are missing here."""

    type: Literal["gap"] = "gap"
    topic: Topic


StoredEvent = (
    Facts
    | SnapshotPart
    | SnapshotEnd
    | Batch
    | Candidates
    | Opinion
    | Decisions
    | Outcomes
    | TermOpened
    | DeadLetter
    | Report
)
Event = StoredEvent | Gap


class Envelope(Model):
    """The value of every record. On a single-writer topic, only records of the latest term count."""

    format: int
    # `<stage>/<host>/<random>`, new each time a copy starts or rebuilds.
    writer: str
    time: float
    term: int | None = None
    sequence: int = 0
    # The writer had read the topic up to here and found its term still in force.
    read_to: int = 0
    event: Annotated[StoredEvent, Field(discriminator="type")]
