"""The specs in use, by the fields they were worked out from, so that alike pods are read once."""

from hashlib import blake2b
from weakref import WeakValueDictionary

import orjson

from berth.facts.pods import PodSpec, shared
from berth_watcher.translate.budget import within_budget
from berth_watcher.translate.excerpt import Json
from berth_watcher.translate.pod_spec import PodFields

# Pods that differ only in fields that scheduling ignores share a spec but not an entry.
_MAX_ENTRIES = 50_000


class SpecCache:
    """An entry lasts only as long as some pod has its spec."""

    def __init__(self) -> None:
        self._specs: WeakValueDictionary[tuple[object, ...], PodSpec] = WeakValueDictionary()

    def __len__(self) -> int:
        return len(self._specs)

    def spec(self, fields: Json, namespace: str, infeasible: bool, unsupported: tuple[str, ...]) -> PodSpec:
        try:
            serialised = orjson.dumps(fields)
        except orjson.JSONEncodeError:  # YAML can hold more than JSON, such as an integer beyond 64 bits.
            return _work_out(fields, namespace, infeasible, unsupported)
        # Only affinity reads the namespace. Other pods share an entry across namespaces.
        scope = namespace if "affinity" in fields["spec"] else ""
        key = (blake2b(serialised, digest_size=16).digest(), scope, infeasible, unsupported)
        if (spec := self._specs.get(key)) is None:
            if len(self._specs) >= _MAX_ENTRIES:
                self._specs.clear()
            spec = self._specs[key] = _work_out(orjson.loads(serialised), namespace, infeasible, unsupported)
        return spec


def _work_out(fields: Json, namespace: str, infeasible: bool, unsupported: tuple[str, ...]) -> PodSpec:
    return shared(within_budget(PodFields.parse(fields).fact(namespace, infeasible, unsupported)))
