"""What the runner may assume of any back end."""

import asyncio
import random
from contextlib import AsyncExitStack, aclosing

import pytest

from berth.events import Topic
from berth.log.embedded import open_embedded
from berth.log.interface import LANES, MAX_RECORD_BYTES, LogError, Record
from berth.log.kafka import open_kafka
from berth.log.limits import MAX_RECORDS_PER_LIST
from tests.log.helpers import next_lanes, stays_pending, take

CLUSTER, BATCHES = Topic.CLUSTER, Topic.BATCHES


@pytest.fixture(params=["embedded", "kafka"])
def connect(request, tmp_path):
    if request.param == "embedded":
        return lambda: open_embedded(tmp_path / "log.db")
    settings = request.getfixturevalue("settings")
    return lambda: open_kafka(settings)


@pytest.fixture
async def log(connect):
    async with connect() as log:
        yield log


async def test_each_topic_has_dense_offsets_that_outlive_the_client(connect):
    async with connect() as log:
        assert [(await log.span(topic)).stop for topic in Topic] == [0] * len(Topic)
        assert await log.append(CLUSTER, [b"a", b"", b"c"]) == [0, 1, 2]
        assert await log.append(BATCHES, [b"x"]) == [0]
        assert await log.append(CLUSTER, []) == []
        await log.keep_from(CLUSTER, 1)
    async with connect() as log:
        assert await log.append(CLUSTER, [b"d"]) == [3]
        assert await log.span(CLUSTER) == range(4)
        assert await log.fetch(CLUSTER, range(1, 3)) == [Record(CLUSTER, 1, b""), Record(CLUSTER, 2, b"c")]
        assert await log.fetch(CLUSTER, range(4, 4)) == []


async def test_offsets_that_the_topic_does_not_hold_are_an_error(log):
    await log.append(CLUSTER, [b"a"])
    with pytest.raises(LogError, match="cluster has no offset 1"):
        await log.fetch(CLUSTER, range(2))
    with pytest.raises(LogError, match="cluster has no offset 2"):
        await take(log.follow({CLUSTER: 2}), 1)


async def test_a_follower_gets_the_backlog_in_bounded_lists(log):
    values = [b"%d" % number for number in range(2000)]
    await log.append(CLUSTER, values)
    seen = []
    async with aclosing(log.follow({CLUSTER: 5})) as lists:
        while len(seen) < 1995:
            records = await anext(lists)
            assert 0 < len(records) <= MAX_RECORDS_PER_LIST
            seen += records
    assert seen == [Record(CLUSTER, offset, values[offset]) for offset in range(5, 2000)]


async def test_a_waiting_follower_gets_its_topics_from_any_client(log, connect):
    async with connect() as other, aclosing(log.follow({CLUSTER: 0, BATCHES: 0})) as lists:
        for offset, writer in enumerate([log, other]):
            for topic in (CLUSTER, BATCHES):
                waiting = asyncio.create_task(take(lists, 1))
                await writer.append(Topic.OUTCOMES, [b"not followed"])
                await writer.append(topic, [b"news"])
                assert await waiting == [Record(topic, offset, b"news")]


async def test_appends_from_two_tasks_keep_their_order(log):
    values = {name: [name + b"%d" % number * 20_000 for number in range(40)] for name in (b"a", b"b")}
    results = await asyncio.gather(*(log.append(CLUSTER, own) for own in values.values()))
    stored = await log.fetch(CLUSTER, range(80))
    for offsets, own in zip(results, values.values(), strict=True):
        assert offsets == sorted(offsets)
        assert [stored[offset].value for offset in offsets] == own


async def test_the_largest_record_fits_and_a_larger_one_stores_nothing(log):
    largest = random.Random(0).randbytes(MAX_RECORD_BYTES)
    with pytest.raises(LogError, match="over the limit"):
        await log.append(CLUSTER, [b"small", largest + b"!"])
    assert await log.append(CLUSTER, [b"small", largest]) == [0, 1]
    assert await log.fetch(CLUSTER, range(1, 2)) == [Record(CLUSTER, 1, largest)]


async def test_a_standby_gets_the_lane_and_its_mark_only_when_the_holder_leaves(log, connect):
    async with connect() as other, AsyncExitStack() as holding:
        holder = await holding.enter_async_context(log.join("sorter", 1))
        assert await next_lanes(holder) == {0}
        assert await holder.marks() == {}
        async with other.join("sorter", 1) as standby:
            assert all(
                await asyncio.gather(stays_pending(standby.changed()), stays_pending(holder.changed()))
            )
            await holder.save("first")
            await holder.save("später")
            await standby.save("has no lane")
            assert await standby.marks() == {}
            await holding.aclose()
            assert await next_lanes(standby) == {0}
            assert await standby.marks() == {0: "später"}


async def test_groups_are_independent(log):
    async with log.join("binder", LANES) as binder, log.join("scorer", LANES) as scorer:
        assert await next_lanes(binder) == await next_lanes(scorer) == set(range(LANES))
        await binder.save("7")
        assert await binder.marks() == dict.fromkeys(range(LANES), "7")
        assert await scorer.marks() == {}


async def test_closing_leaves_no_task_running(connect):
    before = asyncio.all_tasks()
    async with connect() as log, log.join("binder", 1), aclosing(log.follow({CLUSTER: 0})) as lists:
        await log.append(CLUSTER, [b"a"])
        await take(lists, 1)
    await asyncio.sleep(0.01)
    assert asyncio.all_tasks() == before
