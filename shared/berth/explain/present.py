"""Explain a pod that has no node yet, as of the end of the log."""

from dataclasses import replace

from berth import clock
from berth.events import Placement
from berth.explain.assessment import assess
from berth.explain.model import PodExplanation, State
from berth.explain.wording import many, moment, some
from berth.facts.pods import Pod
from berth.placement.ledger import Ledger


def explain_unbound(pod: Pod, ledger: Ledger) -> PodExplanation:
    def answer(state: State, summary: str, node: str = "") -> PodExplanation:
        return PodExplanation(pod.key, state, f"{pod.key} {summary}", pod.uid, node, _caveats(pod, ledger))

    spec, profiles = pod.spec, ledger.world.config.profiles
    hold = ledger.holds.get(pod.key)
    if spec.scheduler not in profiles:
        served = some(sorted(profiles))
        return answer(
            "other-scheduler", f"waits for the scheduler {spec.scheduler}. This log is of {served}."
        )
    if pod.terminating:
        return answer("deleted", "is being deleted, and will not be placed.")
    if spec.gated:
        return answer("gated", "has scheduling gates. It waits until whoever set them removes them.")
    if spec.unsupported:
        fields = ", ".join(spec.unsupported)
        return answer("unsupported", f"has {fields}, which Berth cannot obey. Use another schedulerName.")
    if hold and isinstance(placement := hold.decision, Placement):
        if claims := some([choice.claim for choice in placement.volumes]):
            summary = f"has room held on {placement.node}, and waits for a volume for {claims}."
            return answer("awaiting-volumes", summary, placement.node)
        return answer("placed", f"is placed on {placement.node}, and waits to be bound.", placement.node)

    nominated = hold.decision.node if hold else pod.nominated
    found = assess(replace(pod, nominated=nominated), ledger)
    if leaving := sorted(
        other.key for other in ledger.occupancy.pods_on(nominated) if ledger.is_leaving(other)
    ):
        told = answer(
            "nominated", f"is nominated for {nominated}, and waits for {some(leaving)} to leave.", nominated
        )
    elif found.feasible:
        told = answer(
            "pending", f"is pending, but fits {many(found.feasible, 'node')} now and awaits its turn."
        )
    elif found.nodes:
        told = answer("pending", f"is pending: it fits none of {many(found.nodes, 'node')}.")
    else:
        told = answer("pending", "is pending: the cluster has no nodes.")
    return replace(told, assessment=found)


def _caveats(pod: Pod, ledger: Ledger) -> tuple[str, ...]:
    world, notes = ledger.world, []
    if pod.waiting and pod.waiting.reason == "SchedulerError":
        notes.append(f"Its last attempt failed: {pod.waiting.message}")
    if doubt := world.in_doubt(clock.now()):
        since = f" since {moment(world.valid_until)}" if world.valid_until else ""
        notes.append(f"This log has not been current{since}, and nothing is placed until it is: {doubt}.")
    return tuple(notes)
