"""A pod is an identity, labels and a spec. Alike pods share one spec, in memory and in a record."""

from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Annotated
from weakref import WeakValueDictionary

import orjson
from pydantic import PlainSerializer, PlainValidator

from berth.facts.selectors import Labels, NodePreference, NodeTerm, Selector, Taint, Toleration

# CPU in millicores, everything else in whole units.
Resources = dict[str, int]
# The names in `PodSpec.needs` that this release obeys.
FEATURES: frozenset[str] = frozenset()


@dataclass(frozen=True, slots=True)
class HostPort:
    port: int
    protocol: str = "TCP"
    address: str = "0.0.0.0"


@dataclass(frozen=True, slots=True)
class SpreadConstraint:
    topology_key: str
    max_skew: int
    hard: bool
    selector: Selector | None = None
    match_label_keys: tuple[str, ...] = ()
    min_domains: int = 1
    honors_affinity: bool = True
    honors_taints: bool = False


@dataclass(frozen=True, slots=True)
class PodQuery:
    """Pods that match `selector`, in the listed namespaces or in those matching `namespace_selector`."""

    selector: Selector | None
    namespaces: tuple[str, ...] = ()
    namespace_selector: Selector | None = None


@dataclass(frozen=True, slots=True)
class AffinityTerm:
    """One term of pod affinity or, if it `repels`, of anti-affinity. A required term has no weight."""

    topology_key: str
    pods: PodQuery
    repels: bool = False
    weight: int | None = None


@dataclass(frozen=True, slots=True)
class Disk:
    """An inline volume that pods on one node may share only if all of them mount it `shareable`."""

    identity: str
    shareable: bool = False


@dataclass(frozen=True, slots=True)
class Attachable:
    """A volume as its CSI driver knows it, for counting against a node's attach limit."""

    driver: str
    handle: str
    # The plugin that the volume was written for, if the driver has taken its place.
    in_tree_plugin: str = ""


@dataclass(frozen=True, slots=True, eq=False, weakref_slot=True)
class PodSpec:
    """All that scheduling reads of a pod's spec. Get one from `shared`, then compare by identity."""

    id: str = ""
    scheduler: str = "default-scheduler"
    priority: int = 0
    may_preempt: bool = True
    gated: bool = False
    # Fields that constrain placement and that this release cannot obey, such as `spec.resourceClaims`.
    unsupported: tuple[str, ...] = ()
    # Features added to the format that constrain this pod. A reader that lacks one must not place it.
    needs: tuple[str, ...] = ()
    requests: Resources = field(default_factory=dict)
    # NodeResourcesFit's score pads containers that request no CPU or memory. It pads a pod already on
    # a node and the pod being scored differently when there are pod-level requests.
    padded_requests: Resources = field(default_factory=dict)
    scored_requests: Resources = field(default_factory=dict)
    node_selector: Selector = ()
    required_nodes: tuple[NodeTerm, ...] | None = None
    preferred_nodes: tuple[NodePreference, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    # One for each init and regular container, with `:latest` added where there is no tag.
    images: tuple[str, ...] = ()
    ports: tuple[HostPort, ...] = ()
    spread: tuple[SpreadConstraint, ...] = ()
    affinity: tuple[AffinityTerm, ...] = ()
    claims: tuple[str, ...] = ()
    # Names of generic ephemeral volumes; the claim of each is `<pod name>-<volume name>`.
    ephemeral_volumes: tuple[str, ...] = ()
    disks: tuple[Disk, ...] = ()
    inline_attachables: tuple[Attachable, ...] = ()

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)


_specs: WeakValueDictionary[str, PodSpec] = WeakValueDictionary()


def shared(spec: PodSpec) -> PodSpec:
    """The one spec in memory with this content. Its id is a digest of that content."""
    if not spec.id:
        digest = blake2b(orjson.dumps(spec, option=orjson.OPT_SORT_KEYS), digest_size=12)
        spec = replace(spec, id=digest.hexdigest())
    if lacking := [f"{need} (from a newer release)" for need in spec.needs if need not in FEATURES]:
        spec = replace(spec, unsupported=tuple(dict.fromkeys([*spec.unsupported, *lacking])))
    return _specs.setdefault(spec.id, spec)


def _resolve(reference: object) -> PodSpec:
    spec = _specs.get(reference) if isinstance(reference, str) else reference
    if not isinstance(spec, PodSpec):
        raise ValueError("names a spec that the record does not carry")
    return spec


@dataclass(frozen=True, slots=True)
class Waiting:
    """A pending pod's `PodScheduled=False` condition."""

    reason: str
    message: str


@dataclass(frozen=True, slots=True)
class Pod:
    """A pod that has not finished. Fields marked pending-only are left at their defaults once it is bound."""

    key: str
    uid: str
    spec: Annotated[
        PodSpec,
        PlainValidator(_resolve, json_schema_input_type=str),
        PlainSerializer(lambda spec: spec.id, return_type=str),
    ]
    labels: Labels = field(default_factory=dict)
    node: str = ""
    terminating: bool = False
    # Terminating because a scheduler preempted it.
    preempted: bool = False
    # `status.startTime`, in seconds since the epoch.
    started: int | None = None
    # The controller owner, as `Kind/name`.
    controller: str = ""
    # Pending only.
    version: str = ""
    generation: int = 0
    created: int = 0
    owner: str = ""
    nominated: str = ""
    waiting: Waiting | None = None

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    @property
    def name(self) -> str:
        return self.key.partition("/")[2]

    @property
    def claim_keys(self) -> list[str]:
        """Every claim the pod mounts, ephemeral ones included."""
        return [f"{self.namespace}/{claim}" for claim in self.spec.claims] + [
            f"{self.key}-{volume}" for volume in self.spec.ephemeral_volumes
        ]
