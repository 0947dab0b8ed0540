"""The planner for pods whose room is held while their volumes are bound or provisioned."""

from berth.events import OpenHold, Placement, VolumeChoice, Withdrawal
from berth.placement.ledger import Ledger
from berth.placement.trial import Trial
from berth.rules.volume_binding import reach_once_bound
from berth_replica_assigner.effects import Effects


class _Failed(Exception):
    """The volume will not come, so the pod must be placed afresh."""


def follow_volumes(placement: Placement, since: float, trial: Trial, now: float) -> Effects:
    """Bind the pod once all its claims are bound, or give the placement up once one cannot be."""
    ledger = trial.ledger
    pod = ledger.world.pods[placement.pod.key]
    profile = ledger.world.config.profiles.get(pod.spec.scheduler)
    try:
        if placement.node not in ledger.nodes.slot_of:
            raise _Failed(f"node {placement.node} is gone")
        unbound = [choice for choice in placement.volumes if not _is_bound(choice, placement.node, ledger)]
        if unbound and (profile is None or now > since + profile.volume_timeout_seconds):
            raise _Failed(f"timed out waiting for claim {unbound[0].claim}")
    except _Failed as failure:
        return Effects(withdrawals=[Withdrawal(placement.pod, f"binding volumes: {failure}")])
    if unbound:
        return Effects()
    ready = Placement(placement.pod, placement.node)
    trial.hold(pod, OpenHold(ready, now))
    return Effects(placements=[ready])


def _is_bound(choice: VolumeChoice, node: str, ledger: Ledger) -> bool:
    claim, volumes = ledger.world.claims.get(choice.claim), ledger.world.volumes
    if claim is None or claim.uid != choice.claim_uid:
        raise _Failed(f"claim {choice.claim} is gone")
    if claim.bound:
        volume = volumes.get(claim.volume)
        if volume and not reach_once_bound(volume, ledger)[ledger.nodes.slot_of[node]]:
            raise _Failed(f"claim {choice.claim} was bound to a volume that {node} cannot reach")
        return volume is not None
    if choice.volume:
        volume = volumes.get(choice.volume)
        if volume is None or (volume.version != choice.volume_version and volume.claim != choice.claim):
            raise _Failed(f"volume {choice.volume} changed before it could be given to claim {choice.claim}")
    elif claim.version != choice.claim_version and claim.selected_node != node:
        raise _Failed(f"provisioning failed for claim {choice.claim}")
    return False
