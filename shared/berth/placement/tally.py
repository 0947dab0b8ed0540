"""A count of some pods by node, and by topology domain, that is adjusted as they come and go."""

from collections.abc import Hashable

import numpy as np

from berth.cluster.nodes import Domains, Mask, Numbers

_MAX_VIEWS = 8


class DomainCounts:
    """`counts[code]` is the number of the pods on the domain's eligible nodes. Code 0, no domain, stays 0."""

    def __init__(self, per_node: Numbers, domains: Domains, eligible: Mask) -> None:
        self.codes = domains.codes
        self.counted = eligible & (self.codes != 0)
        slots = np.flatnonzero(self.counted & (per_node != 0))
        self.counts: Numbers = np.zeros(len(domains), np.int64)
        np.add.at(self.counts, self.codes[slots], per_node[slots])


class Tally:
    def __init__(self, per_node: Numbers) -> None:
        self.per_node = per_node
        self.views: dict[Hashable, DomainCounts] = {}

    def add(self, slot: int, change: int) -> None:
        self.per_node[slot] += change
        for view in self.views.values():
            if view.counted[slot]:
                view.counts[view.codes[slot]] += change

    def by_domain(self, domains: Domains, eligible: Mask) -> DomainCounts:
        """The counts stay current for the rest of the attempt that asked for them."""
        key = (domains, eligible.tobytes())
        if key not in self.views:
            self.views[key] = DomainCounts(self.per_node, domains, eligible)
        return self.views[key]

    def trim(self) -> None:
        if len(self.views) > _MAX_VIEWS:
            self.views.clear()
