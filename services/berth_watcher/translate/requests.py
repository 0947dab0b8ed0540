"""What a pod asks of a node. Amounts stay in thousandths until the end, so each is rounded once."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from berth.facts.pods import Resources
from berth.manifest.quantity import LARGEST, thousandths, whole_units

Amounts = Mapping[str, int]

_PADDING = {"cpu": thousandths("100m"), "memory": thousandths("200Mi")}


def is_requestable(name: str) -> bool:
    return (
        name in ("cpu", "memory", "ephemeral-storage")
        or name.startswith(("hugepages-", "attachable-volumes-"))
        or ("/" in name and not name.startswith("requests."))
    )


def is_pod_level(name: str) -> bool:
    return name in ("cpu", "memory") or name.startswith("hugepages-")


def in_units(amounts: Amounts) -> Resources:
    """The non-zero amounts of resources that scheduling tracks."""
    return {
        name: min(amount, LARGEST) if name == "cpu" else whole_units(amount)
        for name, amount in sorted(amounts.items())
        if amount and is_requestable(name)
    }


def largest(*candidates: Amounts) -> Amounts:
    names = {name for amounts in candidates for name in amounts}
    return {name: max(amounts.get(name, 0) for amounts in candidates) for name in names}


def _total(parts: Iterable[Amounts]) -> Amounts:
    total: Counter[str] = Counter()
    for part in parts:
        total.update(part)
    return total


@dataclass(frozen=True, slots=True)
class Demand:
    containers: list[Amounts]
    # In the order they start, each with whether it is a sidecar.
    init_containers: list[tuple[Amounts, bool]]
    # CPU and memory of the node that come with the pod's devices.
    claimed: list[Amounts]
    pod_level: Amounts
    overhead: Amounts

    def requests(self) -> Resources:
        return in_units(self._amounts({}, self.pod_level))

    def padded_requests(self) -> Resources:
        """With pod-level requests, only a resource that the pod names nowhere is padded."""
        named = self._amounts({}, self.pod_level) if self.pod_level else {}
        padding = {name: amount for name, amount in _PADDING.items() if name not in named}
        return in_units(self._amounts(padding, self.pod_level))

    def scored_requests(self) -> Resources:
        return in_units(self._amounts(_PADDING, {}))

    def _amounts(self, padding: Amounts, pod_level: Amounts) -> Amounts:
        sidecars: Counter[str] = Counter()
        starting: dict[str, int] = {}
        for amounts, is_sidecar in self.init_containers:
            for name, amount in {**padding, **amounts}.items():
                if is_sidecar:
                    sidecars[name] += amount
                else:
                    starting[name] = max(starting.get(name, 0), sidecars[name] + amount)
        running = _total([sidecars, *({**padding, **amounts} for amounts in self.containers)])
        of_containers = _total([largest(running, starting), *self.claimed])
        return _total([{**of_containers, **pod_level}, self.overhead])
