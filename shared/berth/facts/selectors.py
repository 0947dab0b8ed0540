"""Label selectors, node selectors, taints and tolerations, and what it means to match one."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

Labels = dict[str, str]
Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")


def as_int64(text: str) -> int | None:
    """The number as Go would parse it, which is stricter than `int`."""
    return int(text) if _INTEGER.fullmatch(text) and -(2**63) <= int(text) < 2**63 else None


@dataclass(frozen=True, slots=True, order=True)
class Requirement:
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def accepts(self, value: str | None) -> bool:
        """Whether a label with this value, or None for no such label, meets the requirement."""
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
        number, bound = as_int64(value or ""), as_int64(self.values[0] if self.values else "")
        if number is None or bound is None:
            return False
        return number > bound if self.operator == "Gt" else number < bound


# All requirements must hold, so an empty selector matches everything.
# Where the API lets a selector be missing, the fact has None, which matches nothing.
Selector = tuple[Requirement, ...]


def selector_of(labels: Mapping[str, str]) -> Selector:
    return tuple(Requirement(key, "In", (value,)) for key, value in sorted(labels.items()))


def matches(selector: Selector | None, labels: Mapping[str, str]) -> bool:
    if selector is None:
        return False
    for requirement in selector:  # noqa: SIM110 - twice as quick as all(), on a hot path
        if not requirement.accepts(labels.get(requirement.key)):
            return False
    return True


@dataclass(frozen=True, slots=True)
class NodeTerm:
    """Requirements on a node's labels and on its name. A term with none matches no node."""

    labels: Selector = ()
    names: Selector = ()


@dataclass(frozen=True, slots=True)
class NodePreference:
    weight: int
    term: NodeTerm


@dataclass(frozen=True, slots=True)
class Taint:
    key: str
    effect: str
    value: str = ""


@dataclass(frozen=True, slots=True)
class Toleration:
    """An empty key or effect stands for any; so does a value of None (the operator `Exists`)."""

    key: str = ""
    effect: str = ""
    value: str | None = None

    def tolerates(self, taint: Taint) -> bool:
        return (
            self.effect in ("", taint.effect)
            and self.key in ("", taint.key)
            and self.value in (None, taint.value)
        )
