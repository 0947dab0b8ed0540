"""What a planner hands back to the assigner."""

from dataclasses import dataclass, field
from typing import Self

from berth.events import Change, Placement, PodRef, Preemption, Rejection, Withdrawal
from berth.facts.pods import Pod, Waiting
from berth.placement.diagnosis import Diagnosis

# A pod that asks for hundreds of resources would otherwise have each named twice.
MAX_MESSAGE_LENGTH = 4096


@dataclass
class Effects:
    placements: list[Placement] = field(default_factory=list)
    preemptions: list[Preemption] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)
    withdrawals: list[Withdrawal] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())

    def __iadd__(self, other: Self) -> Self:
        for name, effects in vars(self).items():
            effects += getattr(other, name)
        return self


def reject(
    pods: list[Pod],
    message: str,
    diagnosis: Diagnosis | None = None,
    *,
    reason: str = "Unschedulable",
    unnominate: bool = True,
) -> Rejection:
    """Without a diagnosis, no change in the cluster is worth a retry."""
    message = message[:MAX_MESSAGE_LENGTH]
    condition = Waiting(reason, message)
    retry_on: set[Change] = diagnosis.retry_on if diagnosis else set()
    unnominate = unnominate and any(pod.nominated for pod in pods)
    return Rejection(
        pods={pod.key: pod.version for pod in pods},
        reason=reason,
        message=message,
        announce=tuple(PodRef.of(pod) for pod in pods if unnominate or pod.waiting != condition),
        unnominate=unnominate,
        rules=tuple(sorted(diagnosis.rules)) if diagnosis else (),
        retry_on=tuple(sorted(retry_on)),
        peers=tuple(diagnosis.peers) if diagnosis else (),
    )
