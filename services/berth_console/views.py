"""What the page is told. Only the layout of the map names every node, and it is sent when nodes change."""

import re
from base64 import b64encode
from collections import defaultdict
from heapq import nsmallest
from typing import Any

import numpy as np

from berth import clock
from berth.explain.wording import quantity, taint_text
from berth.explain.workloads import ZONE
from berth_console.mirror import HISTORY_SECONDS, Mirror
from berth_console.pending import MOST_GROUPS, pending_groups

RESOURCES = ("cpu", "memory", "pods")
MOST_MATCHES = 12

View = dict[str, Any]


def _natural(name: str) -> str:
    """Sorts n2 before n10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(12), name)


class Views:
    """However many pages are open, the cluster is summed up at most once for each change."""

    def __init__(self, mirror: Mirror) -> None:
        self._mirror = mirror
        # Versions restart with the process, and an open page outlives it.
        self._started = clock.now()
        self._layout: View = {"version": ""}
        self._slots = np.zeros(0, np.intp)
        self._summary: tuple[int, View] = (-1, {})

    def state(self) -> View:
        mirror, now = self._mirror, clock.now()
        world = mirror.ledger.world
        if self._summary[0] != mirror.version:
            self._summary = (mirror.version, self._summarise())
        return self._summary[1] | {
            "loaded": mirror.loaded,
            "problem": mirror.problem,
            "doubt": world.in_doubt(now),
            "current_until": world.valid_until,
            "schedulers": sorted(world.config.profiles),
            "status": mirror.status,
            "binds": [mirror.binds[second] for second in range(int(now) - HISTORY_SECONDS, int(now))],
        }

    def layout(self) -> View:
        version, ledger = f"{self._started}/{self._mirror.nodes_version}", self._mirror.ledger
        if self._layout["version"] != version:
            by_zone: defaultdict[str, list[str]] = defaultdict(list)
            for name in sorted(ledger.world.nodes, key=_natural):
                by_zone[ledger.world.nodes[name].labels.get(ZONE, "")].append(name)
            zones = sorted(by_zone, key=lambda zone: (not zone, _natural(zone)))
            self._slots = np.array(
                [ledger.nodes.slot_of[name] for zone in zones for name in by_zone[zone]], np.intp
            )
            self._layout = {
                "version": version,
                "zones": [{"name": zone, "nodes": by_zone[zone]} for zone in zones],
            }
        return self._layout

    def node(self, name: str) -> View | None:
        ledger = self._mirror.ledger
        if (node := ledger.world.nodes.get(name)) is None:
            return None
        requested = ledger.occupancy.usage.requested
        use = [
            (resource, int(requested[resource][node.slot]), whole)
            for resource, whole in node.allocatable.items()
        ]
        return {
            "name": name,
            "cordoned": node.cordoned,
            "labels": sorted(node.labels.items()),
            "taints": [taint_text(taint) for taint in node.taints],
            "resources": [
                {
                    "name": name,
                    "share": used / whole,
                    "text": f"{quantity(name, used)} of {quantity(name, whole)}",
                }
                for name, used, whole in sorted(use)
                if whole
            ],
            "pods": sorted((pod.key for pod in ledger.occupancy.pods_on(name)), key=_natural),
        }

    def search(self, text: str) -> View:
        """Shorter names first, so an exact match is never crowded out."""
        world, text = self._mirror.ledger.world, text.strip().lower()

        def best(names: dict[str, Any]) -> list[str]:
            return nsmallest(
                MOST_MATCHES, (name for name in names if text in name), key=lambda name: (len(name), name)
            )

        return {
            "pods": [{"key": key, "node": world.pods[key].node} for key in best(world.pods)],
            "nodes": best(world.nodes),
        }

    def _summarise(self) -> View:
        version, ledger = self.layout()["version"], self._mirror.ledger
        used = np.array([ledger.occupancy.usage.requested[name][self._slots] for name in RESOURCES], float)
        whole = np.array([ledger.nodes.allocatable(name)[self._slots] for name in RESOURCES], float)
        percents = np.minimum(np.ceil(100 * used / np.maximum(whole, 1)), 100)
        groups = pending_groups(ledger.world)
        return {
            "layout": version,
            # For each node of the layout, a byte for each resource's percentage, and one that says "cordoned".
            "use": b64encode(
                np.vstack([percents, ledger.nodes.cordoned[self._slots]]).T.astype(np.uint8).tobytes()
            ).decode(),
            "shares": dict(zip(RESOURCES, (used.sum(1) / np.maximum(whole.sum(1), 1)).tolist(), strict=True)),
            "nodes": len(self._slots),
            "bound": int(used[RESOURCES.index("pods")].sum()),
            "pending": sum(group["count"] for group in groups),
            "groups": groups[:MOST_GROUPS],
        }
