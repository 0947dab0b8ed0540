"""What the commands that read the past share: a period, and a log that they cannot write to."""

import asyncio
import logging
import re
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from functools import wraps
from typing import Any, TypeVar

import click

from berth import clock
from berth.history import PastRetention, Period
from berth.log.interface import Log, LogError
from berth_cli.flags import BadInput, option
from berth_cli.options import Target
from berth_cli.reading import open_for_reading

Result = TypeVar("Result")

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_AMOUNT = r"([0-9]{1,9}(?:\.[0-9]+)?)([smhd])"


def _moment(text: str) -> float:
    if re.fullmatch(f"(?:{_AMOUNT})+", text):
        ago = sum(float(amount) * _UNIT_SECONDS[unit] for amount, unit in re.findall(_AMOUNT, text))
        return clock.now() - ago
    try:
        moment = datetime.fromisoformat(text.upper())
    except ValueError:
        raise ValueError("should be a time like 2025-03-01T14:05:00Z, or a duration like 10m") from None
    if moment.tzinfo is None:
        raise ValueError("needs a time and a time zone, as in 2025-03-01T14:05:00Z")
    return moment.timestamp()


_since_option = option(
    "--since", type=_moment, metavar="TIME", help="From this RFC 3339 time, or this long ago (10m)."
)
_until_option = option("--until", type=_moment, metavar="TIME", help="Up to this time, given likewise.")


def with_period(command: Callable[..., None]) -> Callable[..., None]:
    """Add --since and --until to a command, which receives them as `period`."""

    @wraps(command)
    def with_parsed(since: float | None, until: float | None, **given: Any) -> None:
        if since is not None and until is not None and since > until:
            raise click.UsageError("--since is later than --until")
        command(period=Period(since, until), **given)

    _until_option(with_parsed)
    _since_option(with_parsed)
    return with_parsed


def read_log(target: Target, work: Callable[[Log], Awaitable[Result]]) -> Result:
    """Exits with 2 if the log cannot answer, which leaves 1 for what a command finds in it."""

    async def run() -> Result:
        async with open_for_reading(target) as log:
            return await work(log)

    # aiokafka would log each retry of a failure that ends in one clear message here.
    logging.getLogger("aiokafka").setLevel(logging.CRITICAL)
    try:
        return asyncio.run(run())
    except (LogError, PastRetention) as error:
        raise BadInput(str(error)) from None


def time_text(moment: float) -> str:
    """In a form that --since takes."""
    try:
        return datetime.fromtimestamp(moment, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    except (ValueError, OverflowError, OSError):
        return str(moment)
