import asyncio
from contextlib import asynccontextmanager

from aiokafka.admin import AIOKafkaAdminClient

from berth_testbed.waiting import eventually

PATIENCE = 30


async def take(lists, count):
    """At least `count` records from a follower."""
    records = []
    async with asyncio.timeout(PATIENCE):
        while len(records) < count:
            records += await anext(lists)
    return records


async def next_lanes(member):
    return await asyncio.wait_for(member.changed(), PATIENCE)


async def stays_pending(awaitable, seconds=0.7):
    try:
        await asyncio.wait_for(awaitable, seconds)
    except TimeoutError:
        return True
    return False


@asynccontextmanager
async def administering(broker):
    admin = AIOKafkaAdminClient(bootstrap_servers=broker.address)
    await admin.start()
    try:
        yield admin
    finally:
        await admin.close()


async def delete_topic(broker, name):
    async def is_gone():
        return name not in await admin.list_topics()

    async with administering(broker) as admin:
        await admin.delete_topics([name])
        await eventually(is_gone)
