"""Promises 1 and 2 under random faults, and proof that the simulator can tell when they are broken."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from berth.runner.sequencer import Reading, Sequencer
from berth_queue_sorter.parking import Parking
from berth_replica_assigner.upkeep import Upkeep
from tests.simulation.faults import FAULTS
from tests.simulation.seeds import WORKLOADS, failure_of, run_seed

ROOT = Path(__file__).parents[2]


def command(*arguments, **variables):
    return subprocess.run(
        [sys.executable, "-m", "tests.simulation", *arguments],
        cwd=ROOT,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )


def first_failure(kind, **options):
    failures = (failure_of(seed, **options) for seed in range(300))
    return next((failure for failure in failures if failure.startswith(kind)), "")


@pytest.mark.parametrize("workload", WORKLOADS)
@pytest.mark.parametrize("seed", range(60))
def test_a_quick_seed(seed, workload):
    run_seed(seed, workload)


@pytest.mark.parametrize("fault", FAULTS)
def test_each_fault_by_itself(fault):
    assert any(f"fault: {fault}" in line for line in run_seed(1, faults=[fault]))


@pytest.mark.long
@pytest.mark.timeout(0)
@pytest.mark.parametrize("workload", WORKLOADS)
def test_ten_thousand_seeds(workload):
    result = command("--workload", workload, "--seeds", "10000")
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_seed_tells_the_same_story_in_any_process():
    story = "\n".join(run_seed(7)) + "\n"
    assert story != "\n".join(run_seed(8)) + "\n"
    assert command("--seed", "7", PYTHONHASHSEED="1").stdout == story


def test_holds_that_expire_on_a_timer_are_caught(monkeypatch):
    tend_holds = Upkeep.tend_holds

    def expire_then_tend(upkeep, now):
        ledger = upkeep._ledger
        for key, hold in list(ledger.holds.items()):
            if now > hold.since + 3:
                ledger.set_hold(ledger.world.pods[key], None)
                ledger.released = True
        return tend_holds(upkeep, now)

    monkeypatch.setattr(Upkeep, "tend_holds", expire_then_tend)
    failure = first_failure("not safe", faults=["slow_writes", "stall_with_a_request_in_flight"])
    assert "Rerun: python -m tests.simulation --workload pods --seed " in failure


def test_readers_that_do_not_fence_are_caught(monkeypatch):
    fence = Sequencer._fence

    def accept_earlier_terms(sequencer, envelope):
        is_late = envelope.term < (sequencer.cursor.term or 0)
        return Reading((envelope.event,)) if is_late else fence(sequencer, envelope)

    monkeypatch.setattr(Sequencer, "_fence", accept_earlier_terms)
    faults = ["stall_with_an_append_in_flight", "crash_with_a_call_in_flight"]
    assert first_failure("not safe", faults=faults)


def test_a_sorter_that_misses_freed_room_is_caught(monkeypatch):
    monkeypatch.setattr(Parking, "notice", lambda *_: None)
    assert first_failure("not live")
