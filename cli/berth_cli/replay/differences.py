"""Say where two answers to one step part, in words about one pod."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields
from itertools import zip_longest

from berth.events import OpenHold, Placement, Preemption, Rejection, Withdrawal
from berth_replica_assigner.effects import Effects

# None stands for a deferral.
Decision = Placement | Preemption | Rejection | Withdrawal | None


@dataclass(frozen=True, slots=True)
class Mismatch:
    pod: str
    recorded: str
    recomputed: str


def between_effects(recorded: Effects, recomputed: Effects) -> Mismatch | None:
    if recorded == recomputed:
        return None
    ours, theirs = dict(_by_pod(recorded)), dict(_by_pod(recomputed))
    for pod in ours | theirs:
        said = [_words(found[pod]) if pod in found else "no decision" for found in (ours, theirs)]
        if said[0] != said[1]:
            return Mismatch(pod, *said)
    for pod, decision in ours.items():
        if decision != theirs[pod]:
            return Mismatch(pod, _detailed(decision, theirs[pod]), _detailed(theirs[pod], decision))
    orders = zip_longest(_by_pod(recorded), _by_pod(recomputed), fillvalue=("nothing", None))
    for number, ((pod, _), (other, _)) in enumerate(orders, 1):
        if pod != other:
            return Mismatch(pod, f"decision {number} is about {pod}", f"decision {number} is about {other}")
    return Mismatch("", "the same decisions, grouped one way", "grouped another way")


def between_holds(checkpoint: tuple[OpenHold, ...], holds: Mapping[str, OpenHold]) -> Mismatch | None:
    listed = {hold.decision.pod.key: hold for hold in checkpoint}
    for pod in sorted(listed.keys() | holds.keys()):
        if listed.get(pod) != holds.get(pod):
            return Mismatch(pod, _held(listed.get(pod)), _held(holds.get(pod)))
    return None


def _held(hold: OpenHold | None) -> str:
    return f"a hold from {hold.since}: {_words(hold.decision)}" if hold else "no hold in the checkpoint"


def _by_pod(effects: Effects) -> Iterator[tuple[str, Decision]]:
    for singles in (effects.placements, effects.preemptions, effects.withdrawals):
        yield from ((single.pod.key, single) for single in singles)
    for rejection in effects.rejections:
        yield from dict.fromkeys(rejection.pods, rejection).items()
    yield from dict.fromkeys(effects.deferred).items()


def _words(decision: Decision) -> str:
    match decision:
        case Placement():
            volumes = (f", {found.claim} on {found.volume or 'a new volume'}" for found in decision.volumes)
            return f"placed on {decision.node}{''.join(volumes)}"
        case Preemption():
            victims = ", ".join(victim.key for victim in decision.victims)
            return f"nominated for {decision.node}, evicting {victims or 'nobody more'}"
        case Rejection():
            return f"rejected: {decision.message}"
        case Withdrawal():
            return f"withdrawn: {decision.message}"
    return "deferred"


def _detailed(decision: Decision, other: Decision) -> str:
    """For two decisions that read alike: add the fields in which they differ."""
    values = {field.name: getattr(decision, field.name) for field in fields(decision)} if decision else {}
    apart = (f"{name}={value!r}" for name, value in values.items() if value != getattr(other, name))
    return f"{_words(decision)} ({', '.join(apart)})"
