"""Feed a recording to Berth as production would, and compare each of its decisions with upstream's."""

import json
import re
from collections import Counter
from dataclasses import dataclass, field

from berth.config.file import load_config
from berth.events import Epoch, OpenHold, Placement, PodRef
from berth.facts.selectors import matches
from berth.placement.attempt import Attempt
from berth.placement.census import Mounts
from berth.placement.diagnosis import Diagnosis
from berth.placement.ledger import Ledger
from berth.placement.trial import Trial
from berth.rules.base import Subject, Unfit
from berth.rules.pod_topology_spread import constraints_of
from berth.rules.screening import screen
from berth_replica_assigner.replicas import plan_replicas
from berth_replica_assigner.victims import choose_victims
from berth_watcher.stage import Watcher
from berth_watcher.translate.resources import BY_API_KIND
from tests.differential.coverage import covered_by
from tests.differential.recording import Seen, key_of

_CLAIMS_PHRASE_OR_NOT_FOUND = re.compile(r" no new claims to deallocate,?|(?<=\.) not found$")
# Upstream adds to this list whichever plugin refused the pod's nominated node.
_PINNING_PLUGINS = re.compile(r"(?<=plugin\(s\) )\[[\w ]*NodeAffinity[\w ]*\]")
_PREEMPTION = " preemption: "


@dataclass
class Outcome:
    decisions: int = 0
    differences: list = field(default_factory=list)
    covered: Counter = field(default_factory=Counter)
    # Decisions in which one of upstream's counts went wrong, and that differed.
    excused: int = 0


def replay(recording, directory, outcome):
    config_file = directory / "config.json"
    config_file.write_text(recording.config)
    berth = Berth(load_config(config_file, None)[0])
    for step in recording.steps:
        if isinstance(step, Seen):
            berth.see(*step)
            continue
        berth.see(step.pod)
        outcome.decisions += 1
        outcome.covered.update(covered_by(step, berth.ledger))
        found = list(berth.compare(step))
        in_preemption = all(what.startswith("preemption") for what, *_ in found)
        if found and berth.meets_an_accident(in_preemption):
            outcome.excused += 1
        elif found:
            lines = [f"{what}:\n    upstream {theirs}\n    Berth    {ours}" for what, theirs, ours in found]
            heading = f"seed {recording.seed}, pod {key_of(step.pod)}"
            pod = json.dumps({"labels": step.pod["metadata"].get("labels"), **step.pod["spec"]})
            outcome.differences.append("\n  ".join([heading, *lines, pod]))
        if step.verdict.node:
            berth.place(step.verdict.node)


def _without_accidents(message):
    return _PINNING_PLUGINS.sub("[NodeAffinity]", _CLAIMS_PHRASE_OR_NOT_FOUND.sub("", message))


def _unequal(what, theirs, ours):
    if theirs != ours:
        yield what, theirs, ours


class Berth:
    def __init__(self, config):
        self.ledger, self._watcher = Ledger(), Watcher(config)
        self._watcher.begin(Epoch("epoch", "cluster", 0))
        self._subject = self._attempt = None
        # Upstream keeps a node's ports as a set, so frees one that two pods hold when either leaves.
        self._forgotten_ports = set()

    def see(self, obj, gone=False):
        resource = BY_API_KIND[obj["kind"]]
        if gone and obj["kind"] == "Pod" and (leaving := self.ledger.world.pods.get(key_of(obj))):
            others = (pod for pod in self.ledger.occupancy.pods_on(leaving.node) if pod.key != leaving.key)
            self._forgotten_ports |= {
                (pod.key, port) for pod in others for port in pod.spec.ports if port in leaving.spec.ports
            }
        self._watcher.observe(resource.kind, resource.key(obj), None if gone else resource.read(obj))
        for facts in self._watcher.step(0):
            self.ledger.apply(facts, self.ledger.world.offset + 1)

    def place(self, node):
        """Take upstream's choice, and hold it until the facts catch up."""
        pod, slot = self._subject.pod, self.ledger.nodes.slot_of[node]
        feasible = self._attempt and slot in self._attempt.feasible()
        volumes = self._attempt.feasibility.volumes_for(slot) if feasible else ()
        self.ledger.set_hold(pod, OpenHold(Placement(PodRef.of(pod), node, volumes), 0))
        if self._attempt:
            self._attempt.placed(slot)

    def compare(self, decision):
        ledger, verdict = self.ledger, decision.verdict
        pod = ledger.world.pods[key_of(decision.pod)]
        self._subject = Subject(pod, ledger.world.config.profiles[pod.spec.scheduler], ledger)
        # Replicas share one attempt, which must keep itself up to date.
        if decision.follows and self._attempt and (slot := self._attempt.best()) is not None:
            yield from self._compare_placement(verdict, ledger.nodes.names[slot])
            return
        screening = screen(pod, self._subject.profile, ledger.nodes)
        with Trial(ledger) as trial:
            effects = plan_replicas([pod], screening, trial, 0, 2**62)
        try:
            self._attempt = Attempt(self._subject, screening)
        except Unfit:
            self._attempt = None
        if effects.placements:
            yield from _unequal("a replica fits", True, not decision.follows)
            yield from self._compare_placement(verdict, effects.placements[0].node)
        else:
            yield from self._compare_rejection(verdict, effects)

    def meets_an_accident(self, in_preemption):
        wanted = {(port.port, port.protocol) for port in self._subject.pod.spec.ports}
        pods = self.ledger.world.pods
        return (
            self.upstream_miscounts(in_preemption)
            or (in_preemption and self.claim_is_overused())
            or any(
                key in pods and (port.port, port.protocol) in wanted for key, port in self._forgotten_ports
            )
        )

    def upstream_miscounts(self, in_preemption):
        """Upstream's spread count leaves out terminating pods, and all pods if the selector is empty.

        Yet it adjusts that count for them when it tries evicting one, or seats a nominee.
        """
        pod, selectors = (
            self._subject.pod,
            [each.selector for each in constraints_of(self._subject) if each.hard],
        )
        if () in selectors:
            return in_preemption or any(self.ledger.nominees)
        return in_preemption and any(
            other.terminating
            and other.namespace == pod.namespace
            and other.spec.priority < pod.spec.priority
            and matches(selector, other.labels)
            for selector in selectors
            for other in self.ledger.world.pods.values()
        )

    def claim_is_overused(self):
        """Upstream counts a ReadWriteOncePod claim's users as one, so takes evicting any to free it."""
        world = self.ledger.world
        return any(
            "ReadWriteOncePod" in world.claims[key].access_modes
            and self.ledger.occupancy.census.tally(Mounts(key)).per_node.sum() > 1
            for key in self._subject.pod.claim_keys
            if key in world.claims
        )

    def _compare_placement(self, verdict, choice):
        attempt, nodes = self._attempt, self.ledger.nodes
        feasible = [nodes.names[slot] for slot in attempt.feasible()]
        if not verdict.node:
            yield "feasible nodes", verdict.message, feasible
            return
        if verdict.node == self._subject.pod.nominated and not verdict.totals:
            yield from _unequal("nominated node", verdict.node, choice)
        elif set(feasible) != set(verdict.totals or [verdict.node]):
            yield "feasible nodes", sorted(verdict.totals or [verdict.node]), sorted(feasible)
            return
        elif verdict.totals:
            ours = {
                name: dict(zip(feasible, found.tolist(), strict=True))
                for name, found in attempt.scores().items()
            }
            # A plugin that skips the pod adds nothing.
            skipped = dict.fromkeys(feasible, 0)
            for name in ours.keys() | verdict.scores.keys():
                theirs = verdict.scores.get(name, skipped)
                yield from _unequal(
                    f"{name} scores", sorted(theirs.items()), sorted(ours.get(name, skipped).items())
                )
            yield from _unequal(f"total of {choice}", max(verdict.totals.values()), verdict.totals[choice])
        choices = attempt.feasibility.volumes_for(nodes.slot_of[verdict.node])
        yield from _unequal("volumes", verdict.volumes, {each.claim: each.volume for each in choices})

    def _compare_rejection(self, verdict, effects):
        # Any further rejections are of the nominees that a preemption displaces.
        ours, *_ = effects.preemptions + effects.rejections
        if verdict.node:
            yield "feasible nodes", sorted(verdict.totals or [verdict.node]), ours.message
            return
        their_reasons, _, their_rest = _without_accidents(verdict.message).partition(_PREEMPTION)
        our_reasons, _, our_rest = ours.message.partition(_PREEMPTION)
        yield from _unequal("reasons", their_reasons, our_reasons)
        yield from _unequal("preemption reasons", their_rest, our_rest)
        if effects.preemptions:
            nominated = ours.node
        else:
            # With nobody left to evict, Berth keeps a nomination rather than write it again.
            nominated = self._subject.pod.nominated if verdict.nominated and not ours.unnominate else ""
        yield from _unequal("preemption node", verdict.nominated, nominated)
        if effects.preemptions and verdict.nominated == ours.node:
            theirs = {node: sorted(keys) for node, keys in verdict.victims.items()}
            yield from _unequal("preemption candidates", theirs, self._victims_by_node())
            evicted = [key for key in theirs[ours.node] if not self.ledger.world.pods[key].terminating]
            yield from _unequal("preemption victims", evicted, sorted(victim.key for victim in ours.victims))

    def _victims_by_node(self):
        _, helpful = self._attempt.feasibility.diagnose()
        return {
            node: sorted(victim.key for victim in eviction.victims)
            for node, slot in self.ledger.nodes.slot_of.items()
            if helpful[slot] and (eviction := choose_victims(self._attempt, slot, Counter(), Diagnosis()))
        }
