"""One fault can fail thousands of writes at once, and should not fill the log."""

import structlog

from berth import clock

log = structlog.get_logger()

QUIET_SECONDS = 5


class Complaints:
    """Logs each kind of warning at most once in a few seconds, with a count of those left out."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[float, int]] = {}

    def warn(self, event: str, **details: str) -> None:
        now = clock.now()
        logged_at, left_out = self._last.get(event, (-QUIET_SECONDS, 0))
        if abs(now - logged_at) < QUIET_SECONDS:
            self._last[event] = (logged_at, left_out + 1)
        else:
            self._last[event] = (now, 0)
            log.warning(event, **details, similar_left_out=left_out)
