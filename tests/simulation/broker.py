"""A Log in memory that behaves as Kafka does: no fencing, sessions that expire, topics that can be lost."""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager
from itertools import count

from berth.events import Topic
from berth.log.interface import LogError, Record
from berth.log.kafka.group import HEARTBEAT_SECONDS, SESSION_SECONDS
from berth.log.kafka.lanes import deal
from berth.log.limits import DEADLINE_SECONDS, MAX_RECORDS_PER_LIST, require_held, require_storable
from tests.simulation.loop import PROCESS, outside


class Partition:
    def __init__(self):
        # Trimmed records stay in the list, so that an index is an offset.
        self.records = []
        self.start = self.needed_from = 0
        self.followers = {}

    @property
    def span(self):
        return range(self.start, len(self.records))

    def wake_followers(self):
        for follower in self.followers:
            follower.set()


class Broker:
    def __init__(self, network):
        self.topics = {topic: Partition() for topic in Topic}
        self.records_served = 0
        # By (process, topic): until when that follower gets nothing new.
        self.held_back = {}
        self.marks = defaultdict(dict)
        self.members = []
        self._network = network
        self._ids = count()

    @asynccontextmanager
    async def open(self):
        yield self

    async def span(self, topic):
        return await self._call("read", topic, None, lambda _: self.topics[topic].span)

    async def append(self, topic, values):
        require_storable(topic, values)
        return await self._call("append", topic, list(values), lambda stored: self.store(topic, stored))

    async def fetch(self, topic, offsets):
        return await self._call("read", topic, None, lambda _: self._read(topic, offsets))

    async def follow(self, starts):
        places, news, time = dict(starts), asyncio.Event(), asyncio.get_running_loop().time
        partitions = {topic: self.topics[topic] for topic in starts}
        for partition in partitions.values():
            partition.followers[news] = None
        try:
            while True:
                news.clear()
                records = []
                for topic, partition in partitions.items():
                    if (
                        self.held_back
                        and (wait := self.held_back.get((PROCESS.get(), topic), 0) - time()) > 0
                    ):
                        outside(wait + 1e-6, news.set)
                    elif partition is not self.topics[topic]:
                        raise LogError(f"{topic} was re-created")
                    elif (start := places[topic]) != len(partition.records):
                        stop = min(len(partition.records), start + MAX_RECORDS_PER_LIST - len(records))
                        records += self._read(topic, range(start, max(start, stop)))
                        places[topic] = stop
                if records:
                    yield records
                else:
                    await news.wait()
        finally:
            for partition in partitions.values():
                del partition.followers[news]

    @asynccontextmanager
    async def join(self, group, lanes):
        await self._call("read", group, None, lambda _: None)
        member = Member(self, group, lanes)
        self.members.append(member)
        self.admit(member)
        try:
            yield member
        finally:
            if not (member.process and member.process.killed):
                self.members.remove(member)
                self.expel(member)

    async def keep_from(self, topic, offset):
        self.topics[topic].needed_from = offset

    def store(self, topic, values):
        partition = self.topics[topic]
        first = len(partition.records)
        partition.records += [Record(topic, offset, value) for offset, value in enumerate(values, first)]
        partition.wake_followers()
        return list(range(first, first + len(values)))

    def delete(self, topic):
        deleted, self.topics[topic] = self.topics[topic], Partition()
        deleted.wake_followers()

    def delete_everything(self):
        self.marks.clear()
        for topic in Topic:
            self.delete(topic)

    def trim(self, topic, offset):
        partition = self.topics[topic]
        partition.start = min(max(partition.start, offset), len(partition.records))

    def miss_heartbeats(self, process):
        for member in self.members:
            if member.process is process and not member.expiry:
                member.expiry = outside(SESSION_SECONDS, self.expel, member)

    def resume_heartbeats(self, process):
        for member in self.members:
            if member.process is process and member.expiry:
                member.expiry.cancel()
                member.expiry = None
                if member.id is None:
                    self.admit(member)

    def admit(self, member):
        member.id = f"{next(self._ids):06}"
        self._rebalance(member)

    def expel(self, member):
        member.id, member.owned = None, frozenset()
        self._rebalance(member)

    def _rebalance(self, mover):
        members = {member.id: member for member in self.members if member.group == mover.group and member.id}
        held = {member.id: member.owned for member in members.values()}
        for member_id, share in deal(mover.lanes, held).items() if members else ():
            members[member_id].owned = frozenset(share)
            outside(HEARTBEAT_SECONDS * self._network.random.random(), members[member_id].hear)

    def _read(self, topic, offsets):
        require_held(topic, offsets, self.topics[topic].span)
        self.records_served += len(offsets)
        return self.topics[topic].records[offsets.start : offsets.stop]

    def _call(self, verb, target, body, serve):
        return self._network.call(verb, target, body, serve, LogError, DEADLINE_SECONDS)


class Member:
    def __init__(self, broker, group, lanes):
        self.group, self.lanes, self.process = group, lanes, PROCESS.get()
        self.id = self.expiry = None
        # Its lanes as the broker has them, as it has heard, and as it has told its caller.
        self.owned = self._heard = self._answered = frozenset()
        self._broker = broker
        self._news = asyncio.Event()

    def hear(self):
        self._heard = self.owned
        self._news.set()

    async def changed(self):
        while self._heard == self._answered:
            self._news.clear()
            await self._news.wait()
        self._answered = self._heard
        return self._answered

    async def marks(self):
        saved = await self._broker._call("read", self.group, None, lambda _: self._broker.marks[self.group])
        return {lane: saved[lane] for lane in sorted(self._answered) if lane in saved}

    async def save(self, mark):
        lanes = self._answered

        def commit(_):
            self._broker.marks[self.group].update(dict.fromkeys(lanes & self.owned, mark))

        await self._broker._call("read", self.group, None, commit)
