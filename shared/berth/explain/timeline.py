"""A pod's way through the stages."""

from collections.abc import Iterator
from dataclasses import replace

from berth.events import Batch, Candidates, Decisions, Opinion, Outcomes, StoredEvent, Topic
from berth.explain.model import Entry
from berth.explain.story import Story
from berth.explain.wording import many, some
from berth.facts.pods import Pod


def timeline(story: Story) -> tuple[Entry, ...]:
    entries, before = [], None
    for offset, time, pod in story.sightings:
        entries += [Entry(time, "watcher", what, Topic.CLUSTER, offset) for what in _changes(before, pod)]
        before = pod
    for topic, offset, envelope in story.mentions:
        stage = envelope.writer.partition("/")[0]
        entries += [Entry(envelope.time, stage, what, topic, offset) for what in _acts(envelope.event, story)]
    folded: dict[tuple[str, str], Entry] = {}
    for entry in sorted(entries, key=lambda entry: entry.time):
        first = folded.get((entry.stage, entry.what))
        folded[entry.stage, entry.what] = replace(first, times=first.times + 1) if first else entry
    return tuple(folded.values())


def _changes(old: Pod | None, new: Pod | None) -> Iterator[str]:
    if new is None:
        yield "saw it deleted or finished"
        return
    if new.node:
        if not (old and old.node):
            yield f"saw it bound to {new.node}"
    elif old is None or old.spec.gated != new.spec.gated:
        yield "saw it gated" if new.spec.gated else "saw it pending"
    elif (old.spec, old.labels) != (new.spec, new.labels):
        yield "saw its spec or labels change"
    if new.terminating and not (old and old.terminating):
        yield "saw it preempted" if new.preempted else "saw it terminating"


def _acts(event: StoredEvent, story: Story) -> Iterator[str]:
    key, uid = story.key, story.pod.uid if story.pod else None
    match event:
        case Batch() if story.covers(event.cluster_offset):
            yield from ("sent it in a batch" for group in event.groups if key in group)
        case Candidates() if story.covers(event.batch.cluster_offset):
            yield from ("screened the nodes" for group in event.batch.groups if key in group)
        case Opinion() if story.covers(event.cluster_offset) and key in event.screening_of:
            vetoes = [mask.reason for mask in event.screenings[event.screening_of[key]].masks]
            yield f"vetoed nodes: {some(vetoes)}" if vetoes else "gave its opinion"
        case Decisions() if story.covers(event.cluster_offset):
            yield from _decided(event, key)
        case Outcomes():
            for outcome in event.outcomes:
                if outcome.pod == key and uid in (None, outcome.uid):
                    yield f"{outcome.result}: {outcome.detail}" if outcome.detail else outcome.result


def _decided(step: Decisions, key: str) -> Iterator[str]:
    for placement in step.placements:
        if placement.pod.key == key and placement.volumes:
            yield f"held room on {placement.node} while it waits for {many(len(placement.volumes), 'volume')}"
        elif placement.pod.key == key:
            yield f"placed it on {placement.node}"
    for preemption in step.preemptions:
        victims = [victim.key for victim in preemption.victims]
        if preemption.pod.key == key:
            yield f"nominated it for {preemption.node}" + (f", evicting {some(victims)}" if victims else "")
        elif key in victims:
            yield f"chose to evict it for {preemption.pod.key}"
    for rejection in step.rejections:
        if key in rejection.pods:
            # Messages count nodes, so they differ from one attempt to the next where the rules do not.
            by_rules = rejection.reason == "Unschedulable" and ", ".join(rejection.rules)
            yield f"rejected it: {by_rules or rejection.message}"
    yield from (f"withdrew: {found.message}" for found in step.withdrawals if found.pod.key == key)
    if key in step.deferred:
        yield "put it off to a later step"
