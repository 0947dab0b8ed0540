"""The specs worked out lately, so that alike pods are read once."""

from collections import OrderedDict
from typing import NamedTuple

import orjson

from berth.facts.pods import PodSpec, shared
from berth_watcher.translate.budget import encoded_size, within_budget
from berth_watcher.translate.excerpt import Json
from berth_watcher.translate.pod_spec import PodFields


class _Entry(NamedTuple):
    spec: PodSpec
    size: int


class SpecCache:
    """Bounded by the encoded bytes of the excerpts and specs it holds. The least recently used go first."""

    def __init__(self, max_bytes: int) -> None:
        self._room = max_bytes
        self._entries: OrderedDict[tuple[object, ...], _Entry] = OrderedDict()

    def spec(self, fields: Json, namespace: str, infeasible: bool, unsupported: tuple[str, ...]) -> PodSpec:
        try:
            serialised = orjson.dumps(fields)
        except orjson.JSONEncodeError:  # YAML can hold more than JSON, such as an integer beyond 64 bits.
            return _work_out(fields, namespace, infeasible, unsupported)
        # Only affinity reads the namespace. Other pods share an entry across namespaces.
        key = (serialised, namespace if "affinity" in fields["spec"] else "", infeasible, unsupported)
        if entry := self._entries.get(key):
            self._entries.move_to_end(key)
            return entry.spec
        spec = _work_out(orjson.loads(serialised), namespace, infeasible, unsupported)
        self._entries[key] = entry = _Entry(spec, len(serialised) + encoded_size(spec))
        self._room -= entry.size
        while self._room < 0:
            self._room += self._entries.popitem(last=False)[1].size
        return spec


def _work_out(fields: Json, namespace: str, infeasible: bool, unsupported: tuple[str, ...]) -> PodSpec:
    return shared(within_budget(PodFields.parse(fields).fact(namespace, infeasible, unsupported)))
