"""The planner for a shape: place as many of its pods as fit, preempt for the rest or say why they wait."""

from berth.events import Change, OpenHold, Placement, PodRef, Preemption, Rejection, Screening, Victim
from berth.facts.pods import Pod
from berth.placement.attempt import Attempt
from berth.placement.diagnosis import Diagnosis
from berth.placement.ledger import Ledger
from berth.placement.trial import Trial
from berth.rules.advice import UNJUDGED
from berth.rules.base import Subject, Unfit
from berth_replica_assigner.effects import MAX_MESSAGE_LENGTH, Effects, reject
from berth_replica_assigner.preemption import VictimSearch


def plan_replicas(
    pods: list[Pod], screening: Screening, trial: Trial, now: float, effort_limit: int
) -> Effects:
    """The pods must be one shape. Those left once the Ledger's effort passes the limit are deferred."""
    ledger, spec = trial.ledger, pods[0].spec
    if spec.unsupported:
        message = (
            f"Berth cannot schedule a pod with {', '.join(spec.unsupported)}; use another schedulerName."
        )
        # Not `Unschedulable`, or an autoscaler would add nodes that cannot help.
        return Effects(rejections=[reject(pods, message, reason="Unsupported")])
    diagnosis = Diagnosis()
    if not len(ledger.nodes):
        return Effects(rejections=[reject(pods, "no nodes available to schedule pods", diagnosis)])
    try:
        attempt = Attempt(Subject(pods[0], ledger.world.config.profiles[spec.scheduler], ledger), screening)
    except Unfit as unfit:
        diagnosis.rules, diagnosis.retry_on = {unfit.rule}, set(unfit.retry_on)
        return Effects(
            rejections=[reject(pods, f"0/{len(ledger.nodes)} nodes are available: {unfit}.", diagnosis)]
        )

    effects = Effects()
    for pod in pods:
        slot = _choose(pod, attempt)
        if slot is None:
            break
        placement = Placement(PodRef.of(pod), ledger.nodes.names[slot], attempt.feasibility.volumes_for(slot))
        trial.hold(pod, OpenHold(placement, now))
        attempt.placed(slot)
        effects.placements.append(placement)
    if unplaced := pods[len(effects.placements) :]:
        effects += _make_room(unplaced, attempt, trial, now, effort_limit)
    return effects


def _choose(pod: Pod, attempt: Attempt) -> int | None:
    nominated = attempt.subject.ledger.nodes.slot_of.get(pod.nominated)
    return nominated if nominated is not None and attempt.feasibility.passes(nominated) else attempt.best()


def _make_room(pods: list[Pod], attempt: Attempt, trial: Trial, now: float, effort_limit: int) -> Effects:
    if waiting := _await_victims(pods[0], attempt):
        return Effects(rejections=[waiting])
    nodes = trial.ledger.nodes
    diagnosis, helpful = attempt.feasibility.diagnose()
    if UNJUDGED in diagnosis.rules:
        return Effects(deferred=[pod.key for pod in pods])
    message = diagnosis.summary(len(nodes))
    if not attempt.subject.profile.preemption:
        return Effects(rejections=[reject(pods, message, diagnosis)])
    if not pods[0].spec.may_preempt:
        message += " preemption: not eligible due to preemptionPolicy=Never."
        return Effects(rejections=[reject(pods, message, diagnosis, unnominate=False)])

    effects, search = Effects(), VictimSearch(attempt, helpful)
    for position, pod in enumerate(pods):
        out_of_time = position > 0 and trial.ledger.effort > effort_limit
        eviction = None if out_of_time else search.best()
        if eviction is None and (out_of_time or UNJUDGED in search.failures.rules):
            effects.deferred += [pod.key for pod in pods[position:]]
            break
        if eviction is None:
            diagnosis.retry_on |= search.failures.retry_on
            diagnosis.peers |= search.failures.peers
            message += f" preemption: {search.failures.summary(len(nodes))}"
            effects.rejections.append(reject(pods[position:], message, diagnosis))
            break
        victims = tuple(
            Victim(victim.key, victim.uid) for victim in eviction.victims if not victim.terminating
        )
        if not victims and nodes.names[eviction.slot] == pod.nominated:
            # Those in its way were terminating anyway, and it has the nomination already.
            return Effects(rejections=[_keep_waiting(pod, diagnosis, message)])
        preemption = Preemption(
            PodRef.of(pod), nodes.names[eviction.slot], message[:MAX_MESSAGE_LENGTH], victims
        )
        trial.hold(pod, OpenHold(preemption, now))
        search.carried_out(eviction)
        effects.preemptions.append(preemption)
    for node in sorted({preemption.node for preemption in effects.preemptions}):
        effects.rejections += _displace_nominees(node, pods[0].spec.priority, trial.ledger)
    return effects


def _displace_nominees(node: str, priority: int, ledger: Ledger) -> list[Rejection]:
    """Pods of lower priority lose their nomination, and with that are woken to look elsewhere."""
    nominees = (ledger.world.pods[key] for key in sorted(ledger.nominees[node]) if key not in ledger.holds)
    diagnosis = Diagnosis()
    diagnosis.retry_on.update(Change)
    return [
        reject([pod], f"a pod of higher priority was nominated for {node}", diagnosis)
        for pod in nominees
        if pod.spec.priority < priority and ledger.world.awaits_us(pod)
    ]


def _await_victims(pod: Pod, attempt: Attempt) -> Rejection | None:
    """A pod whose victims are still leaving keeps its nomination and its message, and evicts nobody else."""
    ledger = attempt.subject.ledger
    slot = ledger.nodes.slot_of.get(pod.nominated)
    if slot is None or not any(
        other.spec.priority < pod.spec.priority and ledger.is_leaving(other)
        for other in ledger.occupancy.pods_on(pod.nominated)
    ):
        return None
    diagnosis = Diagnosis()
    if attempt.feasibility.explain(slot, diagnosis):
        return None
    return _keep_waiting(pod, diagnosis, f"waiting for preempted pods to leave {pod.nominated}")


def _keep_waiting(pod: Pod, diagnosis: Diagnosis, message: str) -> Rejection:
    """The message is for a pod that does not already say why it does not fit."""
    diagnosis.retry_on.update(Change)
    if pod.waiting and pod.waiting.reason == "Unschedulable":
        message = pod.waiting.message
    return reject([pod], message, diagnosis, unnominate=False)
