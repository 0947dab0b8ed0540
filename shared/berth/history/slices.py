"""Which records must be copied for a period to be understood without the rest of the log."""

from berth.events import Decisions, SnapshotEnd, Topic
from berth.history.extent import SNAPSHOT_END, Period, facts_in, offsets_in, steps_in
from berth.history.reading import events
from berth.history.state import as_when_read, decisions_since_checkpoint, origin_of
from berth.log.interface import Log
from berth.runner.history import backwards
from berth.runner.sequencer import Sequencer


async def self_contained(log: Log, period: Period) -> dict[Topic, range]:
    """The period's offsets of every topic, widened to the snapshot, checkpoint and inputs that it needs."""
    # Decisions first: on a live log, all that they refer to is then stored before the rest is measured.
    steps = await steps_in(log, period)
    spans = {topic: await offsets_in(log, topic, period) for topic in Topic}
    held = {topic: await log.span(topic) for topic in Topic}

    def include(topic: Topic, offset: int) -> None:
        if offset in held[topic]:
            span = spans[topic] or range(offset, offset)
            spans[topic] = range(min(span.start, offset), max(span.stop, offset + 1))

    first_world = min((await facts_in(log, period)).start, spans[Topic.CLUSTER].stop - 1)
    include(Topic.CLUSTER, first_world)
    checkpoint, _ = await decisions_since_checkpoint(log, min(steps.start + 1, steps.stop))
    spans[Topic.DECISIONS] = range(min(checkpoint.offset, spans[Topic.DECISIONS].start), steps.stop)
    async for offset, step in events(log, Sequencer(Topic.DECISIONS, checkpoint), steps.stop):
        if not isinstance(step, Decisions):
            continue
        if step.candidates_offset is not None:
            include(Topic.CANDIDATES, step.candidates_offset)
        for opinion in step.opinion_offsets:
            include(Topic.OPINIONS, opinion)
        if offset in steps:
            include(Topic.CLUSTER, step.cluster_offset)
            first_world = min(first_world, step.cluster_offset)

    origin = (await origin_of(log, first_world)).cursor
    # With the record before it, whose checksum ties a snapshot to its log.
    include(Topic.CLUSTER, max(origin.offset - 1, held[Topic.CLUSTER].start))
    saved = await (await as_when_read(log, first_world)).span(Topic.SNAPSHOTS)
    async for offset, envelope in backwards(log, Topic.SNAPSHOTS, saved, SNAPSHOT_END):
        if isinstance(end := envelope.event, SnapshotEnd) and end.as_of == origin:
            include(Topic.SNAPSHOTS, end.first_offset)
            include(Topic.SNAPSHOTS, offset)
            break
    return spans
