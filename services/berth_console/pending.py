"""Pending pods, grouped by the reason that their condition gives."""

import re
from collections import defaultdict
from functools import lru_cache
from heapq import nsmallest
from typing import Any

from berth.cluster.world import World
from berth.facts.pods import Pod

MOST_GROUPS = 30
MOST_PODS_PER_GROUP = 8
_UNSCHEDULABLE = re.compile(r"0/\d+ nodes are available: (.*?)\.(?: preemption: .*)?", re.DOTALL)


@lru_cache(maxsize=4096)
def _causes(message: str) -> tuple[str, ...]:
    """Without the counts of nodes, which differ from one attempt to the next. The commonest comes first."""
    if not (match := _UNSCHEDULABLE.fullmatch(message)):
        return (message,)
    counted = re.findall(r"(?:^|, )(\d+) (.*?)(?=, \d+ |$)", match[1])
    return tuple(cause for _, cause in sorted(counted, key=lambda pair: -int(pair[0]))) or (match[1],)


def _reason(pod: Pod, world: World) -> tuple[str, tuple[str, ...]]:
    if pod.spec.scheduler not in world.config.profiles:
        return "Another scheduler", (f"Left to {pod.spec.scheduler}",)
    if pod.spec.gated:
        return "Gated", ("Has scheduling gates",)
    if pod.nominated:
        return "Nominated", ("Waiting for preempted pods to leave",)
    if pod.waiting:
        return pod.waiting.reason, _causes(pod.waiting.message)
    return "Queued", ("On the way through the stages",)


def pending_groups(world: World) -> list[dict[str, Any]]:
    """The largest first."""
    groups: defaultdict[tuple[str, tuple[str, ...]], list[str]] = defaultdict(list)
    for pod in world.pods.values():
        if not (pod.node or pod.terminating):
            groups[_reason(pod, world)].append(pod.key)
    return [
        {"reason": reason, "causes": causes, "count": len(keys), "pods": nsmallest(MOST_PODS_PER_GROUP, keys)}
        for (reason, causes), keys in sorted(groups.items(), key=lambda item: (-len(item[1]), item[0]))
    ]
