"""Amounts, counts and lists as people write them."""

from collections.abc import Sequence
from datetime import UTC, datetime

from berth.facts.selectors import Requirement, Selector, Taint

_BINARY_UNITS = (("Ti", 2**40), ("Gi", 2**30), ("Mi", 2**20), ("Ki", 2**10))


def many(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def moment(time: float) -> str:
    return f"{datetime.fromtimestamp(time, UTC):%Y-%m-%d %H:%M:%S} UTC"


def in_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")


def quantity(resource: str, amount: int) -> str:
    """Exactly this amount, as a manifest could give it."""
    if resource == "cpu":
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    units = _BINARY_UNITS if in_bytes(resource) and amount else ()
    return next((f"{amount // size}{unit}" for unit, size in units if not amount % size), str(amount))


def amount_of(resource: str, amount: int) -> str:
    return f"{quantity(resource, amount)} {'CPU' if resource == 'cpu' else resource}"


def taint_text(taint: Taint) -> str:
    return f"{taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"


def requirement_text(requirement: Requirement) -> str:
    key, values = requirement.key, requirement.values
    one = len(values) == 1
    return {
        "In": f"{key}={some(values)}" if one else f"{key} in ({some(values)})",
        "NotIn": f"{key}!={some(values)}" if one else f"{key} notin ({some(values)})",
        "Exists": key,
        "DoesNotExist": f"!{key}",
        "Gt": f"{key}>{some(values)}",
        "Lt": f"{key}<{some(values)}",
    }[requirement.operator]


def selector_text(selector: Selector | None) -> str:
    return ",".join(map(requirement_text, selector or ())) or "any labels"
