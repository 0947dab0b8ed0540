"""Berth's own processes die, freeze and are replaced, with two copies of each, on a crowded cluster."""

import asyncio
import json

import pytest

from berth_testbed import ControlPlane, eventually
from berth_testbed.objects import pod
from berth_testbed.stack import STAGES, Stack
from tests.e2e.crowd import crowded
from tests.e2e.scenario import PATIENCE, bound


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        yield plane


def configure(plane, *profiles):
    file = plane.directory / "config.json"
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    file.write_text(json.dumps(header | {"profiles": profiles}))
    return file


@pytest.fixture(scope="module")
def shared_stack(plane, kafka):
    args = ["--config", configure(plane, {"schedulerName": "default-scheduler"})]
    with Stack(plane, kafka, name=None, args=args, copies=dict.fromkeys(STAGES, 2)) as stack:
        yield stack


@pytest.fixture
async def stack(shared_stack):
    for copy in shared_stack.copies:
        if not copy.process.running:
            copy.restart()
    await shared_stack.ready()
    yield shared_stack
    print(shared_stack.logs())


@pytest.fixture
async def api(plane):
    async with plane.client() as api:
        yield api


@pytest.mark.parametrize("stage", STAGES)
async def test_the_active_copy_is_killed(api, stack, stage):
    async with crowded(api, seed=stage) as crowd:
        victim = await stack.active(stage)
        victim.process.kill()
        await stack.active(stage)
        await crowd.recovers()


@pytest.mark.parametrize("stage", ["replica-assigner", "binder"])
async def test_a_copy_is_frozen_past_its_takeover_and_then_wakes(api, stack, stage):
    async with crowded(api, seed=f"frozen {stage}") as crowd:
        sleeper = await stack.active(stage)
        sleeper.process.pause()
        await crowd.recovers()
        await crowd.progresses()
        sleeper.process.resume()
        await eventually(sleeper.is_ready, PATIENCE)
        await crowd.progresses()


async def test_a_rolling_restart_brings_in_a_changed_configuration(api, plane, stack):
    packing = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    async with crowded(api, seed="rolling") as crowd:
        await api.create(pod("of-the-new-profile", cpu="10m", schedulerName="added"))
        configure(
            plane,
            {"schedulerName": "default-scheduler", "pluginConfig": [packing]},
            {"schedulerName": "added"},
        )
        for wave in zip(*map(stack.running, STAGES), strict=True):
            await asyncio.gather(*(asyncio.to_thread(copy.process.stop) for copy in wave))
            assert [copy.process.returncode for copy in wave] == [0] * len(STAGES)
            for copy in wave:
                copy.restart()
            await stack.ready()
            await crowd.progresses()
        await bound(api, "of-the-new-profile")
