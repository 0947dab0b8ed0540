from zlib import crc32

import pytest

from berth.events import Cursor, Facts, SnapshotEnd, SnapshotPart, Topic
from berth.runner import recovery
from berth.runner.sequencer import Sequencer
from tests.runner.records import GARBAGE, decisions, facts, name_of, opened, value
from tests.simulation.scripting import scripted

CLUSTER, DECISIONS, SNAPSHOTS = Topic.CLUSTER, Topic.DECISIONS, Topic.SNAPSHOTS
HISTORY = [opened("a"), *(facts("a", 0, sequence) for sequence in range(1, 6))]


def read_from(sim, topic, cursor):
    sequencer = Sequencer(topic, cursor)
    records = sim.broker.topics[topic].records[cursor.offset :]
    return " ".join(name_of(event) for record in records for event in sequencer.read(record).events)


def after(offset):
    return Cursor(offset + 1, crc32(HISTORY[offset]), 0, "a", offset)


def snapshot(name, first_offset, as_of):
    parts = [value(SnapshotPart(snapshot=name, facts=Facts(doubt=f"{name}{part}"))) for part in (1, 2)]
    return [*parts, value(SnapshotEnd(snapshot=name, first_offset=first_offset, parts=2, as_of=as_of))]


NEW = snapshot("new", 3, after(4))
SNAPSHOT_CASES = {
    "the latest": (NEW, "new"),
    "one with a repeated part and garbage": ([NEW[0], NEW[0], GARBAGE, *NEW[1:]], "new"),
    "not one that was never finished": (NEW[:2], "old"),
    "not one with a part missing": ([GARBAGE, *NEW[1:]], "old"),
    "not one with a part cut short": ([NEW[0][:-5], *NEW[1:]], "old"),
    "not one of another log": (snapshot("new", 3, Cursor(5, 1234, 0, "a", 4)), "old"),
}


@pytest.mark.parametrize(("later", "expected"), SNAPSHOT_CASES.values(), ids=list(SNAPSHOT_CASES))
@scripted
async def test_which_snapshot_a_copy_starts_from(sim, later, expected):
    sim.broker.store(CLUSTER, HISTORY)
    sim.broker.store(SNAPSHOTS, [*snapshot("old", 0, after(2)), *later])
    cursor, parts = await recovery.from_snapshot(sim.broker)
    assert [part.doubt for part in parts] == [f"{expected}1", f"{expected}2"]
    assert read_from(sim, CLUSTER, cursor) == {"old": "a3 a4 a5", "new": "a5"}[expected]


@scripted
async def test_a_snapshot_is_useless_once_the_facts_after_it_are_trimmed(sim):
    sim.broker.store(CLUSTER, HISTORY)
    sim.broker.store(SNAPSHOTS, snapshot("old", 0, after(2)))
    sim.broker.trim(CLUSTER, 4)
    assert await recovery.from_snapshot(sim.broker) is None


@scripted
async def test_a_checkpoint_that_was_fenced_off_is_never_believed(sim):
    sim.broker.store(DECISIONS, [opened("a"), decisions("a", 0, 1, checkpoint=()), opened("b")])
    sim.broker.store(DECISIONS, [decisions("b", 2, 1), decisions("a", 0, 2, checkpoint=())])
    assert read_from(sim, DECISIONS, await recovery.from_checkpoint(sim.broker)) == "b1"
    sim.broker.trim(DECISIONS, 3)
    assert await recovery.from_checkpoint(sim.broker) is None


@scripted
async def test_a_recent_start_knows_the_term_even_behind_much_garbage(sim):
    sim.broker.store(CLUSTER, [*HISTORY, *[GARBAGE] * 100])
    cursor = await recovery.from_recent(sim.broker, CLUSTER)
    sim.broker.store(CLUSTER, [facts("a", 0, 6)])
    assert read_from(sim, CLUSTER, cursor).endswith("a5 a6")


MARK_CASES = {
    "the earliest": ([after(4), after(2)], 0, after(2)),
    "none that was trimmed": ([after(2)], 4, None),
    "none of another log": ([Cursor(3, 1234, 0, "a", 2)], 0, None),
    "none past the end": ([Cursor(50, 1234, 0, "a", 49)], 0, None),
    "none that knows no term": ([Cursor(3, crc32(HISTORY[2]))], 0, None),
}


@pytest.mark.parametrize(("saved", "trimmed", "expected"), MARK_CASES.values(), ids=list(MARK_CASES))
@scripted
async def test_which_mark_a_copy_resumes_from(sim, saved, trimmed, expected):
    sim.broker.store(CLUSTER, HISTORY)
    sim.broker.trim(CLUSTER, trimmed)
    assert await recovery.from_marks(sim.broker, CLUSTER, map(recovery.mark_of, saved)) == expected
    assert await recovery.from_marks(sim.broker, CLUSTER, ["not a mark"]) is None
