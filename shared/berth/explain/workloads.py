"""Explain a workload: where its pods are, and why one of each kind that waits does."""

from collections import Counter
from collections.abc import Hashable

from berth.cluster.world import World
from berth.explain.model import PendingGroup, WorkloadExplanation
from berth.explain.present import explain_unbound
from berth.explain.question import Question
from berth.explain.wording import many, some
from berth.facts.pods import Pod
from berth.history import ledger_now
from berth.log.interface import Log

ZONE = "topology.kubernetes.io/zone"
_MOST_GROUPS = 3


def _belongs(pod: Pod, kind: str, name: str) -> bool:
    if kind == "Deployment":
        kind, name = "ReplicaSet", f"{name}-{pod.labels.get('pod-template-hash')}"
    return pod.controller == f"{kind}/{name}"


def namespaces_with(world: World, kind: str, name: str) -> list[str]:
    return sorted({pod.namespace for pod in world.pods.values() if _belongs(pod, kind, name)})


def _unknown(world: World, question: Question, title: str) -> str:
    summary = f"The log knows no unfinished pod of {title}."
    if others := namespaces_with(world, question.kind, question.name):
        summary += f" Other namespaces have a {question.kind} of this name: {some(others)}."
    return summary


async def explain_workload(log: Log, question: Question) -> WorkloadExplanation:
    ledger = await ledger_now(log)
    world, title = ledger.world, f"{question.kind} {question.namespace}/{question.name}"
    namespace, kind, name = question
    pods = [pod for pod in world.pods.values() if _belongs(pod, kind, name) and pod.namespace == namespace]
    pods.sort(key=lambda pod: pod.key)
    bound = {pod.key: pod.node for pod in pods if pod.node}
    zones = Counter(world.nodes[node].labels.get(ZONE) for node in bound.values() if node in world.nodes)
    alike: dict[Hashable, list[Pod]] = {}
    for pod in pods:
        if not pod.node:
            situation = (pod.spec, pod.waiting, pod.terminating, pod.key in ledger.holds, bool(pod.nominated))
            alike.setdefault(situation, []).append(pod)
    pending = tuple(pod.key for pod in pods if not pod.node)
    groups = [
        PendingGroup(tuple(pod.key for pod in group), await explain_unbound(log, group[0], ledger))
        for group in sorted(alike.values(), key=len, reverse=True)[:_MOST_GROUPS]
    ]
    summary = (
        f"{title} has {many(len(bound), 'pod')} bound, on {many(len(set(bound.values())), 'node')}, "
        f"and {len(pending):,} pending."
    )
    return WorkloadExplanation(
        workload=title,
        state="pending" if pending else "bound" if bound else "unknown",
        summary=summary if pods else _unknown(world, question, title),
        bound=bound,
        bound_by_zone=dict(sorted((zone, count) for zone, count in zones.items() if zone)),
        pending=pending,
        groups=tuple(groups),
    )
