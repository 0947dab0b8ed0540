"""Wait for the inline stages that a batch needs, but not for ever."""

import logging
from typing import NamedTuple

from berth.cluster.world import World
from berth.events import Batch, Facts, Opinion
from berth.rules.advice import Advice

# Less than the sorter waits before it sends a batch again.
_PATIENCE_SECONDS = 2.0
_MAX_BATCHES = 256

logger = logging.getLogger(__name__)


class Heard(NamedTuple):
    opinion: Opinion
    offset: int


def _keeps_to_its_name(opinion: Opinion) -> bool:
    """Under another name, it would replace a rule's scores or blame the rule for a veto."""
    return all(
        all(mask.rule == opinion.stage for mask in view.masks)
        and all(scores.rule == opinion.stage for scores in view.scores)
        for view in opinion.screenings
    )


class Opinions:
    def __init__(self, world: World) -> None:
        self._world = world
        # By batch and stage.
        self._heard: dict[tuple[int, int], dict[str, Heard]] = {}
        # Stages that let a batch wait in vain. Until they speak again, no other batch waits for them.
        self._silent: set[str] = set()
        # The offset of each stage's last request to reconsider.
        self._reconsidered_at: dict[str, int] = {}
        self._waiting: tuple[tuple[int, int], float] | None = None
        # The offset of each slot's last change, the latest last.
        self._changed_at: dict[int, int] = {}

    def note_nodes(self, facts: Facts, offset: int) -> None:
        for node in facts.nodes:
            self._changed_at.pop(node.slot, None)
            self._changed_at[node.slot] = offset

    def add(self, heard: Heard) -> bool:
        """Returns whether the pods that the stage has held up deserve another try."""
        opinion = heard.opinion
        if not _keeps_to_its_name(opinion):
            logger.warning("ignoring an opinion that names another rule", extra={"offset": heard.offset})
            return False
        if opinion.batch is None:
            self._reconsidered_at[opinion.stage] = heard.offset
        else:
            self._heard.setdefault(opinion.batch, {})[opinion.stage] = heard
            if len(self._heard) > _MAX_BATCHES:
                del self._heard[next(iter(self._heard))]
        was_silent = opinion.stage in self._silent
        self._silent.discard(opinion.stage)
        return was_silent or opinion.batch is None

    def take(self, batch: Batch, now: float) -> tuple[Advice, tuple[int, ...]] | None:
        """The advice on a batch and the offsets of its opinions, or None while it is worth waiting."""
        key, needed = (batch.term, batch.number), self._needed_by(batch)
        # An opinion older than the batch is of another with the same number, from before `batches` was replaced.
        heard = {
            stage: found
            for stage, found in self._heard.get(key, {}).items()
            if found.opinion.cluster_offset >= batch.cluster_offset
        }
        if awaited := needed - heard.keys() - self._silent:
            if self._waiting is None or self._waiting[0] != key:
                self._waiting = (key, now)
            if now < self._waiting[1] + _PATIENCE_SECONDS:
                return None
            self._silent |= awaited
        self._heard.pop(key, None)
        used = [heard[stage] for stage in sorted(needed & heard.keys())]
        looked_at = min((opinion.cluster_offset for opinion, _ in used), default=self._world.offset)
        if any(offset < self._reconsidered_at.get(opinion.stage, 0) for opinion, offset in used):
            # A veto that its stage has since taken back would park a pod with nothing left to wake it.
            looked_at = -1
        advice = Advice({opinion.stage: opinion for opinion, _ in used}, self._changed_since(looked_at))
        return advice, tuple(offset for _, offset in used)

    def _needed_by(self, batch: Batch) -> set[str]:
        profiles = self._world.config.profiles
        if not any(profile.inline_stages for profile in profiles.values()):
            return set()
        schedulers = {
            pod.spec.scheduler for group in batch.groups for pod in self._world.still_current(group)
        }
        return {stage for scheduler in schedulers for stage in profiles[scheduler].inline_stages}

    def _changed_since(self, offset: int) -> tuple[int, ...]:
        slots = []
        for slot, changed_at in reversed(self._changed_at.items()):
            if changed_at <= offset:
                break
            slots.append(slot)
        return tuple(sorted(slots))
