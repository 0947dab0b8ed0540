"""The Log interface over a producer, readers and consumer groups."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.structs import RecordMetadata

from berth.events import Topic
from berth.log.interface import Log, LogError, Membership, Record
from berth.log.kafka.clients import Clients, attempt
from berth.log.kafka.group import join
from berth.log.kafka.reader import POLL_SECONDS, read
from berth.log.kafka.topics import prepare_topics
from berth.log.limits import DEADLINE_SECONDS, require_held, require_storable
from berth.log.settings import KafkaSettings

# A follower that looks away for longer could miss a topic being deleted, re-created and refilled.
ABSENCE_SECONDS = 2 * POLL_SECONDS


@asynccontextmanager
async def open_kafka(settings: KafkaSettings) -> AsyncIterator[Log]:
    """Connect, create the stack's missing topics and check the others. Closing drops unfinished appends."""
    clients = Clients(settings)
    await clients.find_servers()
    await prepare_topics(clients)
    async with clients.producer() as producer, clients.consumer() as offsets:
        log = _KafkaLog(clients, producer, offsets)
        await log.start()
        yield log


class _KafkaLog:
    def __init__(self, clients: Clients, producer: AIOKafkaProducer, offsets: AIOKafkaConsumer) -> None:
        self._clients = clients
        self._partitions = {topic: TopicPartition(clients.settings.qualified(topic), 0) for topic in Topic}
        self._offsets = offsets
        self._producer = producer
        self._producer_started = False
        self._starting = asyncio.Lock()
        self._queueing: defaultdict[Topic, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def start(self) -> None:
        # Assigned only so that it knows each topic's leader. It never fetches.
        async with attempt("describe the stack's topics", "Describe on them"):
            self._offsets.assign(list(self._partitions.values()))
            await self._offsets.start()
            self._offsets.pause(*self._partitions.values())
            for partition in self._partitions.values():
                self._offsets.seek(partition, 0)

    async def span(self, topic: Topic) -> range:
        partition = self._partitions[topic]
        async with attempt(f"give the offsets of {partition.topic}", f"Describe on topic {partition.topic}"):
            starts = await self._offsets.beginning_offsets([partition])
            stops = await self._offsets.end_offsets([partition])
        return range(starts[partition], stops[partition])

    async def append(self, topic: Topic, values: Sequence[bytes]) -> list[int]:
        require_storable(topic, values)
        name = self._partitions[topic].topic
        receipts: list[asyncio.Future[RecordMetadata]] = []
        try:
            async with attempt(f"store records in {name}", f"Write on topic {name}") as deadline:
                async with self._queueing[topic]:
                    await self._start_producer()
                    for value in values:
                        receipts.append(await self._producer.send(name, value, partition=0))
                        deadline.reschedule(asyncio.get_running_loop().time() + DEADLINE_SECONDS)
                return [(await receipt).offset for receipt in receipts]
        finally:
            # The first failure speaks for the rest, which asyncio would otherwise log one by one.
            for receipt in receipts:
                receipt.cancel()

    async def _start_producer(self) -> None:
        """Not at opening: starting needs Write on some topic, which a mere reader does not have."""
        async with self._starting:
            if not self._producer_started:
                await self._producer.start()
                self._producer_started = True

    async def fetch(self, topic: Topic, offsets: range) -> list[Record]:
        records: list[Record] = []
        if offsets:
            require_held(topic, offsets, await self.span(topic))
            async with aclosing(read(self._clients, {topic: offsets.start})) as lists:
                while len(records) < len(offsets):
                    if not (more := await anext(lists)):
                        require_held(topic, offsets, await self.span(topic))
                    records += more
        return records[: len(offsets)]

    async def follow(self, starts: Mapping[Topic, int]) -> AsyncGenerator[list[Record]]:
        time = asyncio.get_running_loop().time
        latest: dict[Topic, Record] = {}
        looked = time()
        async with aclosing(read(self._clients, starts)) as lists:
            async for records in lists:
                if time() - looked > ABSENCE_SECONDS:
                    for record in latest.values():
                        await self._require_unchanged(record)
                looked = time()
                if records:
                    latest.update((record.topic, record) for record in records)
                    yield records

    async def _require_unchanged(self, record: Record) -> None:
        topic, offset, _ = record
        expired = offset < (await self.span(topic)).start
        if not expired and await self.fetch(topic, range(offset, offset + 1)) != [record]:
            raise LogError(f"{self._partitions[topic].topic} was re-created: offset {offset} has changed")

    def join(self, group: str, lanes: int) -> AbstractAsyncContextManager[Membership]:
        return join(self._clients, group, lanes)

    async def keep_from(self, topic: Topic, offset: int) -> None:
        """Kafka trims by age, and opening checked that the retention outlasts a snapshot."""
