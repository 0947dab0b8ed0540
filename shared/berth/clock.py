"""The one source of wall-clock time. Call it as `clock.now()`, so that a simulator can replace it."""

import time
from datetime import UTC, datetime


def now() -> float:
    return time.time()


def timestamp(moment: float) -> str:
    """RFC 3339 with microseconds, which the API server takes for both Time and MicroTime."""
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
