"""Run an InlineStage as a stage of the runner: candidates in, opinions out."""

import asyncio
from collections import deque
from collections.abc import Callable, Hashable
from math import inf

import structlog

from berth import clock
from berth.cluster.world import World, starts_over
from berth.events import Batch, Candidates, Event, Facts, Opinion, Screening, StoredEvent, Topic
from berth.extend.inline import InlineStage, Verdict
from berth.extend.verdicts import Packer
from berth.facts.pods import Pod
from berth.log.interface import LANES
from berth.stage import Stage, Start

# Past either, the rest of a batch goes round again.
MAX_SECONDS = 0.2
MAX_BYTES = 2**20
RETRY_FAILURES_SECONDS = 10
_RECONSIDER_EVERY_SECONDS = 1
_MAX_WAITING = 256

logger = structlog.get_logger()


class Judging(Stage):
    reads = {Topic.CLUSTER: Start.SNAPSHOT, Topic.CANDIDATES: Start.RECENT}
    writes = Topic.OPINIONS

    def __init__(self, policy: InlineStage) -> None:
        self.name = policy.name  # type: ignore[misc]
        self._policy = policy
        self._world = World(keep_bound_pods=False)
        self._packer: Packer | None = None
        # With their offsets. Those of other lanes are kept too, in case their copy has died.
        self._waiting: deque[tuple[int, Batch]] = deque(maxlen=_MAX_WAITING)
        # The lanes and the changes of mind at the last request to reconsider.
        self._announced: tuple[frozenset[int], int] | None = None
        self._announced_at, self._retry_at = -inf, inf

    async def accompany(self, _wake: Callable[[], None]) -> None:
        while True:
            try:
                return await self._policy.background()
            except Exception:
                logger.exception("background work failed")
                await asyncio.sleep(RETRY_FAILURES_SECONDS)

    def handle(self, event: Event, offset: int, now: float) -> None:
        if starts_over(event):
            self._world, self._packer = World(keep_bound_pods=False), None
        if isinstance(event, Facts):
            self._world.apply(event, offset)
            if event.nodes or "nodes" in event.removed:
                self._packer = None
        elif isinstance(event, Candidates):
            batch = event.batch
            wanted = (batch.term, batch.lowest_wanted)
            for entry in list(self._waiting):
                if entry[1].epoch == batch.epoch and (entry[1].term, entry[1].number) < wanted:
                    self._waiting.remove(entry)
            self._waiting.append((offset, batch))

    def step(self, now: float) -> list[StoredEvent]:
        world = self._world
        if world.epoch is None:
            return []
        if self._should_reconsider(now):
            return [Opinion(stage=self.name, epoch=world.epoch.id, cluster_offset=world.offset)]
        for offset, batch in list(self._waiting):
            if offset % LANES in self.lanes and batch.cluster_offset <= world.offset:
                self._waiting.remove((offset, batch))
                if batch.epoch == world.epoch.id:
                    return [self._opinion(batch, now)]
        return []

    def waiting_for(self, now: float) -> str:
        if self._world.epoch is None:
            return "the watcher's first list"
        listed = any(self.name in profile.inline_stages for profile in self._world.config.profiles.values())
        return "" if listed else f"a profile to list {self.name} under InlineStages"

    def _should_reconsider(self, now: float) -> bool:
        """Pods may have been turned away while these lanes had no copy, or by a verdict that no longer holds."""
        state = (self.lanes, self._policy.changes_of_mind)
        due = state != self._announced or now >= self._retry_at
        if not due or now < self._announced_at + _RECONSIDER_EVERY_SECONDS:
            return False
        self._announced, self._announced_at, self._retry_at = state, now, inf
        return True

    def _opinion(self, batch: Batch, now: float) -> Opinion:
        """Even a batch with no pod for this stage is answered: the assigner may know a later configuration."""
        world, deadline, size = self._world, clock.now() + MAX_SECONDS, 0
        screenings: dict[Screening, int] = {}
        index_of: dict[Hashable, int] = {}
        screening_of: dict[str, int] = {}
        for pod in (pod for group in batch.groups for pod in world.still_current(group)):
            if self.name not in world.config.profiles[pod.spec.scheduler].inline_stages:
                continue
            alike = (pod.spec, pod.namespace, frozenset(pod.labels.items()), pod.owner, pod.controller)
            if alike not in index_of:
                if index_of and (size >= MAX_BYTES or clock.now() >= deadline):
                    # Not `continue`: later pods would take room ahead of this one, which may outrank them.
                    break
                found = self._screen(pod, now)
                size += 0 if found in screenings else found.size
                index_of[alike] = screenings.setdefault(found, len(screenings))
            screening_of[pod.key] = index_of[alike]
        return Opinion(
            stage=self.name,
            epoch=batch.epoch,
            cluster_offset=world.offset,
            batch=(batch.term, batch.number),
            screenings=tuple(screenings),
            screening_of=screening_of,
        )

    def _screen(self, pod: Pod, now: float) -> Screening:
        if not self._world.nodes:
            return Screening()
        packer = self._packer = self._packer or Packer(self.name, self._world.nodes.values())
        if pod.spec.unsupported:
            reason = f"node(s) cannot be judged for a pod with {', '.join(pod.spec.unsupported)}"
            return packer.pack(Verdict(vetoes={reason: True}))
        try:
            return packer.pack(self._policy.judge(pod, packer.nodes))
        except Exception as error:
            logger.exception("judging failed", pod=pod.key)
            self._retry_at = min(self._retry_at, now + RETRY_FAILURES_SECONDS)
            reason = f"node(s) could not be judged: {type(error).__name__}: {error}"
            return packer.pack(Verdict(vetoes={reason: True}))
