"""The binder's unit of work: one decision about one pod."""

from dataclasses import dataclass
from typing import Literal

from berth import clock
from berth.events import Outcome, Placement, PodRef, Preemption, Withdrawal

# A decision older than this rests on a cluster that may have changed too much.
MAX_AGE_SECONDS = 60
MAX_CAUSE_CHARACTERS = 700


@dataclass(frozen=True, slots=True)
class Announcement:
    """Say in the pod's status why it stays pending."""

    pod: PodRef
    reason: str
    message: str
    unnominate: bool


@dataclass(frozen=True, slots=True)
class Surrender(Withdrawal):
    """The binder's own withdrawal of a decision that it will not carry out."""


Decision = Placement | Preemption | Withdrawal | Announcement
Result = Literal["bound", "prepared", "nominated", "announced", "withdrawn", "superseded"]


@dataclass(slots=True, eq=False)
class Job:
    decision: Decision
    # Of the record that carried the decision.
    offset: int
    epoch: str
    time: float
    failures: int = 0
    # Failures with HTTP 500, which is both how a passing fault and how a broken webhook look.
    server_errors: int = 0
    # How many of a preemption's victims are dealt with.
    evicted: int = 0

    @property
    def pod(self) -> PodRef:
        return self.decision.pod

    def is_old(self, now: float) -> bool:
        return now - self.time > MAX_AGE_SECONDS

    def give_up(self, cause: str) -> None:
        """From now on the job is to move the pod's version, so that its decision can never apply."""
        assert isinstance(self.decision, Placement | Preemption)
        action = "binding to" if isinstance(self.decision, Placement) else "preempting on"
        message = f"gave up {action} node {self.decision.node}: {cause[:MAX_CAUSE_CHARACTERS]}"
        self.decision = Surrender(self.pod, message)
        self.failures = self.server_errors = 0

    def outranks(self, later: "Job") -> bool:
        """A withdrawal is never dropped, and it dooms every other decision about the same version."""
        same_version = (self.pod.uid, self.pod.version) == (later.pod.uid, later.pod.version)
        return same_version and isinstance(self.decision, Withdrawal)

    def signed(self, message: str) -> str:
        """A message that the pod cannot have yet, so that writing it is sure to move the version."""
        return f"{message} (decision {self.offset} of {clock.timestamp(self.time)})"

    def outcome(self, result: Result, detail: str = "") -> Outcome:
        return Outcome(self.pod.key, self.pod.uid, self.offset, result, detail[:MAX_CAUSE_CHARACTERS])
