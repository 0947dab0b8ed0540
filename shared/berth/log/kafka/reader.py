"""Read topics from given offsets, and notice the failures that aiokafka retries in silence."""

import asyncio
from collections.abc import AsyncGenerator, Mapping
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError, TopicAuthorizationFailedError

from berth.events import Topic
from berth.log.interface import LogError, LogRefused, Record
from berth.log.kafka.clients import Clients, attempt, fetch_topics_together
from berth.log.limits import MAX_RECORDS_PER_LIST

# A healthy broker answers a fetch this often, even with nothing to send.
POLL_SECONDS = 1
STALL_SECONDS = 5


@dataclass(slots=True)
class _Place:
    topic: Topic
    partition: TopicPartition
    offset: int
    # aiokafka's stamp of the last fetch that succeeded, and how long we have listened since.
    answered: int | None = None
    silence: float = 0

    def check_progress(self, consumer: AIOKafkaConsumer, waited: float) -> None:
        answered = consumer.last_poll_timestamp(self.partition)
        # Time in which this process was busy or frozen says nothing about the broker.
        self.silence = self.silence + min(waited, POLL_SECONDS) if answered == self.answered else 0
        self.answered = answered
        if self.silence >= STALL_SECONDS:
            raise LogError(
                f"Kafka has not served {self.partition.topic} for {STALL_SECONDS} s: "
                "the broker is away or the topic is gone"
            )


async def read(clients: Clients, starts: Mapping[Topic, int]) -> AsyncGenerator[list[Record]]:
    """Yield records for ever, and an empty list after each idle poll.

    Each reader has its own connections, so that nothing else waits behind a long poll.
    """
    places = [
        _Place(topic, TopicPartition(clients.settings.qualified(topic), 0), offset)
        for topic, offset in starts.items()
    ]
    names = ", ".join(place.partition.topic for place in places)
    action, needs = f"read {names}", f"Read on topic {names}"
    time = asyncio.get_running_loop().time
    async with clients.consumer(auto_offset_reset="none", fetch_max_wait_ms=POLL_SECONDS * 1000) as consumer:
        async with attempt(action, needs):
            consumer.assign([place.partition for place in places])
            await consumer.start()
            fetch_topics_together(consumer)
            for place in places:
                consumer.seek(place.partition, place.offset)
        checked = time()
        while True:
            async with attempt(action, needs, seconds=None):
                records = await _poll(consumer, places)
            waited, checked = time() - checked, time()
            for place in places:
                place.check_progress(consumer, waited)
            for first in range(0, len(records) or 1, MAX_RECORDS_PER_LIST):
                yield records[first : first + MAX_RECORDS_PER_LIST]
                # Lets the next fetch and the group's heartbeats go out.
                await asyncio.sleep(0)


async def _poll(consumer: AIOKafkaConsumer, places: list[_Place]) -> list[Record]:
    try:
        fetched = await consumer.getmany(timeout_ms=POLL_SECONDS * 1000)
    except OffsetOutOfRangeError as error:
        [(partition, offset)] = error.args[0].items()
        raise LogError(f"{partition.topic} has no offset {offset}: it was trimmed or re-created") from error
    except TopicAuthorizationFailedError as error:
        raise LogRefused(f"Kafka refused to read: this user needs Read on topic {error.args[0]}") from error
    records = []
    for place in places:
        values = {record.offset: record.value for record in fetched.get(place.partition, ())}
        offsets = range(place.offset, await consumer.position(place.partition))
        # Another program's null value or transaction marker reads as an empty record, to keep offsets dense.
        records += [Record(place.topic, offset, values.get(offset) or b"") for offset in offsets]
        place.offset = offsets.stop
    return records
