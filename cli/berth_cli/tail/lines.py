"""Put each event into short lines, and say which pods and nodes each line is about."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from berth.events import (
    KINDS,
    Batch,
    Candidates,
    Decisions,
    Facts,
    Opinion,
    Outcomes,
    SnapshotPart,
    StoredEvent,
)
from berth.facts.cluster import Node
from berth.facts.pods import Pod
from berth_cli.past import time_text
from berth_cli.text import counted

_NAMES_SHOWN = 3


class Line(NamedTuple):
    text: str
    pods: Collection[str] = ()
    node: str = ""


def lines_of(event: StoredEvent) -> list[Line]:
    """At least one line. An event with no wording of its own is shown as its fields."""
    match event:
        case Facts():
            return list(_facts(event)) or [Line("no change")]
        case SnapshotPart():
            return lines_of(event.facts)
        case Batch():
            return [_batch(event, "")]
        case Candidates():
            return [_batch(event.batch, f" with {counted(len(event.screenings), 'screening')}")]
        case Opinion():
            return [_opinion(event)]
        case Decisions():
            return list(_decisions(event)) or [Line(_vouching(event.valid_until, "binding is stopped"))]
        case Outcomes() if event.outcomes:
            return [
                Line(f"{found.result} {found.pod}{found.detail and ': '}{found.detail}", [found.pod])
                for found in event.outcomes
            ]
    fields = event.model_dump(mode="json", exclude={"type"})
    words = [event.type, *(f"{name}={value}" for name, value in fields.items() if value != "")]
    return [Line(" ".join(words), set(_strings_in(fields)))]


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _strings_in([*value, *value.values()])
    elif isinstance(value, list):
        for each in value:
            yield from _strings_in(each)


def _facts(facts: Facts) -> Iterator[Line]:
    if facts.epoch:
        yield Line(f"epoch {facts.epoch.id} begins")
    if facts.config:
        yield Line(f"configuration for {', '.join(facts.config.profiles)}")
    for kind in KINDS:
        for key in facts.removed.get(kind, ()):
            about = [key] if kind == "pods" else []
            yield Line(f"{_singular(kind)} {key} is gone", about, key if kind == "nodes" else "")
        for fact in getattr(facts, kind):
            yield _fact(kind, fact)
    if facts.valid_until is not None:
        yield Line(_vouching(facts.valid_until, f"in doubt: {facts.doubt}"))


def _singular(kind: str) -> str:
    return {"storage_classes": "storage_class", "capacities": "capacity"}.get(kind, kind.removesuffix("s"))


def _fact(kind: str, fact: Any) -> Line:
    if isinstance(fact, Pod):
        state = f"on {fact.node}" if fact.node else f"pending at version {fact.version}"
        state += f", nominated for {fact.nominated}" if fact.nominated else ""
        state += ", preempted" if fact.preempted else ", terminating" if fact.terminating else ""
        state += f": {fact.waiting.message}" if fact.waiting else ""
        return Line(f"pod {fact.key} {state}", [fact.key], fact.node or fact.nominated)
    if isinstance(fact, Node):
        marks = ["cordoned"] * fact.cordoned + [f"{taint.key}:{taint.effect}" for taint in fact.taints]
        return Line(" ".join(["node", fact.key, *marks]), node=fact.key)
    return Line(f"{_singular(kind)} {fact.key}")


def _vouching(until: float, otherwise: str) -> str:
    return f"valid until {time_text(until)}" if until else otherwise


def _batch(batch: Batch, extra: str) -> Line:
    pods = [key for group in batch.groups for key in group]
    return Line(f"batch {batch.term}.{batch.number}{extra}: {_some(pods)}", pods)


def _opinion(opinion: Opinion) -> Line:
    if opinion.batch is None:
        return Line(f"{opinion.stage} asks for another round")
    pods = list(opinion.screening_of)
    reasons = dict.fromkeys(mask.reason for screening in opinion.screenings for mask in screening.masks)
    vetoes = "".join(f"; vetoes {reason}" for reason in reasons)
    return Line(
        f"{opinion.stage} on batch {opinion.batch[0]}.{opinion.batch[1]}: {_some(pods)}{vetoes}", pods
    )


def _decisions(step: Decisions) -> Iterator[Line]:
    if step.checkpoint is not None:
        yield Line(f"checkpoint of {counted(len(step.checkpoint), 'hold')}")
    for placement in step.placements:
        claims = ", ".join(choice.claim for choice in placement.volumes)
        verb = f"prepare {claims} for" if claims else "place"
        yield Line(f"{verb} {placement.pod.key} on {placement.node}", [placement.pod.key], placement.node)
    for preemption in step.preemptions:
        key, victims = preemption.pod.key, [victim.key for victim in preemption.victims]
        text = f"nominate {key} for {preemption.node}, evicting {', '.join(victims) or 'nobody more'}"
        yield Line(text, [key, *victims], preemption.node)
    for rejection in step.rejections:
        yield Line(f"reject {_some(list(rejection.pods))}: {rejection.message}", rejection.pods)
    for withdrawal in step.withdrawals:
        yield Line(f"withdraw {withdrawal.pod.key}: {withdrawal.message}", [withdrawal.pod.key])
    if step.deferred:
        yield Line(f"defer {_some(list(step.deferred))}", step.deferred)


def _some(names: list[str]) -> str:
    more = len(names) - _NAMES_SHOWN
    return ", ".join(names[:_NAMES_SHOWN]) + (f" and {more:,} more" if more > 0 else "")
