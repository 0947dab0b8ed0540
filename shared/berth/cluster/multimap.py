"""A set of values for each key, with no entry left behind for a key that has none."""

from collections.abc import Hashable, Iterator, Set
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=Hashable)


class Multimap(Generic[Key, Value]):
    """Values come back in the order added."""

    def __init__(self) -> None:
        self._values: dict[Key, dict[Value, None]] = {}

    def __getitem__(self, key: Key) -> Set[Value]:
        return self._values.get(key, {}).keys()

    def __iter__(self) -> Iterator[Key]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def add(self, key: Key, value: Value) -> None:
        self._values.setdefault(key, {})[value] = None

    def discard(self, key: Key, value: Value) -> None:
        if (values := self._values.get(key)) is not None:
            values.pop(value, None)
            if not values:
                del self._values[key]

    def mark(self, key: Key, value: Value, present: bool) -> None:
        (self.add if present else self.discard)(key, value)
