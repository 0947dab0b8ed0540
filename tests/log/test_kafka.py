"""Topics as operators make and break them, brokers that go away, and copies that come and go."""

import asyncio
import sys
from contextlib import AsyncExitStack, aclosing
from dataclasses import replace

import pytest
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import NewTopic, RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from berth.events import Topic
from berth.log.interface import LANES, LogError, LogRefused
from berth.log.kafka import open_kafka
from berth.log.kafka.log import ABSENCE_SECONDS
from berth.log.kafka.reader import STALL_SECONDS
from berth_testbed.process import LOOPBACK, Process, free_port
from berth_testbed.waiting import eventually
from tests.log.helpers import administering, delete_topic, next_lanes, stays_pending, take

CLUSTER = Topic.CLUSTER
GOOD = {"cleanup.policy": "delete", "max.message.bytes": "9437184", "retention.ms": "7200000"}
WRONG_TOPICS = {
    "cluster has a partition count of 3 and needs 1": ("cluster", 3, {}),
    "lanes has a partition count of 1 and needs 16": ("lanes", 1, {}),
    "batches has cleanup.policy=compact,delete": ("batches", 1, {"cleanup.policy": "compact,delete"}),
    "snapshots has max.message.bytes=1048588": ("snapshots", 1, {"max.message.bytes": "1048588"}),
    "decisions has retention.ms=7199999": ("decisions", 1, {"retention.ms": "7199999"}),
}


async def create(kafka, name, partitions, config):
    async with administering(kafka) as admin:
        reply = await admin.create_topics([NewTopic(name, partitions, 1, topic_configs=config)])
        assert reply.topic_errors[0][1] == 0


async def config_of(kafka, name):
    async with administering(kafka) as admin:
        [reply] = await admin.describe_configs([ConfigResource(ConfigResourceType.TOPIC, name)])
    return {key: value for key, value, *_ in reply.resources[0][4]}


async def append(settings, values):
    async with open_kafka(settings) as log:
        return await log.append(CLUSTER, values)


async def test_racing_creators_all_succeed_and_leave_a_ready_made_topic_alone(kafka, settings):
    await create(kafka, settings.qualified("batches"), 1, GOOD | {"retention.ms": "-1"})
    await create(kafka, settings.qualified("outcomes"), 1, GOOD)
    offsets = await asyncio.gather(*(append(replace(settings, retention_hours=3), [b"a"]) for _ in range(5)))
    assert sorted(offsets) == [[0], [1], [2], [3], [4]]
    assert (await config_of(kafka, settings.qualified("cluster")))["retention.ms"] == "10800000"
    assert (await config_of(kafka, settings.qualified("batches")))["retention.ms"] == "-1"


async def test_every_wrong_topic_is_named_with_its_setting(kafka, settings):
    for name, partitions, config in WRONG_TOPICS.values():
        await create(kafka, settings.qualified(name), partitions, GOOD | config)
    with pytest.raises(LogRefused) as refusal:
        await append(settings, [])
    assert str(refusal.value).count("topic ") == len(WRONG_TOPICS)
    for message in WRONG_TOPICS:
        assert settings.qualified(message) in str(refusal.value)


async def test_more_replicas_than_brokers_is_refused(settings):
    with pytest.raises(LogRefused, match=r"cannot create topic .*replication factor"):
        await append(replace(settings, replication_factor=3), [])


async def test_one_live_server_is_enough_and_none_is_worth_retrying(settings):
    dead = f"{LOOPBACK}:{free_port()}"
    assert await append(replace(settings, servers=f"{dead}, {settings.servers}"), [b"a"]) == [0]
    with pytest.raises(LogError, match=f"cannot reach Kafka at {dead}") as failure:
        await append(replace(settings, servers=dead), [])
    assert not isinstance(failure.value, LogRefused)


async def test_expired_records_are_an_error_not_a_skip(kafka, settings):
    async with open_kafka(settings) as log, administering(kafka) as admin:
        await log.append(CLUSTER, [b"a", b"b", b"c"])
        await admin.delete_records({TopicPartition(settings.qualified(CLUSTER), 0): RecordsToDelete(2)})
        assert await log.span(CLUSTER) == range(2, 3)
        with pytest.raises(LogError, match="has no offset 1"):
            await take(log.follow({CLUSTER: 1}), 1)


async def test_another_programs_null_value_and_transaction_marker_keep_offsets_dense(kafka, settings):
    async with (
        open_kafka(settings) as log,
        AIOKafkaProducer(bootstrap_servers=kafka.address, transactional_id=settings.stack) as other,
    ):
        async with other.transaction():
            await other.send(settings.qualified(CLUSTER), key=b"key")
        async with aclosing(log.follow({CLUSTER: 0})) as lists:
            assert await take(lists, 2) == [(CLUSTER, 0, b""), (CLUSTER, 1, b"")]


@pytest.mark.parametrize("refill", [0, 5], ids=["left empty", "refilled past the follower"])
async def test_a_topic_re_created_while_the_follower_looked_away_is_an_error(kafka, settings, refill):
    async with open_kafka(settings) as log, aclosing(log.follow({CLUSTER: 0})) as lists:
        await log.append(CLUSTER, [b"old"])
        await take(lists, 1)
        # Left unread, this record stops the follower from fetching ahead.
        await log.append(CLUSTER, [b"old"])
        await asyncio.sleep(ABSENCE_SECONDS)
        await delete_topic(kafka, settings.qualified(CLUSTER))
        await append(settings, [b"new"] * refill)
        with pytest.raises(LogError, match=r"re-created|has no offset"):
            await take(lists, 2)


async def test_a_slow_follower_is_not_taken_for_a_stalled_one(settings):
    async with open_kafka(settings) as log, aclosing(log.follow({CLUSTER: 0, Topic.BATCHES: 0})) as lists:
        await log.append(CLUSTER, [b"a"])
        await take(lists, 1)
        await log.append(CLUSTER, [b"b"])
        await asyncio.sleep(STALL_SECONDS + 0.5)
        assert await take(lists, 1) == [(CLUSTER, 1, b"b")]


@pytest.mark.parametrize("fault", ["kill", "pause"])
async def test_every_call_fails_while_the_broker_is_away_and_nothing_is_lost(kafka, settings, fault):
    before = asyncio.all_tasks()
    try:
        async with (
            asyncio.timeout(60),
            open_kafka(settings) as log,
            log.join("binder", 1) as member,
            aclosing(log.follow({CLUSTER: 0})) as lists,
        ):
            await log.append(CLUSTER, [b"kept"])
            await take(lists, 1)
            await next_lanes(member)
            await member.save("kept")
            getattr(kafka.process, fault)()
            results = await asyncio.gather(
                anext(lists),
                log.append(Topic.BATCHES, [b"a"]),
                log.span(CLUSTER),
                log.fetch(CLUSTER, range(1)),
                member.changed(),
                member.marks(),
                member.save("kept"),
                append(settings, []),
                return_exceptions=True,
            )
        assert [type(result) for result in results] == [LogError] * len(results)
        await eventually(lambda: asyncio.all_tasks() == before, timeout=2)
    finally:
        await asyncio.to_thread(kafka.restart if fault == "kill" else kafka.process.resume)
    async with open_kafka(settings) as log:
        assert await log.append(CLUSTER, [b"next"]) == [1]
        assert await log.fetch(CLUSTER, range(1)) == [(CLUSTER, 0, b"kept")]


async def test_lanes_are_evened_out_and_their_marks_go_with_them(settings):
    async with open_kafka(settings) as log, log.join("binder", LANES) as first:
        assert len(await next_lanes(first)) == LANES
        await first.save("before")
        async with log.join("binder", LANES) as second:
            kept, given = await next_lanes(first), await next_lanes(second)
            assert len(kept) == len(given) == LANES / 2
            assert kept | given == set(range(LANES))
            assert await second.marks() == dict.fromkeys(given, "before")
            await second.save("after")
        assert len(await next_lanes(first)) == LANES
        assert await first.marks() == dict.fromkeys(kept, "before") | dict.fromkeys(given, "after")


async def test_standbys_come_and_go_unnoticed(settings):
    async with open_kafka(settings) as log, log.join("sorter", 1) as holder:
        assert await next_lanes(holder) == {0}
        async with AsyncExitStack() as standbys:
            for _ in range(4):
                await standbys.enter_async_context(log.join("sorter", 1))
                assert await stays_pending(holder.changed(), 0.1)
        assert await stays_pending(holder.changed())


MEMBER = """
import asyncio, sys
from berth.log.kafka import open_kafka
from berth.log.settings import KafkaSettings

async def main():
    async with open_kafka(KafkaSettings(*sys.argv[1:])) as log, log.join("sorter", 1) as member:
        while True:
            print("lanes", sorted(await member.changed()), flush=True)

asyncio.run(main())
"""


async def test_a_frozen_holder_loses_its_lane_and_learns_so_when_it_wakes(settings, tmp_path):
    with Process(
        [sys.executable, "-c", MEMBER, settings.servers, settings.stack], tmp_path / "out"
    ) as frozen:
        await eventually(lambda: "lanes [0]" in frozen.output())
        frozen.pause()
        async with open_kafka(settings) as log, log.join("sorter", 1) as successor:
            assert await next_lanes(successor) == {0}
            frozen.resume()
            await eventually(lambda: "lanes []" in frozen.output())
            assert await stays_pending(successor.changed(), 0.1)
