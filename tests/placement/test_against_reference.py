"""Batch placement through the real stages equals one pod at a time, while the cluster keeps changing."""

import os
import subprocess
import sys
from collections import Counter
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest

from berth.config.model import DEFAULT_WEIGHTS
from berth.events import Topic
from berth.placement.census import Census
from tests.placement.generator import OPTIONS, Scenario
from tests.placement.reference import SKEWED, Reference

SEEDS = range(2 * len(OPTIONS))
MANY_SEEDS = range(len(SEEDS), 1000)


def reference_for(scenario, held):
    world = scenario.stack.watcher.world
    objects = {kind: world.of_kind(kind) for kind in scenario.stack.objects}
    return Reference(scenario.profile, objects, held)


def check_answer(scenario, decisions, holds, seen):
    """Make the same decisions one at a time. `holds` has the placements made so far, by pod."""
    pods = scenario.stack.watcher.world.pods
    held = {
        key: found.node
        for key, found in holds.items()
        if key in pods and pods[key].version == found.pod.version
    }
    reference = reference_for(scenario, held)

    def agrees(rejection):
        verdicts = [reference.decide(pods[key]) for key in rejection.pods]
        if any(verdict.message != rejection.message for verdict in verdicts):
            return False
        seen.update(influence for verdict in verdicts for influence in verdict.influences)
        return True

    for group in scenario.stack.log[Topic.CANDIDATES][decisions.candidates_offset].batch.groups:
        placements = [found for found in decisions.placements if found.pod.key in group]
        rejections = [found for found in decisions.rejections if found.pods.keys() <= group.keys()]
        due = [key for key in group if key in pods and pods[key].version == group[key] and key not in held]
        answered = [found.pod.key for found in placements] + [
            key for found in rejections for key in found.pods
        ]
        assert sorted(answered) == sorted(set(due) - set(decisions.deferred))
        # A record does not say between which placements of its group a rejection was made.
        for placement in [*placements, None]:
            while rejections and agrees(rejections[0]):
                rejections.pop(0)
            if placement:
                verdict = reference.decide(pods[placement.pod.key])
                assert placement.node == verdict.node, (placement.pod.key, verdict)
                held[placement.pod.key], holds[placement.pod.key] = placement.node, placement
                seen.update((*verdict.influences, "placed"))
        assert not rejections, [reference.decide(pods[key]) for key in rejections[0].pods]


@cache
def compare(seed):
    """Returns how often each thing that the generator should bring about came about."""
    scenario, holds, seen = Scenario(seed), {}, Counter()
    stack, trim, slots = scenario.stack, Census.trim, {}
    first_size = stack.assigner.ledger.nodes.size
    tallies_kept = (512, 2, 0)[seed % 3]
    with patch.object(Census, "trim", lambda census, keep=tallies_kept: trim(census, keep)):
        for _ in range(14):
            scenario.add_workload()
            for stage in (stack.sorter, stack.scorer, None):
                while scenario.chance(0.45):
                    scenario.change_something()
                for facts in stack.drain(stack.watcher):
                    seen["slot reused"] += sum(
                        slots.setdefault(node.slot, node.key) != node.key for node in facts.nodes
                    )
                    seen["stale candidates"] += stage is None and bool(facts.nodes)
                if stage:
                    stack.drain(stage)
            for decisions in stack.drain(stack.assigner):
                if decisions.batch:
                    check_answer(scenario, decisions, holds, seen)
            if scenario.chance(0.6):
                stack.carry_out()
            stack.now += 1
    seen["table grew"] += stack.assigner.ledger.nodes.size > first_size
    return seen


@pytest.mark.parametrize("seed", SEEDS)
def test_batches_equal_one_pod_at_a_time(seed):
    assert compare(seed)["placed"]


def test_the_generator_exercises_every_rule():
    seen = sum(map(compare, SEEDS), Counter())
    expected = [
        *DEFAULT_WEIGHTS,
        "node(s) were unschedulable",
        "node(s) had untolerated taint(s)",
        "node(s) didn't satisfy plugin(s) [NodeAffinity]",
        "pod affinity terms conflict",
        "node(s) didn't match scheduler-enforced node affinity",
        "node(s) didn't match Pod's node affinity/selector",
        "node(s) didn't have free ports for the requested pod ports",
        "Too many pods",
        *(f"Insufficient {name}" for name in ("cpu", "memory", "ephemeral-storage", "example.com/gpu")),
        "node(s) had no available disk",
        SKEWED,
        f"{SKEWED} (missing required label)",
        "node(s) didn't match pod affinity rules",
        "node(s) didn't match pod anti-affinity rules",
        "node(s) didn't satisfy existing pods anti-affinity rules",
        *("ignored resource", "ignored resource group", "own spread", "system spread", "listed spread"),
        *("own nomination", "room kept for a nominee", "stale candidates", "slot reused", "table grew"),
    ]
    assert [name for name in expected if seen[name] < 3] == []


def check_waking(seed):
    """Returns how many parked pods were placed."""
    scenario, woken = Scenario(seed), 0
    stack = scenario.stack
    for turn in range(40):
        parked = [pod.key for pod in stack.pods.values() if pod.waiting]
        scenario.add_workload() if turn < 6 or turn % 8 == 0 else scenario.change_something()
        stack.run(1)
        woken += sum(bool(stack.pods[key].node) for key in parked if key in stack.pods)
        reference = reference_for(scenario, {})
        waiting = {
            (
                pod.spec,
                pod.namespace,
                pod.owner,
                pod.labels.get("index"),
                pod.labels["app"],
                pod.labels.get("track"),
            ): pod
            for pod in stack.pods.values()
            if not (pod.node or pod.terminating) and pod.spec.scheduler != "other"
        }
        assert [pod.key for pod in waiting.values() if reference.decide(pod).node] == [], f"{seed=} {turn=}"
    return woken


def test_a_parked_pod_that_comes_to_fit_is_placed_within_a_second():
    assert sum(map(check_waking, range(8))) > 20


@pytest.mark.long
@pytest.mark.parametrize("seed", MANY_SEEDS)
def test_many_more_seeds(seed):
    compare(seed)
    check_waking(seed)


DIGEST = """
from hashlib import sha256
from berth.events import Topic
from tests.placement.generator import Scenario

for seed in range(4):
    scenario = Scenario(seed, preemption=True)
    for _ in range(12):
        scenario.add_workload()
        scenario.change_something()
        scenario.stack.run(0.5).finish_terminating()
    log = scenario.stack.log
    text = "".join(event.model_dump_json() for topic in sorted(log) for event in log[topic])
    print(len(log[Topic.DECISIONS]), sha256(text.encode()).hexdigest())
"""


def test_the_log_does_not_depend_on_the_hash_seed():
    one, other = (
        subprocess.check_output(
            [sys.executable, "-c", DIGEST],
            cwd=Path(__file__).parents[2],
            env=os.environ | {"PYTHONHASHSEED": seed},
        )
        for seed in ("1", "2")
    )
    assert len(one.splitlines()) == 4
    assert one == other
