"""Nodes as numpy columns indexed by slot, so that a rule can answer for all of them at once."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from berth.cluster.multimap import Multimap
from berth.facts.cluster import Node
from berth.facts.selectors import NodeTerm, Requirement, Selector, Taint

Mask = NDArray[np.bool_]
Numbers = NDArray[np.int64]
Slots = NDArray[np.intp]
Value = TypeVar("Value")

# Quantities are capped here, at 9 PB, so that sums and percentages of them fit in 64 bits.
MAX_AMOUNT = 2**53
# No label has an empty key, so it can stand for the node's name.
NAME = ""

_MAX_LABEL_COLUMNS = 256
_MEMO_BYTES = 64 * 2**20


def resized(column: NDArray[Any], size: int) -> NDArray[Any]:
    """The column cut or zero-padded to this size."""
    fitted = np.zeros(size, column.dtype)
    fitted[: len(column)] = column[:size]
    return fitted


class Domains:
    """The values of one label. `codes[slot]` numbers the node's value, with 0 for a node that lacks it."""

    def __init__(self, key: str, size: int) -> None:
        self.key = key
        self.codes: Slots = np.zeros(size, np.intp)
        self.code_of: dict[str | None, int] = {None: 0}

    def __len__(self) -> int:
        return len(self.code_of)

    def record(self, node: Node) -> None:
        value = node.key if self.key == NAME else node.labels.get(self.key)
        self.codes[node.slot] = self.code_of.setdefault(value, len(self.code_of))

    def are_single_nodes(self) -> bool:
        """Whether no two nodes share a value, as with host names."""
        return bool(np.bincount(self.codes)[1:].max(initial=0) <= 1)

    def meeting(self, requirement: Requirement) -> Mask:
        accepted = np.zeros(len(self), np.bool_)
        if requirement.operator in ("Gt", "Lt"):
            accepted[:] = [requirement.accepts(value) for value in self.code_of]
        elif requirement.operator in ("In", "NotIn"):
            accepted[[self.code_of[value] for value in requirement.values if value in self.code_of]] = True
            accepted ^= requirement.operator == "NotIn"
        else:
            accepted[0] = True
            accepted ^= requirement.operator == "Exists"
        return accepted[self.codes]


class NodeTable:
    """Columns have `size` rows. Rows that are not `live` hold no node, and their values mean nothing."""

    def __init__(self) -> None:
        self.size = 0
        self.live: Mask = np.zeros(0, np.bool_)
        self.cordoned: Mask = np.zeros(0, np.bool_)
        self.name_hashes: Numbers = np.zeros(0, np.int64)
        self.names: list[str] = []
        self.slot_of: dict[str, int] = {}
        self.tainted: Multimap[Taint, int] = Multimap()
        # Each node's size for the image, by image name and slot.
        self.images: dict[str, dict[int, int]] = {}
        self._nodes: dict[str, Node] = {}
        self._allocatable: dict[str, Numbers] = {}
        self._domains: dict[str, Domains] = {}
        self._memo: dict[Hashable, Any] = {}
        self._memo_bytes = 0

    def __len__(self) -> int:
        return len(self._nodes)

    def put(self, node: Node) -> None:
        self.remove(node.key)
        slot = node.slot
        if slot >= self.size:
            self._grow(slot + 8 + slot // 16)
        self._nodes[node.key] = node
        self.slot_of[node.key], self.names[slot] = slot, node.key
        self.live[slot], self.cordoned[slot] = True, node.cordoned
        self.name_hashes[slot] = crc32(node.key.encode())
        for resource, amount in node.allocatable.items():
            if resource not in self._allocatable:
                self._allocatable[resource] = self.zeros()
            self._allocatable[resource][slot] = min(amount, MAX_AMOUNT)
        for taint in node.taints:
            self.tainted.add(taint, slot)
        for image, size in node.images.items():
            self.images.setdefault(image, {})[slot] = size
        for domains in self._domains.values():
            domains.record(node)
        # Values of departed nodes keep their codes, so churn would grow a column for ever.
        self._domains = {key: found for key, found in self._domains.items() if len(found) <= 2 * self.size}
        self._forget()

    def update(self, gone: list[Node], current: list[Node]) -> None:
        """`gone` has the old fact of every node that was removed or changed."""
        for node in gone:
            self.remove(node.key)
        for node in current:
            self.put(node)
        if gone:
            self._allocatable = {name: column for name, column in self._allocatable.items() if column.any()}

    def remove(self, name: str) -> None:
        node = self._nodes.pop(name, None)
        if node is None:
            return
        slot = self.slot_of.pop(name)
        self.live[slot], self.names[slot] = False, ""
        for column in self._allocatable.values():
            column[slot] = 0
        for taint in node.taints:
            self.tainted.discard(taint, slot)
        for image in node.images:
            del self.images[image][slot]
            if not self.images[image]:
                del self.images[image]
        for domains in self._domains.values():
            domains.codes[slot] = 0
        self._forget()

    def zeros(self) -> Numbers:
        return np.zeros(self.size, np.int64)

    def offers(self, resource: str) -> bool:
        return resource in self._allocatable

    def allocatable(self, resource: str) -> Numbers:
        column = self._allocatable.get(resource)
        return self.zeros() if column is None else column

    def domains(self, key: str) -> Domains:
        """Built on first use, then kept up to date in place."""
        if key not in self._domains:
            if len(self._domains) >= _MAX_LABEL_COLUMNS:
                del self._domains[next(iter(self._domains))]
            self._domains[key] = domains = Domains(key, self.size)
            for node in self._nodes.values():
                domains.record(node)
        return self._domains[key]

    def labelled(self, *keys: str) -> Mask:
        """The nodes that have all of these labels."""
        return self.matching(tuple(Requirement(key, "Exists") for key in keys))

    def matching(self, selector: Selector) -> Mask:
        def compute() -> Mask:
            mask = self.live.copy()
            for requirement in selector:
                mask &= self.domains(requirement.key).meeting(requirement)
                if not mask.any():
                    break
            return mask

        return self.memo(("selector", selector), compute)

    def matching_any(self, terms: tuple[NodeTerm, ...] | None) -> Mask:
        """The nodes that meet one of the terms; with None, every node."""
        if terms is None:
            return self.live
        mask = np.zeros(self.size, np.bool_)
        for term in terms:
            names = tuple(Requirement(NAME, name.operator, name.values) for name in term.names)
            if term.labels or names:
                mask |= self.matching(term.labels + names)
        return mask

    def memo(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Remember something worked out from nodes alone, until one changes. Callers must not alter it."""
        if (value := self._memo.get(key)) is None:
            value = compute()
            self._memo_bytes += 512 + getattr(value, "nbytes", 8 * self.size)
            if self._memo_bytes > _MEMO_BYTES:
                self._forget()
            self._memo[key] = value
        return cast(Value, value)

    def _forget(self) -> None:
        self._memo.clear()
        self._memo_bytes = 0

    def _grow(self, size: int) -> None:
        self.names += [""] * (size - self.size)
        self.size = size
        self.live, self.cordoned = resized(self.live, size), resized(self.cordoned, size)
        self.name_hashes = resized(self.name_hashes, size)
        self._allocatable = {name: resized(column, size) for name, column in self._allocatable.items()}
        for domains in self._domains.values():
            domains.codes = resized(domains.codes, size)
