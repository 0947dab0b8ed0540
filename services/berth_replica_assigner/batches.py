"""Answer one batch: hand each of its shapes to a planner, and commit what comes back."""

from dataclasses import replace
from time import perf_counter

import structlog

from berth import metrics
from berth.events import Candidates, Screening
from berth.facts.pods import Pod
from berth.placement.ledger import Ledger
from berth.placement.shapes import split_into_shapes
from berth.placement.trial import Trial
from berth.rules.screening import screen
from berth_replica_assigner.effects import Effects, reject
from berth_replica_assigner.replicas import plan_replicas

# About a fifth of a second. Past it, the rest of a batch goes back to the queue and heartbeats get their turn.
_EFFORT_PER_STEP = 200_000

log = structlog.get_logger()


def answer(candidates: Candidates, screenings_hold: bool, ledger: Ledger, now: float) -> Effects:
    """If nodes or the configuration changed after screening, the static rules are run again here."""
    started, limit = perf_counter(), ledger.effort + _EFFORT_PER_STEP
    effects = Effects()
    screenings = dict(enumerate(candidates.screenings)) if screenings_hold else {}
    screening_of = dict(enumerate(candidates.screening_of))
    for position, group in enumerate(candidates.batch.groups):
        pods = [pod for pod in ledger.world.still_current(group) if pod.key not in ledger.holds]
        index = screening_of.get(position)
        screening = None if index is None else screenings.get(index)
        for shape in split_into_shapes(pods, ledger):
            if ledger.effort > limit:
                effects.deferred += [pod.key for pod in shape]
            else:
                effects += _plan(shape, screening, ledger, now, limit)
    decided = len(effects.placements) + len(effects.preemptions)
    decided += sum(len(rejection.pods) for rejection in effects.rejections)
    elapsed = perf_counter() - started
    for _ in range(decided):
        metrics.ALGORITHM_SECONDS.observe(elapsed / decided)
    return effects


def _plan(pods: list[Pod], screening: Screening | None, ledger: Ledger, now: float, limit: int) -> Effects:
    effort_before = ledger.effort
    with Trial(ledger) as trial:
        try:
            profile = ledger.world.config.profiles[pods[0].spec.scheduler]
            effects = plan_replicas(
                pods, screening or screen(pods[0], profile, ledger.nodes), trial, now, limit
            )
        except Exception as error:
            log.exception("a rule failed", pod=pods[0].key)
            return Effects(rejections=[reject(pods, f"a rule failed: {error!r}", reason="SchedulerError")])
        trial.commit()
    effects.rejections = [
        replace(found, effort=ledger.effort - effort_before) for found in effects.rejections
    ]
    return effects
