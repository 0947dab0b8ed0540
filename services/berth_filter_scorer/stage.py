"""Screen the nodes for each batch. No placement state lives here, so any number of copies may run."""

import logging
from collections.abc import Hashable

from berth.cluster.inbox import Inbox
from berth.cluster.nodes import NodeTable
from berth.cluster.world import World, node_changes, starts_over
from berth.events import Batch, Candidates, Event, Facts, Screening, StoredEvent, Topic
from berth.facts.pods import Pod
from berth.log.interface import LANES
from berth.rules.screening import screen, static_part
from berth.stage import Stage, Start

# Past this many bytes of screenings, the rest of a batch's groups are left for the assigner to screen.
_MAX_BYTES = 2**20

log = logging.getLogger(__name__)


class FilterScorer(Stage):
    name = "filter-scorer"
    reads = {Topic.CLUSTER: Start.SNAPSHOT, Topic.BATCHES: Start.RECENT}
    writes = Topic.CANDIDATES

    def __init__(self) -> None:
        # With their offsets. Those of other lanes are kept too, in case their copy stops before answering.
        self._unclaimed: list[tuple[int, Batch]] = []
        self._batches: Inbox[Batch] = Inbox()
        self._start_over()

    def _start_over(self) -> None:
        self._world = World(keep_bound_pods=False)
        self._nodes = NodeTable()

    def handle(self, event: Event, offset: int, now: float) -> None:
        if starts_over(event):
            self._start_over()
        if isinstance(event, Facts):
            self._nodes.update(*node_changes(self._world.apply(event, offset)))
        elif isinstance(event, Batch):
            wanted = (event.term, event.lowest_wanted)
            self._unclaimed = [(at, old) for at, old in self._unclaimed if (old.term, old.number) >= wanted]
            self._unclaimed.append((offset, event))

    def step(self, now: float) -> list[StoredEvent]:
        for offset, batch in self._unclaimed:
            if offset % LANES in self.lanes:
                self._batches.put(batch, batch.epoch, batch.cluster_offset)
        self._unclaimed = [(at, batch) for at, batch in self._unclaimed if at % LANES not in self.lanes]
        return [self._candidates(batch) for batch in self._batches.take_ready(self._world)]

    def _candidates(self, batch: Batch) -> Candidates:
        screenings: dict[Screening, int] = {}
        index_of: dict[Hashable, int | None] = {}
        screening_of: list[int | None] = []
        size = 0
        for group in batch.groups:
            pods = self._world.still_current(group)
            part = static_part(pods[0], self._nodes) if pods else None
            if pods and part not in index_of and size < _MAX_BYTES and (found := self._screen(pods[0])):
                size += 0 if found in screenings else found.size
                index_of[part] = screenings.setdefault(found, len(screenings))
            screening_of.append(index_of.get(part))
        return Candidates(
            batch=batch,
            cluster_offset=self._world.offset,
            screenings=tuple(screenings),
            screening_of=tuple(screening_of),
        )

    def _screen(self, pod: Pod) -> Screening | None:
        try:
            return screen(pod, self._world.config.profiles[pod.spec.scheduler], self._nodes)
        except Exception:
            # The assigner will meet the same fault and reject just this shape.
            log.exception("a rule failed", extra={"pod": pod.key})
            return None
