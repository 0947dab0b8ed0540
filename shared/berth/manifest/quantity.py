"""Quantities such as `250m`, `1.5Gi` and `1e3`, in exact arithmetic."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from typing import Annotated

from pydantic import PlainValidator

LARGEST = 2**63 - 1

_MULTIPLIERS = {
    **{suffix: Fraction(1000) ** power for power, suffix in enumerate([*"num", "", *"kMGTPE"], start=-3)},
    **{f"{prefix}i": Fraction(1024) ** power for power, prefix in enumerate("KMGTPE", start=1)},
}
# The bounds on digits keep the arithmetic small, and are far above any amount that fits 64 bits.
_QUANTITY = re.compile(
    r"(?P<number>[+-]?(?:[0-9]{1,64}(?:\.[0-9]{0,64})?|\.[0-9]{1,64}))"
    rf"(?:[eE](?P<exponent>[+-]?[0-9]{{1,3}})|(?P<suffix>{'|'.join(_MULTIPLIERS)}))"
)
_NOT_A_QUANTITY = "should be a quantity, such as 250m, 2 or 1.5Gi"


@lru_cache(maxsize=4096)
def _parse(text: str) -> int:
    match = _QUANTITY.fullmatch(text)
    if match is None:
        raise ValueError(_NOT_A_QUANTITY)
    exponent = match["exponent"]
    multiplier = Fraction(10) ** int(exponent) if exponent else _MULTIPLIERS[match["suffix"]]
    amount = Fraction(match["number"]) * multiplier
    if amount < 0:
        raise ValueError("should not be negative")
    return math.ceil(amount * 1000)


def thousandths(value: object) -> int:
    """The quantity in thousandths of its unit, rounded up as the API server stores it. Null is zero."""
    if value is None:
        return 0
    if not isinstance(value, str | int | float):
        raise ValueError(_NOT_A_QUANTITY)
    return _parse(str(value).strip())


def whole_units(amount: int) -> int:
    """Thousandths as whole units, rounded up and capped at what 64 bits hold."""
    return min(-(-amount // 1000), LARGEST)


Quantity = Annotated[int, PlainValidator(thousandths)]
