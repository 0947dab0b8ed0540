"""Keep a copy of the cluster, and of how the stages are doing, by reading the log."""

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from typing import NoReturn

import structlog

from berth import clock
from berth.cluster.world import starts_over
from berth.events import Facts, Topic
from berth.history import PastRetention
from berth.history.state import ledger_of, world_and_sequencer
from berth.log.interface import Log, LogError
from berth.placement.ledger import Ledger
from berth.runner.service import OpenLog, first_error

# Returns a dataclass of how each stage is doing.
GatherStatus = Callable[[Log], Awaitable[object]]

HISTORY_SECONDS = 120
_STATUS_EVERY_SECONDS = 2
_RETRY_SECONDS = 2

logger = structlog.get_logger()


class Mirror:
    """Its Ledger has the facts but no holds, so a pod counts on a node once it is bound."""

    def __init__(self, open_log: OpenLog, gather: GatherStatus) -> None:
        self._open_log, self._gather = open_log, gather
        self.ledger = Ledger()
        self.loaded = False
        # Why the log cannot be read just now. What was read before stays on show.
        self.problem = ""
        self.status: object = None
        # Pods seen to be bound, by the second.
        self.binds: Counter[int] = Counter()
        # These move whenever anything, or any node, changes.
        self.version = self.nodes_version = 0

    async def follow(self) -> NoReturn:
        while True:
            try:
                async with self._open_log() as log, asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._follow_cluster(log))
                    tasks.create_task(self._follow_status(log))
            except* (LogError, PastRetention) as errors:
                self.problem, self.status = str(first_error(errors)), None
                logger.warning("cannot read the log", why=self.problem)
            await asyncio.sleep(_RETRY_SECONDS)

    async def _follow_cluster(self, log: Log) -> None:
        world, sequencer = await world_and_sequencer(log, (await log.span(Topic.CLUSTER)).stop - 1)
        self._start_from(ledger_of(world, []))
        self.loaded, self.problem = True, ""
        async with aclosing(log.follow({Topic.CLUSTER: sequencer.cursor.offset})) as lists:
            async for records in lists:
                for record in records:
                    reading = sequencer.read(record)
                    if reading.foreign:
                        raise LogError(f"record {record.offset} of cluster does not follow from those before")
                    for event in reading.events:
                        if starts_over(event):
                            self._start_from(Ledger())
                        if isinstance(event, Facts):
                            self._apply(event, record.offset)
                    await asyncio.sleep(0)

    async def _follow_status(self, log: Log) -> NoReturn:
        while True:
            self.status = await self._gather(log)
            await asyncio.sleep(_STATUS_EVERY_SECONDS)

    def _start_from(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self.version = self.nodes_version = self.version + 1

    def _apply(self, facts: Facts, offset: int) -> None:
        pods, now = self.ledger.world.pods, int(clock.now())
        self.binds[now] += sum(1 for pod in facts.pods if pod.node and not pods.get(pod.key, pod).node)
        for second in [second for second in self.binds if second < now - HISTORY_SECONDS]:
            del self.binds[second]
        self.ledger.apply(facts, offset)
        self.version += 1
        if facts.nodes or "nodes" in facts.removed:
            self.nodes_version = self.version
