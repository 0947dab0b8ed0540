"""Gather what the log says of one pod, apart from earlier pods of the same name."""

from contextlib import aclosing
from dataclasses import dataclass, field
from typing import NamedTuple

from berth.events import Decisions, Envelope, Facts, Placement, Topic
from berth.explain.model import Eviction
from berth.facts.pods import Pod
from berth.history import mentions, offset_at
from berth.history.search import envelope_at
from berth.log.interface import Log
from berth.runner.history import backwards

MOST_RECORDS_PER_TOPIC = 200
# How far before a pod's creation to look: for a pod that it replaced, and because clocks differ.
_LOOK_BACK_SECONDS = 3600
_LATER_TOPICS = (Topic.BATCHES, Topic.CANDIDATES, Topic.OPINIONS, Topic.DECISIONS, Topic.OUTCOMES)


# How the name of each writer ends in the record of a plan.
PLAN_WRITER = "/plan"


class Sighting(NamedTuple):
    offset: int
    time: float
    # None once it is gone.
    pod: Pod | None


class Mention(NamedTuple):
    topic: Topic
    offset: int
    envelope: Envelope


class Placed(NamedTuple):
    offset: int
    step: Decisions
    placement: Placement


@dataclass
class Story:
    """Lists are oldest first."""

    key: str
    # The latest pod of this name, and the ones before it.
    sightings: list[Sighting] = field(default_factory=list)
    earlier: list[Sighting] = field(default_factory=list)
    # In the other topics, of any pod of this name.
    mentions: list[Mention] = field(default_factory=list)
    abridged: bool = False

    @property
    def planned(self) -> bool:
        return any(found.envelope.writer.endswith(PLAN_WRITER) for found in self.mentions)

    @property
    def pod(self) -> Pod | None:
        return last_fact(self.sightings)

    @property
    def gone_at(self) -> float | None:
        return self.sightings[-1].time if self.sightings and not self.sightings[-1].pod else None

    def covers(self, cluster_offset: int) -> bool:
        """Whether a record computed at this offset is about the latest pod of this name."""
        return not self.earlier or cluster_offset >= self.sightings[0].offset

    def steps(self) -> list[tuple[int, Decisions]]:
        return [
            (offset, step) for _, offset, found in self.mentions if isinstance(step := found.event, Decisions)
        ]

    def placement_of(self, pod: Pod) -> Placed | None:
        """The step that chose the pod's node. With volumes, a later step only repeats the choice."""
        placed = [
            Placed(offset, step, placement)
            for offset, step in self.steps()
            for placement in step.placements
            if placement.pod.uid == pod.uid
            and (placement.node == pod.node if pod.node else placement.pod.version == pod.version)
        ]
        return next((found for found in placed if found.placement.pod == placed[-1].placement.pod), None)

    def latest_rejection(self) -> str:
        steps = (step for _, step in reversed(self.steps()) if self.covers(step.cluster_offset))
        return next(
            (found.message for step in steps for found in step.rejections if self.key in found.pods), ""
        )

    def evictions(self, pod: Pod) -> tuple[Eviction, ...]:
        """Those decided for this pod, and of it."""
        return tuple(
            Eviction(step.time, found.node, found.pod.key, tuple(victim.key for victim in found.victims))
            for _, step in self.steps()
            for found in step.preemptions
            if found.victims and pod.uid in (found.pod.uid, *(victim.uid for victim in found.victims))
        )


def last_fact(sightings: list[Sighting]) -> Pod | None:
    return next((sighting.pod for sighting in reversed(sightings) if sighting.pod), None)


async def story_of(log: Log, key: str) -> Story:
    story = Story(key)
    # Bound pods' facts have no creation time, so look back to a pending one to learn where the story begins.
    seen = await _sightings(log, key, until_pending=True)
    born = seen[-1].pod.created if seen and seen[-1].pod else 0
    if seen and seen[-1].pod and not seen[-1].pod.node:
        since = await _offset_before(log, Topic.CLUSTER, born)
        seen += await _sightings(log, key, since=since, before=seen[-1].offset)
    if seen and seen[0].pod and (ended := await _end_of_epoch(log, seen[0].offset)):
        seen.insert(0, ended)
    latest = last_fact(seen[::-1])
    for position, sighting in enumerate(seen):
        same = latest and sighting.pod.uid == latest.uid if sighting.pod else not position
        (story.sightings if same and not story.earlier else story.earlier).insert(0, sighting)
    story.abridged = len(seen) >= MOST_RECORDS_PER_TOPIC
    for topic in _LATER_TOPICS:
        found: list[Mention] = []
        since = await _offset_before(log, topic, born)
        async with aclosing(mentions(log, topic, key, since=since)) as records:
            async for offset, envelope in records:
                found.insert(0, Mention(topic, offset, envelope))
                if len(found) == MOST_RECORDS_PER_TOPIC:
                    story.abridged = True
                    break
        story.mentions += found
    return story


async def _sightings(
    log: Log, key: str, *, since: int = 0, before: int | None = None, until_pending: bool = False
) -> list[Sighting]:
    """The latest first."""
    seen: list[Sighting] = []
    async with aclosing(mentions(log, Topic.CLUSTER, key, since=since, before=before)) as records:
        async for offset, envelope in records:
            if not isinstance(facts := envelope.event, Facts):
                continue
            pod = next((pod for pod in facts.pods if pod.key == key), None)
            if pod or key in facts.removed.get("pods", ()):
                seen.append(Sighting(offset, envelope.time, pod))
            if len(seen) == MOST_RECORDS_PER_TOPIC or (until_pending and pod and not pod.node):
                break
    return seen


async def _end_of_epoch(log: Log, offset: int) -> Sighting | None:
    """A new epoch lists every pod again, so one that it leaves out is gone, though no record removes it."""
    later = range(offset + 1, (await log.span(Topic.CLUSTER)).stop)
    async for found, envelope in backwards(log, Topic.CLUSTER, later, b'"epoch":{'):
        if isinstance(envelope.event, Facts) and envelope.event.epoch:
            return Sighting(found, envelope.time, None)
    return None


async def _offset_before(log: Log, topic: Topic, born: float) -> int:
    moment = born - _LOOK_BACK_SECONDS
    first = await envelope_at(log, topic, (await log.span(topic)).start)
    return await offset_at(log, topic, moment) if first and first.time < moment else 0
