"""Make sure that every hold comes to an end, known or not."""

from berth.events import Placement, PodRef, PodVersions, Withdrawal
from berth.placement.ledger import Ledger
from berth.placement.trial import Trial
from berth_replica_assigner.effects import Effects
from berth_replica_assigner.volumes import follow_volumes

# A binder gives up a decision sooner than this, so one that is still open was lost on the way.
_OVERDUE_SECONDS = 75
_WITHDRAWALS_PER_STEP = 1000
# Long past the age at which any binder that is running refuses a decision.
_VOIDING_SECONDS = 120


class Upkeep:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._withdrawn_at: dict[tuple[str, str], float] = {}
        self._unsure: PodVersions | None = None
        self._unsure_since = 0.0

    def tend_holds(self, now: float) -> Effects:
        effects = Effects()
        self._forget_old_withdrawals(now)
        for key, hold in sorted(self._ledger.holds.items()):
            decision = hold.decision
            if len(effects.withdrawals) + len(effects.placements) >= _WITHDRAWALS_PER_STEP:
                break
            if (key, decision.pod.version) in self._withdrawn_at:
                continue
            if isinstance(decision, Placement) and decision.volumes:
                with Trial(self._ledger) as trial:
                    effects += follow_volumes(decision, hold.since, trial, now)
                    trial.commit()
            elif now > hold.since + _OVERDUE_SECONDS:
                effects.withdrawals.append(Withdrawal(decision.pod, "a decision was not carried out in time"))
        self._note(effects.withdrawals, now)
        return effects

    def void_unknown_holds(self, now: float) -> Effects | None:
        """Move the version of every pod that a lost decision could be about. None once all have moved.

        The wait is bounded, so that one pod whose status refuses writes cannot halt all scheduling.
        """
        world = self._ledger.world
        if self._unsure is None:
            self._unsure_since = now
            self._unsure = {
                key: pod.version for key, pod in sorted(world.pods.items()) if world.awaits_us(pod)
            }
        unmoved = world.still_current(self._unsure)
        if not unmoved or now > self._unsure_since + _VOIDING_SECONDS:
            self._unsure = None
            return None
        self._forget_old_withdrawals(now)
        due = [pod for pod in unmoved if (pod.key, pod.version) not in self._withdrawn_at]
        message = "the scheduler's log was lost or replaced, so any earlier decision is void"
        withdrawals = [Withdrawal(PodRef.of(pod), message) for pod in due[:_WITHDRAWALS_PER_STEP]]
        self._note(withdrawals, now)
        return Effects(withdrawals=withdrawals)

    def _note(self, withdrawals: list[Withdrawal], now: float) -> None:
        self._withdrawn_at.update({(found.pod.key, found.pod.version): now for found in withdrawals})

    def _forget_old_withdrawals(self, now: float) -> None:
        self._withdrawn_at = {
            key: at for key, at in self._withdrawn_at.items() if now < at + _OVERDUE_SECONDS
        }
