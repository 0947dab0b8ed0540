"""The API server is the limit, so lesser writes keep out of the way of more important ones."""

# Important writes take the whole line from 200 a second, and below that a share in proportion.
SECONDS_PER_WRITE = 0.005
# A burst counts as over only after this long, which outlasts the gaps between its batches.
BURST_GAP_SECONDS = 0.5
TRICKLE_SECONDS = 0.2


class Pace:
    """When one kind of lesser write may start: freely while the line is clear, else a few a second."""

    def __init__(self) -> None:
        self._busy_until = 0.0
        self._refused_since: float | None = None

    def give_way(self, now: float, crowded: bool) -> None:
        """A more important write starts. `crowded` says that it took the last place there was for it."""
        busy = max(self._busy_until - now, 0) + SECONDS_PER_WRITE
        self._busy_until = now + (BURST_GAP_SECONDS if crowded else min(busy, BURST_GAP_SECONDS))

    def admits(self, now: float, outranked: bool = False) -> bool:
        """Ask for one write. `outranked` says that something else should go first, if it can."""
        if self._refused_since is None:
            self._refused_since = now
        # Both tests hold up when the clock is set back.
        busy = outranked or 0 < self._busy_until - now < 2 * BURST_GAP_SECONDS
        if busy and abs(now - self._refused_since) < TRICKLE_SECONDS:
            return False
        self._refused_since = None
        return True
