"""A cluster in memory that, unlike a dry run's, goes on changing while the stages work."""

from dataclasses import replace
from typing import Any

from berth.events import Kind
from berth.facts.pods import Pod
from berth_cli.plan.stand_in import StandIn


class ChangingCluster(StandIn):
    """Call `watch` before making any change."""

    def put(self, kind: Kind, fact: Any) -> None:
        """As on an API server, each write gives a pending pod a new version."""
        if isinstance(fact, Pod) and not fact.node:
            fact = replace(fact, version=next(self._versions))
        self._put(kind, fact)

    def remove(self, kind: Kind, key: str) -> None:
        if self._facts[kind].pop(key, None):
            self._observe(kind, key, None)

    def get(self, kind: Kind, key: str) -> Any:
        return self._facts[kind].get(key)
