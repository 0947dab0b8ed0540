"""Record a log from the real stages with no servers: the cluster is in memory and the clock is fake."""

import random
from collections import deque
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

from benchmarks.workloads import NODE_CPUS, POD_CPUS, POD_MEMORIES, WORKLOADS, ZONES
from berth import clock
from berth.config.model import Config, Profile
from berth.events import Decisions, Epoch, Kind, Outcome, Outcomes, StoredEvent, Topic
from berth.facts.cluster import Node, Owner
from berth.facts.pods import Pod
from berth.facts.selectors import selector_of
from berth.history.reading import events
from berth.log.embedded import open_embedded
from berth.log.interface import LANES, Log
from berth.runner import recovery
from berth.runner.outlet import Outlet
from berth.runner.sequencer import Sequencer
from berth.stage import Stage
from berth_cli.replay.cluster import ChangingCluster
from berth_filter_scorer.stage import FilterScorer
from berth_queue_sorter.stage import QueueSorter
from berth_replica_assigner.stage import ReplicaAssigner
from berth_testbed import objects
from berth_watcher.stage import Watcher
from berth_watcher.translate.pods import read_pod

START = 1_750_000_000.0
DEFAULT_CONFIG = Config({"default-scheduler": Profile()})
TURN_SECONDS = 0.05
VOUCH_SECONDS = 30


class Recording:
    """Change `cluster`, then `settle`; or `run` chosen stages, and `bind`, to order things by hand."""

    def __init__(self, log: Log, config: Config) -> None:
        self.log, self.now = log, START
        self.cluster = ChangingCluster({})
        self.watcher, self.sorter = Watcher(config), QueueSorter()
        self.scorer, self.assigner = FilterScorer(), ReplicaAssigner()
        self.inline_stages: list[Stage] = []
        self.outlets: dict[str, Outlet] = {}
        # Published and not yet carried out, with their offsets.
        self._undone: deque[tuple[int, Decisions]] = deque()
        self._copies = self._epochs = 0
        self._vouched_at = 0.0

    @property
    def stages(self) -> list[Stage]:
        return [self.watcher, self.sorter, self.scorer, *self.inline_stages, self.assigner]

    def put(self, kind: Kind, facts: Iterable[Any]) -> None:
        for fact in facts:
            self.cluster.put(kind, fact)

    def begin_epoch(self) -> None:
        self._epochs += 1
        self.watcher.begin(Epoch(f"epoch-{self._epochs}", "recorded", self.now, first=self._epochs == 1))
        self.cluster.watch(self.watcher.observe)
        self._vouched_at = 0.0

    async def take_over(self, stage: Stage) -> None:
        outlet = self.outlets[stage.name] = Outlet(self.log, stage.name, stage.writes)
        self._copies += 1
        outlet.writer = f"{stage.name}/recorded/{self._copies}"
        stage.lanes = frozenset(range(LANES))
        if stage.single:
            stage.term = await outlet.open_term()

    async def fail_over(self) -> None:
        """Replace the assigner with one that knows only what the log says."""
        self.assigner = stage = ReplicaAssigner()
        await self.take_over(stage)
        starts = {topic: await recovery.from_recent(self.log, topic) for topic in stage.reads}
        starts[Topic.CLUSTER] = await recovery.from_offset(self.log, Topic.CLUSTER, 0)
        if checkpoint := await recovery.from_checkpoint(self.log):
            starts[Topic.DECISIONS] = checkpoint
        if snapshot := await recovery.from_snapshot(self.log):
            starts[Topic.CLUSTER], parts = snapshot
            for part in parts:
                stage.handle(part, starts[Topic.CLUSTER].offset - 1, self.now)
        for topic, start in starts.items():
            stop = (await self.log.span(topic)).stop
            async for offset, event in events(self.log, Sequencer(topic, start), stop):
                stage.handle(event, offset, self.now)

    async def run(self, *stages: Stage) -> bool:
        """Let each do all it can. Returns whether any had something to publish."""
        self.now += TURN_SECONDS
        if self.now > self._vouched_at + VOUCH_SECONDS / 3:
            self._vouched_at = self.now
            self.watcher.vouch(self.now + VOUCH_SECONDS)
        published = False
        for stage in stages:
            while produced := stage.step(self.now):
                published = True
                await self._publish(stage, produced)
            if parts := stage.snapshot(self.now):
                outlet = self.outlets[stage.name]
                await outlet.save_snapshot(parts, outlet.latest)
        return published

    async def bind(self) -> bool:
        """Do the binder's and the API server's part."""
        had_work = bool(self._undone)
        while self._undone:
            offset, decisions = self._undone.popleft()
            already = len(self.cluster.placements)
            self.cluster.carry_out(decisions)
            bound = {f"{pod.namespace}/{pod.name}" for pod in self.cluster.placements[already:]}
            pods = (found.pod for found in decisions.placements if found.pod.key in bound)
            if outcomes := tuple(Outcome(pod.key, pod.uid, offset, "bound") for pod in pods):
                outlet = Outlet(self.log, "binder", Topic.OUTCOMES)
                outlet.writer = "binder/recorded/0"
                await outlet.send(Topic.OUTCOMES, [Outcomes(outcomes=outcomes)])
        return had_work

    def lose_decisions(self) -> None:
        """As when a binder drops what it had been given."""
        self._undone.clear()

    async def settle(self) -> None:
        while True:
            if await self.run(*self.stages) | await self.bind():
                continue
            if self.sorter.idle and not self.assigner.ledger.holds:
                return
            self.now += 1

    async def _publish(self, writer: Stage, produced: list[StoredEvent]) -> None:
        topic = writer.writes
        first = (await self.log.span(topic)).stop
        await self.outlets[writer.name].publish(produced, first if writer.single else 0)
        for offset, event in enumerate(produced, first):
            for reader in self.stages:
                if reader is not writer and topic in reader.reads:
                    reader.handle(event, offset, self.now)
            if isinstance(event, Decisions):
                self._undone.append((offset, event))


@asynccontextmanager
async def recording(path: Path, config: Config = DEFAULT_CONFIG) -> AsyncIterator[Recording]:
    """Nothing is trimmed from the file, however large it grows."""
    async with open_embedded(path) as log:
        made = Recording(log, config)
        with patch.object(clock, "now", lambda: made.now):
            for topic in Topic:
                await log.keep_from(topic, 0)
            for stage in made.stages:
                await made.take_over(stage)
            made.begin_epoch()
            yield made


def node(name: str, cpu: int = 4, zone: str = ZONES[0], **fields: Any) -> Node:
    labels = {objects.HOSTNAME: name, objects.ZONE: zone}
    room = {"cpu": 1000 * cpu, "memory": cpu * 2**32, "pods": 110}
    return Node(name, labels=labels, allocatable=room, **fields)


def pods(app: str, count: int, first: int = 0, **template: Any) -> list[Pod]:
    """`<app>-<number>`, from the keywords of `berth_testbed.objects.pod`."""
    model = read_pod(objects.pod(app, labels={"app": app}, **template))
    assert model
    return [
        replace(model, key=f"{model.key}-{number}", uid=f"uid-{app}-{number}", created=int(START))
        for number in range(first, first + count)
    ]


async def record_cluster(path: Path, nodes: int, pod_count: int, seed: int = 0) -> list[str]:
    """The mixed workload, arriving in waves of interleaved apps. Returns the pods' keys in order of arrival."""
    chance, workload = random.Random(seed), WORKLOADS["mixed"]
    arrived: list[str] = []
    async with recording(path) as made:
        zoned = ((f"node-{index}", ZONES[index % len(ZONES)]) for index in range(nodes))
        made.put("nodes", (node(name, chance.choice(NODE_CPUS), zone) for name, zone in zoned))
        wave: list[Pod] = []
        while (planned := len(arrived) + len(wave)) < pod_count:
            app = f"app-{planned}"
            replicas = min(chance.choice(workload.replicas), max(1, nodes // 2), pod_count - planned)
            template = chance.choice(workload.constraints)({"app": app})
            template |= {"cpu": chance.choice(POD_CPUS), "memory": chance.choice(POD_MEMORIES)}
            owner = Owner(f"ReplicaSet/default/{app}", selector_of({"app": app}))
            made.put("owners", [owner])
            wave += [
                replace(pod, owner=owner.key, controller=f"ReplicaSet/{app}")
                for pod in pods(app, replicas, **template)
            ]
            if len(wave) >= pod_count / 10 or planned + replicas == pod_count:
                chance.shuffle(wave)
                made.put("pods", wave)
                arrived += [pod.key for pod in wave]
                wave = []
                await made.settle()
    return arrived
