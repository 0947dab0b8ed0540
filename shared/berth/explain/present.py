"""Explain a pod that has no node yet, as of the end of the log."""

from contextlib import aclosing
from dataclasses import replace

from berth import clock
from berth.cluster.world import World
from berth.events import Opinion, Placement, Topic
from berth.explain.assessment import assess
from berth.explain.model import Assessment, PodExplanation, State
from berth.explain.wording import many, moment, some
from berth.facts.pods import Pod
from berth.history import mentions
from berth.log.interface import Log
from berth.placement.ledger import Ledger
from berth.rules.advice import Advice

# The state, the end of a sentence that starts with the pod, and its node.
Standing = tuple[State, str, str]


async def explain_unbound(log: Log, pod: Pod, ledger: Ledger) -> PodExplanation:
    notes = _caveats(pod, ledger.world)

    def answer(standing: Standing, found: Assessment | None = None) -> PodExplanation:
        state, summary, node = standing
        return PodExplanation(pod.key, state, f"{pod.key} {summary}", pod.uid, node, tuple(notes), found)

    if standing := _without_rules(pod, ledger):
        return answer(standing)
    profile = ledger.world.config.profiles[pod.spec.scheduler]
    advice = await _latest_advice(log, pod, ledger.world)
    if missing := advice.missing(profile):
        return answer(("pending", f"is pending, and the log has no word on it from {some(missing)}.", ""))
    if stages := some(profile.inline_stages):
        notes.append(f"This takes the last word of {stages} on the pod as it stands.")
    if hold := ledger.holds.get(pod.key):
        pod = replace(pod, nominated=hold.decision.node)
    found = assess(pod, ledger, advice)
    return answer(_by_rules(pod, ledger, found), found)


def _without_rules(pod: Pod, ledger: Ledger) -> Standing | None:
    spec, profiles = pod.spec, ledger.world.config.profiles
    if spec.scheduler not in profiles:
        return (
            "other-scheduler",
            f"waits for the scheduler {spec.scheduler}, not {some(sorted(profiles))}.",
            "",
        )
    if pod.terminating:
        return "deleted", "is being deleted, and will not be placed.", ""
    if spec.gated:
        return "gated", "has scheduling gates. It waits until whoever set them removes them.", ""
    if fields := ", ".join(spec.unsupported):
        return "unsupported", f"has {fields}, which Berth cannot obey. Use another schedulerName.", ""
    if (hold := ledger.holds.get(pod.key)) and isinstance(hold.decision, Placement):
        node = hold.decision.node
        if claims := some([choice.claim for choice in hold.decision.volumes]):
            return "awaiting-volumes", f"has room held on {node}, and waits for a volume for {claims}.", node
        return "placed", f"is placed on {node}, and waits to be bound.", node
    if pod.waiting and pod.waiting.reason == "WaitingForStage":
        return "pending", f"is {pod.waiting.message}.", ""
    return None


def _by_rules(pod: Pod, ledger: Ledger, found: Assessment) -> Standing:
    node = pod.nominated
    if leaving := sorted(
        other.key for other in ledger.occupancy.pods_on(node) if other.terminating or ledger.is_leaving(other)
    ):
        return "nominated", f"is nominated for {node}, and waits for {some(leaving)} to leave.", node
    if found.feasible:
        return "pending", f"is pending, but fits {many(found.feasible, 'node')} now and awaits its turn.", ""
    if found.nodes:
        return "pending", f"is pending: it fits none of {many(found.nodes, 'node')}.", ""
    return "pending", "is pending: the cluster has no nodes.", ""


async def _latest_advice(log: Log, pod: Pod, world: World) -> Advice:
    """Inline stages are not run here, so their latest opinions stand in for them."""
    wanted, opinions = world.config.profiles[pod.spec.scheduler].inline_stages, dict[str, Opinion]()
    if wanted and world.epoch:
        async with aclosing(mentions(log, Topic.OPINIONS, pod.key)) as records:
            async for _, envelope in records:
                said = envelope.event
                if (
                    isinstance(said, Opinion)
                    and said.epoch == world.epoch.id
                    and pod.key in said.screening_of
                ):
                    opinions.setdefault(said.stage, said)
                if opinions.keys() >= set(wanted):
                    break
    return Advice(opinions)


def _caveats(pod: Pod, world: World) -> list[str]:
    notes = []
    if pod.waiting and pod.waiting.reason == "SchedulerError":
        notes.append(f"Its last attempt failed: {pod.waiting.message}")
    if doubt := world.in_doubt(clock.now()):
        until = f" after {moment(world.valid_until)}" if world.valid_until else ""
        notes.append(
            f"This log is not current{until}: it is an export, or nothing is being placed ({doubt})."
        )
    return notes
