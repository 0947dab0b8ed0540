"""Typed access to the fields that defaulting and expansion read, so that a wrong one is reported by name."""

from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

from berth.facts.selectors import Selector
from berth.manifest.errors import BadField
from berth.manifest.quantity import thousandths
from berth.manifest.selectors import LabelSelector

Object = dict[str, Any]
Value = TypeVar("Value")

_WORDS: dict[type, str] = {
    dict: "a mapping",
    list: "a list",
    str: "a string (quote it if it looks like a number or a boolean)",
    int: "a whole number",
    bool: "true or false",
}


class Fields(NamedTuple):
    """A mapping and the path to it. A null field counts as missing, as it does for the API server."""

    values: Object
    path: str = ""

    def wrong(self, name: str, problem: str) -> BadField:
        return BadField(self.path + name, problem)

    def has(self, name: str) -> bool:
        return self.values.get(name) is not None

    def child(self, name: str) -> "Fields":
        return Fields(self._get(name, dict, {}), f"{self.path}{name}.")

    def children(self, name: str) -> list["Fields"]:
        return [
            Fields(item, f"{self.path}{name}[{index}].") for index, item in enumerate(self._list(name, dict))
        ]

    def text(self, name: str) -> str:
        return self._get(name, str, "")

    def texts(self, name: str) -> list[str]:
        return self._list(name, str)

    def flag(self, name: str) -> bool:
        return self._get(name, bool, False)

    def integer(self, name: str, default: int = 0) -> int:
        return self._get(name, int, default)

    def amount(self, name: str, default: int = 0) -> int:
        if (number := self.integer(name, default)) < 0:
            raise self.wrong(name, "should not be negative")
        return number

    def labels(self, name: str) -> dict[str, str]:
        labels = self.child(name)
        return {key: labels.text(key) for key in labels.values}

    def quantities(self, name: str) -> Object:
        """Checked here, so that a bad amount is blamed on its own field and not on one it was copied to."""
        amounts = self.child(name)
        for resource, amount in amounts.values.items():
            try:
                thousandths(amount)
            except ValueError as error:
                raise amounts.wrong(resource, str(error)) from None
        return amounts.values

    def selector(self, name: str) -> Selector:
        return LabelSelector.parse(self.child(name).values, self.path + name).fact()

    def with_defaults(self, defaults: Mapping[str, Any]) -> Object:
        return self.values | {name: value for name, value in defaults.items() if not self.has(name)}

    def _get(self, name: str, expected: type[Value], default: Value) -> Value:
        value = self.values.get(name)
        if value is None:
            return default
        if type(value) is not expected:
            raise self.wrong(name, f"should be {_WORDS[expected]}")
        return value

    def _list(self, name: str, expected: type[Value]) -> list[Value]:
        items: list[Value] = self._get(name, list, [])
        for index, item in enumerate(items):
            if type(item) is not expected:
                raise self.wrong(f"{name}[{index}]", f"should be {_WORDS[expected]}")
        return items
