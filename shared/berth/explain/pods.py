"""Explain one pod: from the step that placed it if there was one, and otherwise from the end of the log."""

from dataclasses import replace

from berth.cluster.world import World
from berth.events import Topic
from berth.explain.assessment import assess
from berth.explain.model import PodExplanation
from berth.explain.moment import moment_of
from berth.explain.present import explain_unbound
from berth.explain.question import WORKLOAD_KINDS
from berth.explain.story import Placed, Story, last_fact, story_of
from berth.explain.timeline import timeline
from berth.explain.wording import moment, some
from berth.explain.workloads import namespaces_with
from berth.facts.pods import Pod
from berth.history import PastRetention, ledger_now
from berth.log.interface import Log


async def explain_pod(log: Log, key: str) -> PodExplanation:
    story = await story_of(log, key)
    pod, placed = story.pod, None
    if pod and (pod.node or story.gone_at) and (placed := story.placement_of(pod)):
        told = _settled(pod, story)
    else:
        ledger = await ledger_now(log)
        pod = ledger.world.pods.get(key, pod)
        if pod is None:
            return await _absent(log, story, ledger.world)
        if story.pod and story.pod != pod:
            # It changed while the log was being read, perhaps by being bound.
            story = await story_of(log, key)
        placed = story.placement_of(pod)
        if pod.node or key not in ledger.world.pods:
            told = _settled(pod, story)
            if pod.node and not placed:
                told = _noting(told, await _why_no_decision(log, pod, ledger.world))
        else:
            told = await explain_unbound(log, pod, ledger)
    if placed:
        told = await _with_decision(log, told, placed)
    if story.earlier:
        told = _noting(told, _predecessor(story))
    if story.abridged:
        told = _noting(told, "The timeline leaves out its oldest events.")
    if not (pod.node or placed):
        told = replace(told, rejection=story.latest_rejection())
    if story.planned:
        # Nothing happened to the pod, and a plan's stages take no time.
        return replace(told, summary=f"In this plan, {told.summary}", evictions=story.evictions(pod))
    return replace(told, evictions=story.evictions(pod), timeline=timeline(story))


def _noting(told: PodExplanation, note: str) -> PodExplanation:
    return replace(told, notes=(*told.notes, note))


def _evictor(pod: Pod, story: Story) -> str:
    return next((found.preemptor for found in story.evictions(pod)[::-1] if pod.key in found.victims), "")


def _settled(pod: Pod, story: Story) -> PodExplanation:
    evictor = _evictor(pod, story)
    if pod.node and story.gone_at is None:
        leaving = (
            f", and is being evicted for {evictor}" if evictor else ", and is terminating" * pod.terminating
        )
        return PodExplanation(
            pod.key, "bound", f"{pod.key} is bound to {pod.node}{leaving}.", pod.uid, pod.node
        )
    where = f"was on {pod.node}" if pod.node else "was never bound"
    end = f"evicted for {evictor}" if evictor else "deleted or finished" if pod.node else "deleted"
    when = f" at {moment(story.gone_at)}" if story.gone_at else ""
    return PodExplanation(pod.key, "deleted", f"{pod.key} {where}, and was {end}{when}.", pod.uid, pod.node)


async def _with_decision(log: Log, told: PodExplanation, placed: Placed) -> PodExplanation:
    try:
        ledger, advice = await moment_of(log, placed)
    except PastRetention as error:
        return _noting(told, f"Why {placed.placement.node} won is {error}.")
    return replace(
        told, assessment=assess(ledger.world.pods[told.pod], ledger, advice, placed.placement.node)
    )


async def _why_no_decision(log: Log, pod: Pod, world: World) -> str:
    if pod.spec.scheduler not in world.config.profiles:
        return f"It names the scheduler {pod.spec.scheduler}, so Berth did not place it."
    if (await log.span(Topic.DECISIONS)).start:
        return "If Berth placed it, that decision is past the log's retention."
    return "The log has no decision for it: it was bound before the log began, or by something else."


def _predecessor(story: Story) -> str:
    note = "An earlier pod had this name; this is about the latest."
    if pod := last_fact(story.earlier):
        evictor = _evictor(pod, story)
        fate = f"was on {pod.node}" if pod.node else "was never bound"
        note += (
            f" The earlier one (uid {pod.uid}) {fate}{f', and was evicted for {evictor}' if evictor else ''}."
        )
    return note


async def _absent(log: Log, story: Story, world: World) -> PodExplanation:
    key = story.key
    if story.gone_at:
        summary = f"{key} was deleted or finished at {moment(story.gone_at)}."
        notes = ["The rest of its life is past the log's retention."]
        return PodExplanation(key, "deleted", summary, notes=tuple(notes), timeline=timeline(story))
    notes, name = [], key.partition("/")[2]
    if namesakes := sorted(other for other in world.pods if other.endswith(f"/{name}")):
        notes.append(f"Other namespaces have a pod of this name: {some(namesakes)}.")
    workloads = [
        f"{namespace}/{kind.lower()}/{name}"
        for kind in WORKLOAD_KINDS
        for namespace in namespaces_with(world, kind, name)
    ]
    if workloads:
        notes.append(f"To ask about the workload of this name, give {some(workloads)}.")
    if world.epoch is None:
        notes.append("The log has no facts yet. Is this the right log, and is its watcher running?")
    elif (await log.span(Topic.CLUSTER)).start:
        notes.append("If it is gone, it is past the log's retention.")
    return PodExplanation(key, "unknown", f"The log knows no pod {key}.", notes=tuple(notes))
