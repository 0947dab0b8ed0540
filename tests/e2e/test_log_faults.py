"""Kafka restarts, loses everything, carries garbage or is done without, on a crowded cluster."""

import asyncio

import pytest
from aiokafka import AIOKafkaProducer

from berth_testbed import ControlPlane, Kafka, eventually
from berth_testbed.stack import Stack
from tests.e2e.crowd import crowded
from tests.e2e.helpers import measured
from tests.e2e.scenario import PATIENCE
from tests.log.helpers import administering


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module")
def broker():
    with Kafka() as broker:
        yield broker


@pytest.fixture(scope="module")
def stack(plane, broker):
    with Stack(plane, broker) as stack:
        yield stack


@pytest.fixture
async def api(plane, stack):
    async with plane.client() as api:
        yield api
    print(stack.logs())


async def topics_of(stack, admin):
    return [topic for topic in await admin.list_topics() if topic.startswith(f"{stack.stack}.")]


async def test_a_garbage_record_on_every_topic(api, stack, broker):
    async with crowded(api, seed="garbage"), administering(broker) as admin:
        async with AIOKafkaProducer(bootstrap_servers=broker.address) as producer:
            for topic in await topics_of(stack, admin):
                for garbage in (b"\xff\x00 not JSON", b'{"format": 1, "event": {"type": "facts"}}', b""):
                    await producer.send_and_wait(topic, garbage, partition=0)

        async def reported():
            for topic in ("cluster", "batches", "candidates", "decisions"):
                assert await measured(stack, "berth_dead_letters_total", topic=topic) >= 3
            return True

        await eventually(reported, PATIENCE)


async def test_the_broker_is_killed_and_restarted(api, broker):
    async with crowded(api, seed="broker"):
        broker.process.kill()
        await asyncio.to_thread(broker.restart)


async def test_all_topics_are_deleted(api, stack, broker):
    async def epoch():
        return (await api.get("Lease", "kube-scheduler", namespace="kube-system"))["spec"]["holderIdentity"]

    async def a_new_epoch():
        return await epoch() != old_epoch

    async with crowded(api, seed="topics"), administering(broker) as admin:
        old_epoch = await epoch()
        await admin.delete_topics(await topics_of(stack, admin))
        await eventually(a_new_epoch, PATIENCE)


async def test_switching_to_the_embedded_log_and_back(api, plane, stack):
    async with crowded(api, seed="switch") as crowd:
        await asyncio.to_thread(stack.stop)
        with Stack(plane, stack=stack.stack) as embedded:
            await crowd.recovers()
            for copy in stack.copies:
                copy.restart()
            await crowd.progresses()
            await asyncio.to_thread(embedded.stop)
