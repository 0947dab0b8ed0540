"""Ask the assigner's planners again. This is the only place where replay calls into the assigner."""

from berth.events import Decisions, Withdrawal
from berth.history import Step
from berth.placement.ledger import Ledger
from berth_replica_assigner.batches import answer
from berth_replica_assigner.effects import Effects
from berth_replica_assigner.upkeep import Upkeep


def recorded(decisions: Decisions) -> Effects:
    return Effects(**{kind: list(getattr(decisions, kind)) for kind in vars(Effects())})


def recompute(step: Step) -> Effects:
    """What the assigner should have decided, trusting no screening. Commits the holds to the step's Ledger."""
    effects = _timed(step.decisions, step.ledger)
    if step.candidates and step.advice is not None:
        effects += answer(step.candidates, False, step.ledger, step.decisions.time, step.advice)
    return effects


def _timed(decisions: Decisions, ledger: Ledger) -> Effects:
    """Those of the step's withdrawals, and of its binds after volumes, that were due.

    The log does not say when the assigner's timer ran, so one that was due and not taken is no difference.
    """
    ready = {found.pod.key for found in decisions.placements if found.pod.key in ledger.holds}
    if not (ready or decisions.withdrawals):
        return Effects()
    holds = dict(ledger.holds)
    due = Upkeep(ledger).tend_holds(decisions.time)
    for key in {found.pod.key for found in due.placements} - ready:
        ledger.set_hold(ledger.world.pods[key], holds[key])
    taken = set(decisions.withdrawals)
    if decisions.batch is None and not taken.issubset(due.withdrawals):
        due.withdrawals += _voidings(ledger, decisions.time)
    return Effects(
        placements=[found for found in due.placements if found.pod.key in ready],
        withdrawals=[found for found in due.withdrawals if found in taken],
    )


def _voidings(ledger: Ledger, now: float) -> list[Withdrawal]:
    upkeep, withdrawals = Upkeep(ledger), []
    while more := upkeep.void_unknown_holds(now):
        withdrawals += more.withdrawals
    return withdrawals
