"""Berth decides as the real kube-scheduler does. docs/differences.md has the method and the exceptions."""

import asyncio
import os
import pickle

import numpy as np
import pytest

from berth.rules import balanced_allocation, inter_pod_affinity, pod_topology_spread, volume_binding
from berth.rules.node_ports import NodePorts
from berth_replica_assigner import victims
from tests.differential import coverage
from tests.differential.recording import control_plane, record
from tests.differential.replay import Outcome, replay


def recorded(seeds, directory):
    """The recordings are kept in `directory`, for `replay` to repeat a failure exactly."""

    async def run(plane):
        recordings = []
        async for recording in record(plane, seeds):
            (directory / f"seed-{recording.seed}.pickle").write_bytes(pickle.dumps(recording))
            recordings.append(recording)
        return recordings

    with control_plane() as plane:
        return asyncio.run(run(plane))


def replayed(recordings, directory):
    outcome = Outcome()
    for recording in recordings:
        replay(recording, directory, outcome)
    return outcome


def assert_alike(outcome, expected):
    assert not outcome.differences, "\n".join(outcome.differences[:10])
    assert [situation for situation in expected if not outcome.covered[situation]] == []
    assert outcome.excused <= outcome.decisions // 100


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return recorded(range(8), tmp_path_factory.mktemp("recordings"))


def test_decisions_match(recordings, tmp_path):
    outcome = replayed(recordings, tmp_path)
    assert outcome.decisions == 800
    assert_alike(outcome, coverage.COMMON)


PERTURBATIONS = {
    "a filter": (NodePorts, "refusals", lambda self, at: iter(()), "feasible nodes"),
    "a score": (balanced_allocation, "MAX_SCORE", 99, "NodeResourcesBalancedAllocation scores"),
    "a normalisation": (inter_pod_affinity, "MAX_SCORE", 99.5, "InterPodAffinity scores"),
    "a reason": (pod_topology_spread, "_SKEWED", "node(s) were skewed", "reasons"),
    "a volume rule": (
        volume_binding,
        "reach",
        lambda volume, nodes: np.flatnonzero(nodes.live),
        "feasible nodes",
    ),
    "the order of victims": (
        victims,
        "_importance",
        lambda pod: (pod.spec.priority, 0, pod.key),
        "preemption",
    ),
}


@pytest.mark.parametrize(
    ("target", "name", "wrong", "symptom"), PERTURBATIONS.values(), ids=list(PERTURBATIONS)
)
def test_a_perturbed_rule_is_caught(recordings, tmp_path, monkeypatch, target, name, wrong, symptom):
    monkeypatch.setattr(target, name, wrong)
    differences = (found for recording in recordings for found in replayed([recording], tmp_path).differences)
    assert any(f"\n  {symptom}" in difference for difference in differences)


@pytest.mark.long
@pytest.mark.timeout(3600)
def test_ten_thousand_decisions_match(tmp_path):
    first = int(os.environ.get("FIRST_SEED", 100))
    outcome = replayed(recorded(range(first, first + 100), tmp_path), tmp_path)
    print(f"{outcome.decisions} decisions, {outcome.excused} excused, covering {dict(outcome.covered)}")
    assert outcome.decisions == 10_000
    assert_alike(outcome, coverage.EVERYTHING)
