"""Answer one batch: hand each of its shapes to a planner, and commit what comes back."""

import logging
from dataclasses import replace
from time import perf_counter

from berth import metrics
from berth.events import Candidates, Change, Screening
from berth.facts.pods import Pod
from berth.placement.diagnosis import Diagnosis
from berth.placement.ledger import Ledger
from berth.placement.shapes import split_into_shapes
from berth.placement.trial import Trial
from berth.rules.advice import Advice
from berth.rules.screening import screen
from berth_replica_assigner.effects import Effects, reject
from berth_replica_assigner.replicas import plan_replicas
from berth_replica_assigner.strays import Strays

# About a fifth of a second. Past it, the rest of a batch goes back to the queue and heartbeats get a turn.
_EFFORT_PER_STEP = 200_000
# Likewise past this much output, since a step must fit in one record.
_BYTES_PER_STEP = 2**20
_NO_ADVICE = Advice()

log = logging.getLogger(__name__)


def answer(
    candidates: Candidates, screenings_hold: bool, ledger: Ledger, now: float, advice: Advice = _NO_ADVICE
) -> Effects:
    """If nodes or the configuration changed after screening, the static rules are run again here."""
    started, step = perf_counter(), _Step(ledger, advice, now)
    screenings = dict(enumerate(candidates.screenings)) if screenings_hold else {}
    screening_of = dict(enumerate(candidates.screening_of))
    for position, group in enumerate(candidates.batch.groups):
        if pods := [pod for pod in ledger.world.still_current(group) if pod.key not in ledger.holds]:
            index = screening_of.get(position)
            step.decide_group(pods, None if index is None else screenings.get(index))
    effects = step.effects
    decided = len(effects.placements) + len(effects.preemptions)
    decided += sum(len(rejection.pods) for rejection in effects.rejections)
    elapsed = perf_counter() - started
    for _ in range(decided):
        metrics.ALGORITHM_SECONDS.observe(elapsed / decided)
    return effects


class _Step:
    def __init__(self, ledger: Ledger, advice: Advice, now: float) -> None:
        self.effects = Effects()
        self._ledger, self._advice, self._now = ledger, advice, now
        self._effort_limit = ledger.effort + _EFFORT_PER_STEP
        self._bytes = 0
        self._strays = Strays(ledger)

    def decide_group(self, pods: list[Pod], screening: Screening | None) -> None:
        profile = self._ledger.world.config.profiles[pods[0].spec.scheduler]
        if missing := self._advice.missing(profile):
            diagnosis = Diagnosis()
            diagnosis.rules, diagnosis.retry_on = set(missing), {Change.POLICY}
            message = f"waiting for the inline stage {', '.join(missing)}, which is not answering"
            self.effects.rejections.append(
                reject(pods, message, diagnosis, reason="WaitingForStage", unnominate=False)
            )
            return
        by_views: dict[tuple[Screening, ...] | None, list[Pod]] = {}
        for pod in pods:
            by_views.setdefault(self._advice.about(pod, profile), []).append(pod)
        for views, advised_alike in by_views.items():
            for shape in split_into_shapes(advised_alike, self._ledger):
                if views is None or self._ledger.effort > self._effort_limit or self._bytes > _BYTES_PER_STEP:
                    self.effects.deferred += [pod.key for pod in shape]
                elif waiting := self._strays.hold_back(shape):
                    self.effects.rejections.append(waiting)
                else:
                    self.effects += self._plan(shape, screening, views)

    def _plan(self, pods: list[Pod], screening: Screening | None, views: tuple[Screening, ...]) -> Effects:
        ledger, effort_before = self._ledger, self._ledger.effort
        profile = ledger.world.config.profiles[pods[0].spec.scheduler]
        with Trial(ledger) as trial:
            try:
                screening = screening or screen(pods[0], profile, ledger.nodes)
                screening = self._advice.added_to(screening, views, ledger.nodes)
                effects = plan_replicas(pods, screening, trial, self._now, self._effort_limit)
            except Exception as error:
                log.exception("a rule failed", extra={"pod": pods[0].key})
                return Effects(
                    rejections=[reject(pods, f"a rule failed: {error!r}", reason="SchedulerError")]
                )
            trial.commit()
        self._bytes += sum(len(found.message) + len(str(found.peers)) for found in effects.rejections)
        effort = ledger.effort - effort_before
        effects.rejections = [replace(rejection, effort=effort) for rejection in effects.rejections]
        return effects
