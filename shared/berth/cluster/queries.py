"""Find the selectors that match a pod without trying every selector."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import islice
from typing import Generic, TypeVar

from berth.cluster.world import World
from berth.facts.pods import Pod, PodQuery

Item = TypeVar("Item", bound=Hashable)

# (namespace, label key, label value), where None stands for any.
Anchor = tuple[str | None, str | None, str | None]

# Anchors are namespaces times values. A requirement with more than a few values is used only up to this many.
_MAX_ANCHORS = 256
_FEW_VALUES = 4
_MAX_CHOICES = 8


def anchors_of_pod(pod: Pod, namespace: str | None) -> list[Anchor]:
    return [(namespace, None, None), *((namespace, key, value) for key, value in pod.labels.items())]


def rarest_anchors(
    query: PodQuery, namespaces: Iterable[str | None], crowd: Callable[[Anchor], int]
) -> list[Anchor]:
    """Every matching pod in these namespaces has exactly one of the anchors returned."""
    if query.selector is None:
        return []
    distinct = set(namespaces)
    usable = (
        requirement
        for requirement in query.selector
        if requirement.operator == "In"
        and (
            len(requirement.values) <= _FEW_VALUES or len(requirement.values) * len(distinct) <= _MAX_ANCHORS
        )
    )
    choices: list[list[Anchor]] = [
        [(namespace, requirement.key, value) for namespace in distinct for value in set(requirement.values)]
        for requirement in islice(usable, _MAX_CHOICES)
    ]
    everything: list[Anchor] = [(namespace, None, None) for namespace in distinct]
    return min(choices, key=lambda anchors: sum(map(crowd, anchors)), default=everything)


class QueryIndex(Generic[Item]):
    """Items filed under a label that every pod matching their query must have."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._filed: dict[Anchor, dict[Item, PodQuery]] = {}
        self._anchors: dict[Item, list[Anchor]] = {}

    def add(self, item: Item, query: PodQuery) -> None:
        self.discard(item)
        namespaces = query.namespaces if query.namespace_selector is None else [None]
        self._anchors[item] = rarest_anchors(
            query, namespaces, lambda anchor: len(self._filed.get(anchor, ()))
        )
        for anchor in self._anchors[item]:
            self._filed.setdefault(anchor, {})[item] = query

    def discard(self, item: Item) -> None:
        for anchor in self._anchors.pop(item, ()):
            del self._filed[anchor][item]
            if not self._filed[anchor]:
                del self._filed[anchor]

    def matching(self, pod: Pod) -> Iterator[Item]:
        if not self._filed:
            return
        for anchor in anchors_of_pod(pod, pod.namespace) + anchors_of_pod(pod, None):
            for item, query in self._filed.get(anchor, {}).items():
                if self._world.selects(query, pod):
                    yield item
