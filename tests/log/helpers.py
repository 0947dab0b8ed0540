import asyncio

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
