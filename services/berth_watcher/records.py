"""Packs facts into records that are quick to decode and far below a broker's size limit."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import orjson
from pydantic_core import to_json

from berth.cluster.world import World
from berth.events import KINDS, Facts, Kind
from berth.facts.pods import Pod, PodSpec

FULL_OBJECTS = 500
FULL_BYTES = 400 * 2**10
# A pod's field names, and the values whose length has a small limit.
POD_FIXED_BYTES = 300


class Draft:
    """A record being filled."""

    def __init__(self) -> None:
        self.count = 0
        self._bytes = 0
        self._objects: defaultdict[Kind, list[Any]] = defaultdict(list)
        self._removed: defaultdict[str, list[str]] = defaultdict(list)
        self._specs: set[PodSpec] = set()

    @property
    def full(self) -> bool:
        return self.count >= FULL_OBJECTS or self._bytes >= FULL_BYTES

    def add(self, kind: Kind, fact: Any) -> None:
        self._objects[kind].append(fact)
        self.count += 1
        self._bytes += self._added_bytes(fact) if kind == "pods" else len(to_json(fact))

    def remove(self, kind: Kind, key: str) -> None:
        self._removed[kind].append(key)
        self.count += 1
        self._bytes += len(key)

    def finish(self, **fields: Any) -> Facts:
        return Facts.of(self._objects, removed=self._removed, **fields)

    def _added_bytes(self, pod: Pod) -> int:
        size = POD_FIXED_BYTES + len(orjson.dumps((pod.key, pod.labels, pod.node, pod.owner, pod.waiting)))
        if pod.spec not in self._specs:
            self._specs.add(pod.spec)
            size += len(orjson.dumps(pod.spec))
        return size


def whole_world(world: World) -> Iterator[Facts]:
    """Records that make this world out of any other."""
    heading: dict[str, Any] = {
        "epoch": world.epoch,
        "config": world.config,
        "valid_until": world.valid_until,
        "doubt": world.doubt,
    }
    draft = Draft()
    for kind in KINDS:
        for fact in world.of_kind(kind).values():
            if draft.full:
                yield draft.finish(**heading)
                draft, heading = Draft(), {}
            draft.add(kind, fact)
    yield draft.finish(**heading)
