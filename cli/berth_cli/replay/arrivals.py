"""Pass on what happened to a recorded cluster, leaving out what the recorded decisions caused."""

from dataclasses import dataclass, field, replace
from typing import Any

from berth.cluster.world import World
from berth.events import KINDS, Decisions, Facts, Kind, Placement
from berth.facts.pods import Pod
from berth_cli.replay.cluster import ChangingCluster


@dataclass
class Caused:
    """What the recorded decisions did."""

    # By uid.
    victims: set[str] = field(default_factory=set)
    claims: set[str] = field(default_factory=set)
    placements: dict[str, Placement] = field(default_factory=dict)

    def add(self, decisions: Decisions) -> None:
        self.victims.update(victim.uid for found in decisions.preemptions for victim in found.victims)
        for placement in decisions.placements:
            self.claims.update(choice.claim_uid for choice in placement.volumes)
            if not placement.volumes:
                self.placements[placement.pod.uid] = placement


class Arrivals:
    def __init__(self, recorded: World, caused: Caused, cluster: ChangingCluster) -> None:
        self.recorded = recorded
        # Each pod as it first came, by uid. A bound pod's fact no longer says where it may go.
        self.arrived: dict[str, Pod] = {}
        self._caused, self._cluster = caused, cluster
        # Known before a new epoch began, and not yet listed again.
        self._unconfirmed: dict[tuple[Kind, str], Any] = {}
        for (kind, _), fact in self._everything().items():
            self._pass_on(kind, None, fact)

    def apply(self, facts: Facts, offset: int) -> None:
        if facts.epoch:
            self._unconfirmed |= self._everything()
            self.recorded = World()
        for kind, old, new in self.recorded.apply(facts, offset):
            self._pass_on(kind, old or self._unconfirmed.pop((kind, new.key), None), new)
        if facts.valid_until:
            for (kind, _), old in self._unconfirmed.items():
                self._pass_on(kind, old, None)
            self._unconfirmed = {}

    def _everything(self) -> dict[tuple[Kind, str], Any]:
        return {(kind, key): fact for kind in KINDS for key, fact in self.recorded.of_kind(kind).items()}

    def _pass_on(self, kind: Kind, old: Any, new: Any) -> None:
        if kind == "pods":
            self._pod_changed(old, new)
        elif new is None:
            self._cluster.remove(kind, old.key)
            if kind == "nodes":
                self._requeue_from(old.key)
        elif not self._follows_from_a_placement(kind, new):
            self._cluster.put(kind, new)

    def _follows_from_a_placement(self, kind: Kind, fact: Any) -> bool:
        if kind == "claims" and fact.uid in self._caused.claims:
            known = self._cluster.get(kind, fact.key)
            return bool(known and known.uid == fact.uid)
        return kind == "volumes" and fact.claim_uid in self._caused.claims

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new is None:
            if old and old.uid not in self._caused.victims:
                self._cluster.remove("pods", old.key)
        elif new.uid not in self.arrived:
            self.arrived[new.uid] = replace(new, nominated="", waiting=None)
            self._cluster.put("pods", self.arrived[new.uid])
        elif old and (here := self._cluster.pods.get(new.key)) and here.uid == new.uid:
            changed = self._updated(here, old, new)
            if changed != here:
                self._cluster.put("pods", changed)
            if not new.node:
                self.arrived[new.uid] = replace(self.arrived[new.uid], spec=new.spec, labels=new.labels)

    def _updated(self, here: Pod, old: Pod, new: Pod) -> Pod:
        if not here.node and here.spec.scheduler not in self.recorded.config.profiles:
            # Another scheduler's binds are part of what happened.
            return new
        spec = new.spec if old.spec is not new.spec and bool(new.node) == bool(old.node) else here.spec
        leaving = new.terminating and new.uid not in self._caused.victims
        return replace(here, spec=spec, labels=new.labels, terminating=leaving)

    def _requeue_from(self, node: str) -> None:
        """Pods that only the re-run had on a lost node have no recorded departure, so they are placed again."""
        for pod in [pod for pod in self._cluster.pods.values() if pod.node == node]:
            recorded, first = self.recorded.pods.get(pod.key), self.arrived[pod.uid]
            if not first.node and not (recorded and recorded.node == node):
                self._cluster.put("pods", replace(first, terminating=pod.terminating))
