"""What a service remembers of itself across rebuilds, and what its probes report."""

from dataclasses import dataclass, field

from berth import clock
from berth.events import Topic

_STALLED_SECONDS = 60


@dataclass
class Health:
    stage: str
    # When the copy last got round its loop with a working log.
    progress_at: float = field(default_factory=lambda: clock.now())
    # It has caught up, so it could take over now.
    ready: bool = False
    active: bool = False
    waiting_for: str = ""
    # How far each topic has been read. A topic that is later found shorter has lost records.
    read_to: dict[Topic, int] = field(default_factory=dict)

    @property
    def alive(self) -> bool:
        return clock.now() < self.progress_at + _STALLED_SECONDS

    def __str__(self) -> str:
        if not self.alive:
            return f"{self.stage}: no progress for {clock.now() - self.progress_at:.0f} s"
        if self.waiting_for:
            return f"{self.stage}: waiting: {self.waiting_for}"
        return f"{self.stage}: {'starting' if not self.ready else 'active' if self.active else 'standing by'}"
