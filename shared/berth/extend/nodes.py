"""The nodes as an inline stage sees them: one row each, with no slots and no holes."""

from collections.abc import Callable, Iterable, Iterator
from math import isfinite, nan
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from berth.cluster.nodes import MAX_AMOUNT
from berth.facts.cluster import Node

_MAX_COLUMNS = 256


class Nodes:
    """Every node, as facts to loop over and as read-only numpy columns, all in the same order."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._nodes = tuple(nodes)
        self._columns: dict[tuple[str, str], NDArray[Any]] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Node]:
        return iter(self._nodes)

    @property
    def names(self) -> NDArray[np.str_]:
        return self._column(("names", ""), np.str_, lambda node: node.key)

    def has_label(self, key: str) -> NDArray[np.bool_]:
        return self._column(("has", key), np.bool_, lambda node: key in node.labels)

    def label(self, key: str) -> NDArray[np.str_]:
        """The label's value, or "" on a node without it."""
        return self._column(("label", key), np.str_, lambda node: node.labels.get(key, ""))

    def number(self, key: str) -> NDArray[np.float64]:
        """The label's value as a number, or NaN where it is missing or is not one."""
        return self._column(("number", key), np.float64, lambda node: _number(node.labels.get(key, "")))

    def allocatable(self, resource: str) -> NDArray[np.int64]:
        """CPU in millicores, anything else in whole units. Pods on the node are not subtracted."""
        return self._column(
            ("allocatable", resource),
            np.int64,
            lambda node: min(node.allocatable.get(resource, 0), MAX_AMOUNT),
        )

    def _column(self, key: tuple[str, str], dtype: DTypeLike, value: Callable[[Node], Any]) -> NDArray[Any]:
        if key not in self._columns:
            if len(self._columns) >= _MAX_COLUMNS:
                self._columns.clear()
            self._columns[key] = column = np.array([value(node) for node in self._nodes], dtype)
            column.flags.writeable = False
        return self._columns[key]


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        return nan
    return number if isfinite(number) else nan
