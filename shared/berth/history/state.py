"""Rebuild the cluster and the assigner's holds at one point, from the nearest snapshot and checkpoint."""

from collections.abc import Iterator
from typing import NamedTuple

from berth.cluster.world import World, starts_over
from berth.events import KINDS, Cursor, Decisions, Facts, Gap, OpenHold, Topic
from berth.history.reading import ending_at, events
from berth.history.retention import PastRetention
from berth.history.search import envelope_at, first_where
from berth.log.interface import Log
from berth.placement.ledger import Ledger
from berth.runner import recovery
from berth.runner.sequencer import Sequencer


class Origin(NamedTuple):
    """Where reading `cluster` begins, and the snapshot that stands for all before it."""

    cursor: Cursor
    parts: list[Facts]


async def ledger_before(log: Log, offset: int) -> Ledger:
    """The Ledger as the assigner had it just before the step at this offset of `decisions`."""
    _, taken = await decisions_since_checkpoint(log, offset + 1)
    if offset not in taken:
        raise PastRetention(Topic.DECISIONS, f"a step that counts at offset {offset}")
    step = taken.pop(offset)
    world = await world_at(log, step.cluster_offset)
    require_epoch(world, step)
    ledger = ledger_of(world, list(taken.values()))
    for hold in step.checkpoint or ():
        ledger.adopt(hold)
    return ledger


async def ledger_now(log: Log) -> Ledger:
    """The Ledger that the assigner has once it has read the whole log. It has no epoch if the log is new."""
    _, taken = await decisions_since_checkpoint(log, (await log.span(Topic.DECISIONS)).stop)
    world = await world_at(log, (await log.span(Topic.CLUSTER)).stop - 1)
    return ledger_of(world, list(taken.values()))


async def world_at(log: Log, cluster_offset: int) -> World:
    """The facts once this offset of `cluster` has been read."""
    world, _ = await world_and_sequencer(log, cluster_offset)
    return world


async def origin_of(log: Log, cluster_offset: int) -> Origin:
    span = await log.span(Topic.CLUSTER)
    if cluster_offset >= span.stop or cluster_offset < span.start - 1:
        raise PastRetention(Topic.CLUSTER, f"offset {cluster_offset}")
    earlier = await as_when_read(log, cluster_offset)
    if snapshot := await recovery.from_snapshot(earlier):
        return Origin(*snapshot)
    return Origin(await recovery.from_offset(earlier, Topic.CLUSTER, 0), [])


async def as_when_read(log: Log, cluster_offset: int) -> Log:
    """The log up to this offset of `cluster`, without the snapshots saved after the record that follows."""
    stops = {Topic.CLUSTER: cluster_offset + 1}
    if following := await envelope_at(log, Topic.CLUSTER, cluster_offset + 1):
        stops[Topic.SNAPSHOTS] = await first_where(
            log, Topic.SNAPSHOTS, lambda envelope: envelope.time > following.time
        )
    return ending_at(log, stops)


async def world_and_sequencer(log: Log, cluster_offset: int) -> tuple[World, Sequencer]:
    """As `world_at`, with the means to read on from there."""
    origin = await origin_of(log, cluster_offset)
    world, sequencer = World(), Sequencer(Topic.CLUSTER, origin.cursor)
    for part in origin.parts:
        world.apply(part, origin.cursor.offset - 1)
    async for offset, event in events(log, sequencer, cluster_offset + 1):
        if starts_over(event):
            world = World()
        if isinstance(event, Facts):
            world.apply(event, offset)
    if world.epoch is None and origin.cursor.offset:
        raise PastRetention(Topic.SNAPSHOTS, f"the cluster as it was at offset {cluster_offset}")
    return world, sequencer


async def decisions_since_checkpoint(log: Log, stop: int) -> tuple[Cursor, dict[int, Decisions]]:
    """The steps before `stop` that add up to its holds, by offset, and a cursor that leads to them."""
    before = stop
    while True:
        found = await recovery.from_checkpoint(ending_at(log, {Topic.DECISIONS: before}))
        start = found or await recovery.from_offset(log, Topic.DECISIONS, 0)
        taken: dict[int, Decisions] = {}
        whole = start.offset == 0
        async for offset, event in events(log, Sequencer(Topic.DECISIONS, start), stop):
            if isinstance(event, Gap):
                taken = {}
            elif isinstance(event, Decisions):
                if event.checkpoint is not None:
                    taken, whole = {}, True
                taken[offset] = event
        if whole:
            return start, taken
        if found is None:
            raise PastRetention(Topic.DECISIONS, f"a checkpoint before offset {stop}")
        # That checkpoint was a fenced copy's.
        before = start.offset


def ledger_of(world: World, earlier: list[Decisions]) -> Ledger:
    """Count each object once, in its last state, then take over the holds that have not ended."""
    ledger = Ledger()
    if world.epoch is None:
        return ledger
    whole = Facts.model_construct(
        epoch=world.epoch,
        config=world.config,
        valid_until=world.valid_until,
        doubt=world.doubt,
        **{str(kind): tuple(world.of_kind(kind).values()) for kind in KINDS},  # type: ignore[arg-type]
    )
    ledger.apply(whole, world.offset)
    for decisions in earlier:
        if decisions.epoch == world.epoch.id:
            for hold in (*(decisions.checkpoint or ()), *holds_opened(decisions)):
                ledger.adopt(hold)
    return ledger


def holds_opened(decisions: Decisions) -> Iterator[OpenHold]:
    return (OpenHold(decision, decisions.time) for decision in decisions.placements + decisions.preemptions)


def require_epoch(world: World, decisions: Decisions) -> None:
    if world.epoch is None or world.epoch.id != decisions.epoch:
        raise PastRetention(Topic.CLUSTER, f"the facts of epoch {decisions.epoch}")
