"""Membership as a consumer group: a lane is a partition of the lanes topic, a mark its commit's metadata."""

import asyncio
import json
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress

from aiokafka import AIOKafkaConsumer, ConsumerRebalanceListener, TopicPartition
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata
from aiokafka.errors import CommitFailedError, IllegalStateError

from berth.log.interface import Membership
from berth.log.kafka.clients import DAY_MS, Clients, attempt, committed_metadata
from berth.log.kafka.lanes import deal
from berth.log.kafka.topics import LANES_TOPIC

# The least that a broker allows by default.
SESSION_SECONDS = 6
# Members hear of a join or a leave in the reply to a heartbeat.
HEARTBEAT_SECONDS = 0.4
PROBE_SECONDS = 3
# Any call may wait behind a rebalance, which may wait out a dead member's session.
GROUP_DEADLINE_SECONDS = 2 * SESSION_SECONDS


@asynccontextmanager
async def join(clients: Clients, group: str, lanes: int) -> AsyncIterator[Membership]:
    group, topic = clients.settings.qualified(group), clients.settings.qualified(LANES_TOPIC)
    assignor = _StickyAssignor(topic, lanes)
    async with clients.consumer(
        group_id=group,
        partition_assignment_strategy=[assignor],
        session_timeout_ms=SESSION_SECONDS * 1000,
        heartbeat_interval_ms=round(HEARTBEAT_SECONDS * 1000),
        request_timeout_ms=GROUP_DEADLINE_SECONDS * 1000,
        max_poll_interval_ms=365 * DAY_MS,
    ) as consumer:
        member = _Member(consumer, group, topic)
        async with member.attempt("admit a member to"):
            consumer.subscribe([topic], listener=member)
            await consumer.start()
        yield member


class _StickyAssignor:
    """Each member tells the leader what it was last dealt, and under which member id.

    One whose session expired comes back under a new id, so its claim cannot displace its successor's.
    """

    name = "berth-lanes"

    def __init__(self, topic: str, lanes: int) -> None:
        self._topic = topic
        self._lanes = lanes
        self._claim = b"{}"

    def metadata(self, topics: Iterable[str]) -> ConsumerProtocolMemberMetadata:
        return ConsumerProtocolMemberMetadata(0, list(topics), self._claim)

    def assign(
        self, _: object, members: Mapping[str, ConsumerProtocolMemberMetadata]
    ) -> dict[str, ConsumerProtocolMemberAssignment]:
        held = {member: json.loads(said.user_data).get(member, ()) for member, said in members.items()}
        return {
            member: ConsumerProtocolMemberAssignment(
                0, [(self._topic, share)], json.dumps({member: share}).encode()
            )
            for member, share in deal(self._lanes, held).items()
        }

    def on_assignment(self, assignment: ConsumerProtocolMemberAssignment) -> None:
        self._claim = assignment.user_data


class _Member(ConsumerRebalanceListener):  # type: ignore[misc]
    def __init__(self, consumer: AIOKafkaConsumer, group: str, topic: str) -> None:
        self._consumer = consumer
        self._group = group
        self._topic = topic
        self._dealt: frozenset[int] = frozenset()
        self._answered: frozenset[int] = frozenset()
        self._news = asyncio.Event()

    def attempt(self, action: str) -> AbstractAsyncContextManager[object]:
        needs = f"Read on group {self._group} and on topic {self._topic}"
        return attempt(f"{action} group {self._group}", needs, GROUP_DEADLINE_SECONDS)

    def on_partitions_revoked(self, revoked: Iterable[TopicPartition]) -> None:
        """Every rebalance revokes everything, so only what comes back is news."""

    def on_partitions_assigned(self, assigned: set[TopicPartition]) -> None:
        # There is nothing to read.
        self._consumer.pause(*assigned)
        for partition in assigned:
            self._consumer.seek(partition, 0)
        self._dealt = frozenset(partition.partition for partition in assigned)
        self._news.set()

    async def changed(self) -> frozenset[int]:
        while self._dealt == self._answered:
            self._news.clear()
            try:
                async with asyncio.timeout(PROBE_SECONDS):
                    await self._news.wait()
            except TimeoutError:
                # Cut off from its coordinator, aiokafka retries for ever and tells no one.
                async with self.attempt("confirm a member of"):
                    await self._consumer.getmany()
                    await self._consumer.committed(TopicPartition(self._topic, 0))
        self._answered = self._dealt
        return self._answered

    def _partitions(self) -> list[TopicPartition]:
        # A lane that the caller has not heard of yet must not get a mark for work that skipped it.
        return [TopicPartition(self._topic, lane) for lane in self._answered & self._dealt]

    async def marks(self) -> dict[int, str]:
        async with self.attempt("read the marks of"):
            partitions = [TopicPartition(self._topic, lane) for lane in self._answered]
            return await committed_metadata(self._consumer, partitions)

    async def save(self, mark: str) -> None:
        async with self.attempt("save a mark for"):
            with suppress(CommitFailedError, IllegalStateError):
                if partitions := self._partitions():
                    await self._consumer.commit(dict.fromkeys(partitions, (0, mark)))
