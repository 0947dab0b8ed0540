"""Recompute each recorded step, and stop at the first that differs."""

from contextlib import aclosing
from dataclasses import dataclass, field, fields

from berth.events import Decisions
from berth.history import Step, steps
from berth.history.state import decisions_since_checkpoint
from berth.log.interface import Log
from berth_cli.replay.differences import Mismatch, between_effects, between_holds
from berth_cli.replay.recompute import recompute, recorded


@dataclass(frozen=True, slots=True)
class Difference:
    offset: int
    time: float
    cluster_offset: int
    pod: str
    recorded: str
    recomputed: str


@dataclass(slots=True)
class Verdict:
    """The counts are of what was recomputed and found the same."""

    first_time: float | None = None
    last_time: float | None = None
    steps: int = 0
    placements: int = 0
    preemptions: int = 0
    rejections: int = 0
    withdrawals: int = 0
    deferrals: int = 0
    # Steps whose inputs the log has dropped, or that follow lost decisions.
    unchecked_steps: int = 0
    # Those that took the decisions.
    releases: list[str] = field(default_factory=list)
    difference: Difference | None = None

    def count(self, decisions: Decisions) -> None:
        self.first_time, self.last_time = self.first_time or decisions.time, decisions.time
        self.steps += 1
        self.placements += len(decisions.placements)
        self.preemptions += len(decisions.preemptions)
        self.rejections += sum(len(rejection.pods) for rejection in decisions.rejections)
        self.withdrawals += len(decisions.withdrawals)
        self.deferrals += len(decisions.deferred)

    def note_release(self, release: str) -> None:
        if release and release not in self.releases:
            self.releases.append(release)

    def extend(self, later: "Verdict") -> None:
        self.first_time = self.first_time or later.first_time
        self.last_time = later.last_time or self.last_time
        for counter in (each.name for each in fields(self) if each.type is int):
            setattr(self, counter, getattr(self, counter) + getattr(later, counter))
        for release in later.releases:
            self.note_release(release)
        self.difference = later.difference


async def verify_steps(log: Log, offsets: range) -> Verdict:
    verdict = Verdict()
    if not offsets:
        return verdict
    for earlier in (await decisions_since_checkpoint(log, offsets.start + 1))[1].values():
        verdict.note_release(earlier.release)
    async with aclosing(steps(log, offsets)) as walk:
        async for step in walk:
            decisions = step.decisions
            verdict.note_release(decisions.release)
            if decisions.batch and (step.candidates is None or step.advice is None or not step.holds_known):
                verdict.unchecked_steps += 1
            elif found := _mismatch(step):
                where = (step.offset, decisions.time, decisions.cluster_offset)
                verdict.difference = Difference(*where, found.pod, found.recorded, found.recomputed)
                break
            else:
                verdict.count(decisions)
    return verdict


def _mismatch(step: Step) -> Mismatch | None:
    checkpoint = step.decisions.checkpoint
    in_holds = None if checkpoint is None else between_holds(checkpoint, step.ledger.holds)
    return in_holds or between_effects(recorded(step.decisions), recompute(step))
