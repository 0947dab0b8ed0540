"""The watcher's state machine: observations of the cluster in, what the log does not yet say out."""

from collections import OrderedDict, deque
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

from berth.cluster.world import World, starts_over
from berth.config.model import Config
from berth.events import KINDS, Epoch, Event, Facts, Gap, Kind, StoredEvent, Topic
from berth.stage import Stage, Start
from berth_watcher.records import Draft, whole_world
from berth_watcher.slots import Slots

SNAPSHOT_AFTER_OBJECTS = 5000
SNAPSHOT_AFTER_RECORDS = 3000
SNAPSHOT_AFTER_SECONDS = 3600
# Any older vouch has run out before its turn.
MAX_WAITING_VOUCHES = 16


class Vouch(NamedTuple):
    # How many observations must have left the backlog first.
    after: int
    until: float
    doubt: str


class Watcher(Stage):
    name = "watcher"
    reads: ClassVar = {Topic.CLUSTER: Start.SNAPSHOT}
    writes = Topic.CLUSTER
    single = True

    def __init__(self, config: Config) -> None:
        self.config = config
        # What has been published.
        self.world = World()
        # The log's latest epoch. Unlike the world's, it outlasts a gap and counts from `begin`.
        self.epoch: Epoch | None = None
        self._beginning = False
        self._backlog: OrderedDict[tuple[Kind, str], Any] = OrderedDict()
        self._taken = 0
        self._vouches: deque[Vouch] = deque(maxlen=MAX_WAITING_VOUCHES)
        self._doubt = ""
        self._slots: Slots | None = None
        self._objects_since_snapshot = 0
        self._records_since_snapshot = 0
        self._snapshot_time: float | None = None

    @property
    def in_epoch(self) -> bool:
        """Whether there is a world to publish differences from."""
        return self._beginning or self.world.epoch is not None

    @property
    def backlog(self) -> int:
        """How many observations wait for `step`."""
        return len(self._backlog)

    def known_keys(self, kind: Kind) -> list[str]:
        """The keys published or observed, which a relist must account for."""
        return [*self.world.of_kind(kind), *(key for of_kind, key in self._backlog if of_kind == kind)]

    def begin(self, epoch: Epoch) -> None:
        """Start again from an empty world, forgetting what was observed or vouched for so far."""
        self.epoch, self._beginning = epoch, True
        self._backlog.clear()
        self._vouches.clear()

    def observe(self, kind: Kind, key: str, fact: Any) -> None:
        """Note an object's state, or None if it is gone. An unpublished one keeps its place in line."""
        self._backlog[kind, key] = fact

    def vouch(self, until: float, doubt: str = "") -> None:
        """Publish `valid_until` after all that was observed so far. A 0 ends trust, and goes first."""
        self._doubt = doubt
        if until:
            self._vouches.append(Vouch(self._taken + len(self._backlog), until, doubt))
        else:
            self._vouches.clear()
            self._vouches.append(Vouch(self._taken, until, doubt))

    def handle(self, event: Event, offset: int, now: float) -> None:
        if starts_over(event):
            self.world = World()
        if isinstance(event, Gap) and event.topic is Topic.SNAPSHOTS:
            self._records_since_snapshot = SNAPSHOT_AFTER_RECORDS
        if isinstance(event, Facts):
            self.epoch = event.epoch or self.epoch
            self._apply(event, offset)
        self._slots = None

    def step(self, now: float) -> list[StoredEvent]:
        if not self.in_epoch:
            return []
        heading: dict[str, Any] = {}
        if self._beginning:
            self.world, self._slots, self._beginning = World(), None, False
            heading.update(epoch=self.epoch, config=self.config)
        elif self.world.config != self.config:
            heading.update(config=self.config)
        draft = self._next_differences()
        while self._vouches and self._vouches[0].after <= self._taken:
            vouch = self._vouches.popleft()
            heading.update(valid_until=vouch.until, doubt=vouch.doubt)
        if not (draft.count or heading):
            return []
        facts = draft.finish(**heading)
        self._apply(facts, self.world.offset)
        return [facts]

    def waiting_for(self, now: float) -> str:
        return self._doubt

    def snapshot(self, now: float) -> list[Facts]:
        if self._snapshot_time is None:
            self._snapshot_time = now
        size = sum(len(self.world.of_kind(kind)) for kind in KINDS)
        due = (
            self._objects_since_snapshot > max(SNAPSHOT_AFTER_OBJECTS, size)
            or self._records_since_snapshot >= SNAPSHOT_AFTER_RECORDS
            or now - self._snapshot_time >= SNAPSHOT_AFTER_SECONDS
        )
        if not due or self.world.epoch is None:
            return []
        self._objects_since_snapshot = self._records_since_snapshot = 0
        self._snapshot_time = now
        return list(whole_world(self.world))

    def _apply(self, facts: Facts, offset: int) -> None:
        self._objects_since_snapshot += len(self.world.apply(facts, offset))
        self._records_since_snapshot += 1

    def _next_differences(self) -> Draft:
        if self._slots is None:
            self._slots = Slots(node.slot for node in self.world.nodes.values())
        draft = Draft()
        vacated = []
        while self._backlog and not draft.full:
            (kind, key), new = self._backlog.popitem(last=False)
            self._taken += 1
            old = self.world.of_kind(kind).get(key)
            if kind == "nodes":
                if new:
                    new = replace(new, slot=old.slot if old else self._slots.take())
                elif old:
                    vacated.append(old.slot)
            if new == old:
                continue
            if new:
                draft.add(kind, new)
            else:
                draft.remove(kind, key)
        # Only now, so that no record gives one slot two meanings.
        for slot in vacated:
            self._slots.free(slot)
        return draft
