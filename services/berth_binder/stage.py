"""The binder's state: which decisions are left to carry out, and which can no longer be trusted."""

from collections.abc import Callable, Iterator
from typing import ClassVar
from zlib import crc32

from berth.events import (
    Decisions,
    Event,
    Gap,
    Outcome,
    Outcomes,
    Placement,
    Preemption,
    StoredEvent,
    Topic,
    Withdrawal,
)
from berth.log.interface import LANES
from berth.metrics import OUTCOMES
from berth.stage import Stage, Start
from berth_binder.backlog import Backlog
from berth_binder.jobs import MAX_AGE_SECONDS, Announcement, Decision, Job

REPORT_SECONDS = 0.25
OUTCOMES_PER_RECORD = 2000
# Any job but a withdrawal is worth an operator's attention only once it has failed this often.
NOTABLE_FAILURES = 3


class Binder(Stage):
    """Turns decisions into jobs for `workers.carry_out`, and what comes of them into Outcomes.

    A decision may arrive twice or very late. The preconditions on each write make that harmless.
    """

    name = "binder"
    reads: ClassVar = {Topic.DECISIONS: Start.RESUME}
    writes = Topic.OUTCOMES

    def __init__(self) -> None:
        self.on_work: Callable[[], None] = lambda: None
        self._outcomes: list[Outcome] = []
        self._reported_at = 0.0
        self.backlog = Backlog(self._note)
        self._epoch: str | None = None
        self._valid_until = 0.0
        # Decisions just before the next record were not read, so a checkpoint in it may have news.
        self._missed = True
        # By pod key, for jobs that keep failing.
        self._problems: dict[str, str] = {}

    def handle(self, event: Event, offset: int, now: float) -> None:
        if not isinstance(event, Decisions):
            self._missed |= isinstance(event, Gap)
            return
        holds = (event.checkpoint or ()) if self._missed else ()
        self._missed = False
        self._epoch, self._valid_until = event.epoch, event.valid_until
        for hold in sorted(holds, key=lambda hold: hold.since):
            self._accept(hold.decision, offset, event.epoch, hold.since)
        for decision in _decisions(event):
            self._accept(decision, offset, event.epoch, event.time)
        self.on_work()

    def step(self, now: float) -> list[StoredEvent]:
        if not self._outcomes or abs(now - self._reported_at) < REPORT_SECONDS:
            return []
        outcomes, self._outcomes, self._reported_at = self._outcomes, [], now
        return [
            Outcomes(outcomes=tuple(outcomes[start : start + OUTCOMES_PER_RECORD]))
            for start in range(0, len(outcomes), OUTCOMES_PER_RECORD)
        ]

    def waiting_for(self, now: float) -> str:
        if self._problems:
            key, problem = next(reversed(self._problems.items()))
            return (
                f"the API server to accept writes for {len(self._problems)} pod(s), such as {key}: {problem}"
            )
        if self.backlog.waiting_actions and now >= self._valid_until:
            return (
                "the replica-assigner to confirm that its view of the cluster is current, "
                f"with {self.backlog.waiting_actions} decision(s) held back"
            )
        return ""

    def oldest_unfinished(self) -> int | None:
        return self.backlog.oldest_unfinished()

    def may_act(self, job: Job, now: float) -> bool:
        """Whether the job may bind, evict or write a volume."""
        return now < self._valid_until and not self._distrust(job, now)

    def take(self, now: float) -> Job | None:
        """The next job, which the caller must hand back to the backlog, directly or through `retry`."""
        job = self.backlog.take(now, self._may_start)
        if job and isinstance(job.decision, Placement | Preemption) and (cause := self._distrust(job, now)):
            job.give_up(cause)
        return job

    def retry(self, job: Job, problem: str, now: float) -> None:
        job.failures += 1
        if isinstance(job.decision, Withdrawal) or job.failures >= NOTABLE_FAILURES:
            self._problems[job.pod.key] = problem
        self.backlog.put_back(job, now)

    def _accept(self, decision: Decision, offset: int, epoch: str, time: float) -> None:
        if crc32(decision.pod.key.encode()) % LANES in self.lanes:
            self.backlog.add(Job(decision, offset, epoch, time))

    def _may_start(self, job: Job, now: float) -> bool:
        return now < self._valid_until or bool(self._distrust(job, now))

    def _distrust(self, job: Job, now: float) -> str:
        if job.epoch != self._epoch:
            return "the scheduler has since started afresh from the API server"
        if job.is_old(now):
            return f"the decision was not carried out within {MAX_AGE_SECONDS} s"
        return ""

    def _note(self, outcome: Outcome) -> None:
        self._problems.pop(outcome.pod, None)
        self._outcomes.append(outcome)
        OUTCOMES.labels(outcome.result).inc()


def _decisions(record: Decisions) -> Iterator[Decision]:
    """In rising order of weight, because of two decisions about one pod the later counts."""
    for rejection in record.rejections:
        for pod in rejection.announce:
            yield Announcement(pod, rejection.reason, rejection.message, rejection.unnominate)
    yield from record.preemptions
    yield from record.placements
    yield from record.withdrawals
