"""Run the real stages in one thread, with no log and a fake clock, until nothing more can be placed."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from berth import clock
from berth.config.model import Config, Profile
from berth.events import Decisions, Epoch, Kind, StoredEvent
from berth.facts.cluster import Node
from berth.facts.pods import Pod
from berth.log.interface import LANES
from berth.stage import Stage
from berth_cli.plan.stand_in import PendingPod, PodOnNode, StandIn
from berth_filter_scorer.stage import FilterScorer
from berth_queue_sorter.stage import QueueSorter
from berth_replica_assigner.stage import ReplicaAssigner
from berth_watcher.stage import Watcher

# On the fake clock. Far longer than any back-off, so only a fault in a stage can use it up.
PATIENCE_SECONDS = 3600
FOR_EVER_SECONDS = 10**9

# Told how many pods have an answer so far, and how many need one.
Progress = Callable[[int, int], None]
# Told of each event published, with its writer and the time.
Listener = Callable[[Stage, StoredEvent, float], None]


@dataclass(frozen=True, slots=True)
class Plan:
    # In the order decided. A pod that is placed and later preempted is in `evictions` too.
    placements: list[PodOnNode]
    pending: list[PendingPod]
    evictions: list[PodOnNode]
    # The cluster afterwards, by key.
    nodes: dict[str, Node]
    pods: dict[str, Pod]


class Pipeline:
    """Hands each event straight to the stages that read its topic."""

    def __init__(
        self, *stages: Stage, on_decisions: Callable[[Decisions], None], listener: Listener | None = None
    ) -> None:
        self._stages = stages
        self._on_decisions = on_decisions
        self._listener = listener
        # As in a log, a single writer's first record opens its term.
        self._offsets = Counter(stage.writes for stage in stages if stage.single)
        for stage in stages:
            stage.lanes = frozenset(range(LANES))

    def turn(self, now: float) -> bool:
        """Let each stage do all it can. Returns whether any had something to publish."""
        published = self._offsets.total()
        for writer in self._stages:
            topic = writer.writes
            readers = [stage for stage in self._stages if stage is not writer and topic in stage.reads]
            while events := writer.step(now):
                for event in events:
                    for reader in readers:
                        reader.handle(event, self._offsets[topic], now)
                    self._offsets[topic] += 1
                    if self._listener:
                        self._listener(writer, event, now)
                    if isinstance(event, Decisions):
                        self._on_decisions(event)
        return self._offsets.total() > published


def dry_run(
    facts: Mapping[Kind, Iterable[Any]],
    config: Config | None = None,
    progress: Progress | None = None,
    listener: Listener | None = None,
) -> Plan:
    """Schedule every unbound pod, whatever scheduler it names. The same facts always give the same plan."""
    cluster = StandIn(facts)
    start = int(clock.now())
    watcher, sorter = Watcher(_serving_all(cluster.pods.values(), config)), QueueSorter()
    watcher.begin(Epoch(id="plan", cluster="plan", started=start, first=True))
    cluster.watch(watcher.observe)
    watcher.vouch(start + FOR_EVER_SECONDS)
    pipeline = Pipeline(
        watcher, sorter, FilterScorer(), ReplicaAssigner(), on_decisions=cluster.carry_out, listener=listener
    )

    answered, answered_at = 0, start
    for now in count(start):
        while pipeline.turn(now):
            if progress:
                progress(cluster.answered, cluster.asked)
        if sorter.idle and cluster.answered == cluster.asked:
            break
        if cluster.answered != answered:
            answered, answered_at = cluster.answered, now
        if now - answered_at > PATIENCE_SECONDS:
            raise RuntimeError(f"the stages stalled with {answered} of {cluster.asked} pods answered")
    pending = [pod for _, pod in sorted(cluster.pending.items())]
    return Plan(cluster.placements, pending, cluster.evictions, cluster.nodes, cluster.pods)


def _serving_all(pods: Iterable[Pod], config: Config | None) -> Config:
    """Only the profiles of `config` count: its timings mean nothing on a fake clock."""
    names = sorted({pod.spec.scheduler for pod in pods if not pod.node})
    return Config(profiles={name: Profile() for name in names} | (config.profiles if config else {}))
