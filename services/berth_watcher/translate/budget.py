"""How large a fact may be, so that no object can outgrow a record or slow every other pod down."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import TypeVar

import orjson

from berth.facts.pods import AffinityTerm, PodQuery, PodSpec

T = TypeVar("T")

MAX_FACT_BYTES = 4 * 2**20
MAX_SPEC_BYTES = 512 * 2**10
MAX_LABELS = 1024
# For text that the API server takes at any length.
MAX_NAME_CHARACTERS = 512
MAX_MESSAGE_CHARACTERS = 2**16

_MAX_TERMS = 128
_MAX_KEYS = 64
_MAX_VOLUMES = 256
_MERGED_PART_BYTES = 2048
_STANDARD_PREFIXES = ("kubernetes.io/", "topology.kubernetes.io/")


def encoded_size(value: object) -> int:
    return len(orjson.dumps(value))


def within_budget(spec: PodSpec) -> PodSpec:
    """The spec itself or, past a limit, what it takes from other pods, with the limit named as unsupported."""
    excess = next((f"more than {most:,} {what}" for count, most, what in _measures(spec) if count > most), "")
    if not excess:
        return spec
    # Shortest names first, which are `cpu` and `memory`.
    requests = dict(_fitting(sorted(spec.requests.items(), key=lambda request: len(request[0]))))
    return PodSpec(
        scheduler=spec.scheduler[:MAX_NAME_CHARACTERS],
        priority=spec.priority,
        gated=spec.gated,
        unsupported=(excess,),
        requests=requests,
        padded_requests={name: spec.padded_requests.get(name, 0) for name in ("cpu", "memory")},
        ports=_fitting(spec.ports),
        affinity=_coarsened([term for term in spec.affinity if term.repels and term.weight is None]),
        claims=_fitting(spec.claims[:_MAX_VOLUMES]),
        ephemeral_volumes=_fitting(spec.ephemeral_volumes[:_MAX_VOLUMES]),
        disks=_fitting(spec.disks[:_MAX_VOLUMES]),
        inline_attachables=_fitting(spec.inline_attachables[:_MAX_VOLUMES]),
    )


def _measures(spec: PodSpec) -> Iterator[tuple[int, int, str]]:
    """Each count, its limit and what it is of."""
    yield len(spec.affinity), _MAX_TERMS, "pod affinity and anti-affinity terms in spec.affinity"
    yield sum(len(term.pods.namespaces) for term in spec.affinity), 4096, "namespaces in spec.affinity"
    yield len(spec.spread), 32, "constraints in spec.topologySpreadConstraints"
    terms = [*(spec.required_nodes or ()), *(preference.term for preference in spec.preferred_nodes)]
    tests = [test for term in terms for test in (*term.labels, *term.names)]
    yield max(len(terms), len(tests)), 5000, "terms or expressions in spec.affinity.nodeAffinity"
    keys = {test.key for test in (*spec.node_selector, *tests)}
    keys |= {term.topology_key for term in spec.affinity} | {each.topology_key for each in spec.spread}
    yield len(keys), _MAX_KEYS, "node label keys in spec.nodeSelector, affinity and topologySpreadConstraints"
    yield len(spec.tolerations), 1024, "tolerations in spec.tolerations"
    yield len(spec.requests), 64, "resources in spec.containers[*].resources"
    yield len(spec.ports), 2048, "host ports in spec.containers[*].ports"
    yield len(spec.claims) + len(spec.ephemeral_volumes), _MAX_VOLUMES, "claims in spec.volumes"
    yield max(len(spec.disks), len(spec.inline_attachables)), _MAX_VOLUMES, "inline disks in spec.volumes"
    yield encoded_size(spec), MAX_SPEC_BYTES, "bytes of scheduling fields in spec"


def _fitting(items: Iterable[T], room: int = MAX_SPEC_BYTES) -> tuple[T, ...]:
    """The items, less those that would take their encoding past this many bytes."""
    kept = []
    for item in items:
        if (size := encoded_size(item) + 1) <= room:
            kept.append(item)
            room -= size
    return tuple(kept)


def _coarsened(terms: list[AffinityTerm]) -> tuple[AffinityTerm, ...]:
    """Required anti-affinity as it is if small, or else one term per topology key that repels no fewer pods."""
    if len(terms) <= _MAX_KEYS and encoded_size(terms) <= MAX_SPEC_BYTES // 8:
        return tuple(terms)
    queries: defaultdict[str, list[PodQuery]] = defaultdict(list)
    for term in terms:
        if term.pods.selector is not None:
            queries[term.topology_key].append(term.pods)
    standard_first = sorted(queries, key=lambda key: not key.startswith(_STANDARD_PREFIXES))
    return _fitting(
        AffinityTerm(key, _covering(queries[key]), repels=True) for key in standard_first[:_MAX_KEYS]
    )


def _covering(queries: list[PodQuery]) -> PodQuery:
    """A small query that selects every pod that any of these does."""
    common = set.intersection(*(set(query.selector or ()) for query in queries))
    selector = _fitting(sorted(common), _MERGED_PART_BYTES)
    namespaces = tuple(sorted({name for query in queries for name in query.namespaces}))
    listed = all(query.namespace_selector is None for query in queries)
    if listed and encoded_size(namespaces) <= _MERGED_PART_BYTES:
        return PodQuery(selector, namespaces)
    return PodQuery(selector, namespace_selector=())
