"""Look at a stack's topics without creating any."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from berth.events import Topic
from berth.log.interface import Log, LogRefused
from berth.log.kafka.clients import Clients, attempt
from berth.log.kafka.log import _KafkaLog
from berth.log.kafka.topics import _describe
from berth.log.settings import KafkaSettings


@asynccontextmanager
async def open_kafka_read_only(settings: KafkaSettings) -> AsyncIterator[Log]:
    """Raises LogRefused if a topic is missing. Needs Describe on the stack's topics, and Read on those read."""
    clients = Clients(settings)
    await clients.find_servers()
    names = [settings.qualified(topic) for topic in Topic]
    needs = f"Describe on topics prefixed {settings.qualified('')}"
    async with attempt("describe the stack's topics", needs), clients.admin() as admin:
        found = await _describe(admin, names)
    if missing := [name for name in names if name not in found]:
        raise LogRefused(f"Kafka has no topic {missing[0]}: has a stack named {settings.stack!r} run on it?")
    async with clients.producer() as never_started, clients.consumer() as offsets:
        log = _KafkaLog(clients, never_started, offsets)
        await log.start()
        yield log
