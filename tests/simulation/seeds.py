"""Turn a seed into a run: a deployment, a workload and some faults; then quiet, in which all must settle."""

import asyncio
import random

from berth_cli.live.stack import STAGES
from tests.simulation.faults import FAULTS
from tests.simulation.pod_workload import PodWorkload
from tests.simulation.simulation import Breach, simulate

WORKLOADS = {"pods": PodWorkload}
_FAULTS_START_WITHIN_SECONDS = 8


def run_seed(seed, workload="pods", faults=tuple(FAULTS), settings=None):
    """Returns the run's story, or raises Breach."""
    # Small thresholds, so that a short run has snapshots and checkpoints to start from.
    choose = random.Random(f"settings {seed}").choice
    thresholds = {
        "berth_watcher.stage.SNAPSHOT_AFTER_RECORDS": choose([10, 30, 3000]),
        "berth_replica_assigner.stage._CHECKPOINT_EVERY_RECORDS": choose([3, 10, 100]),
    }
    try:
        return simulate(
            lambda sim: _play(sim, WORKLOADS[workload], faults), seed, thresholds | (settings or {})
        )
    except Exception as error:
        error.add_note(f"Seed {seed}. Rerun: python -m tests.simulation --workload {workload} --seed {seed}")
        raise


async def _play(sim, new_workload, faults):
    workload = new_workload(sim)
    _deploy(sim)
    async with asyncio.TaskGroup() as group:
        names = sim.random.choices(faults, k=sim.random.randint(2, 5))
        troubles = [group.create_task(_inflict(sim, name)) for name in names]
        while not all(trouble.done() for trouble in troubles):
            await asyncio.sleep(sim.random.uniform(0, 2))
            workload.churn()
    sim.note("faults have stopped")
    await sim.settle()
    workload.probe()
    await sim.settle()


def _deploy(sim):
    if sim.random.random() < 0.2:
        for _ in range(sim.random.randint(1, 2)):
            sim.start()
        return
    for stage in STAGES:
        for _ in range(
            sim.random.choice([1, 2, 2] if stage in ("binder", "replica-assigner") else [1, 1, 2])
        ):
            sim.start(stage)


async def _inflict(sim, name):
    await asyncio.sleep(sim.random.uniform(0, _FAULTS_START_WITHIN_SECONDS))
    sim.note(f"fault: {name}")
    await FAULTS[name](sim)


def failure_of(seed, **options):
    """What went wrong and how to see it again. Empty if nothing did."""
    try:
        run_seed(seed, **options)
    except Exception as error:
        return "\n".join([str(error) if isinstance(error, Breach) else repr(error), *error.__notes__])
    return ""
