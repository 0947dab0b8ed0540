"""A run on real Kafka and a real API server, with two scorers, node churn and a failover, replays exactly."""

import asyncio
import json
import random

import pytest

from benchmarks.workloads import POD_CPUS, WORKLOADS, ZONES
from berth_testbed import eventually
from berth_testbed.objects import node, pod, taint
from berth_testbed.stack import Stack
from tests.history.histories import berth

WAVES = 10
REPLICAS = 25


def wave_of(count, wave, chance):
    made = [pod(f"huge-{wave}", cpu=1000, labels={"fits": "no"})]
    for first in range(0, count, REPLICAS):
        labels = {"app": f"app-{wave}-{first}"}
        template = chance.choice(WORKLOADS["mixed"].constraints)(labels) | {"cpu": chance.choice(POD_CPUS)}
        made += [pod(f"{labels['app']}-{index}", labels=labels, **template) for index in range(REPLICAS)]
    chance.shuffle(made)
    return made


async def churn(api, wave):
    await api.create_all(node(f"new-{wave}-{zone}", cpu=32, memory="128Gi", zone=zone) for zone in ZONES)
    await api.patch("Node", f"node-{3 * wave}", {"spec": {"unschedulable": True}})
    await api.patch(
        "Node", f"node-{3 * wave + 1}", {"spec": {"taints": [taint("slow", effect="PreferNoSchedule")]}}
    )
    await api.delete("Node", f"node-{3 * wave + 2}")


async def run_berth(*arguments, **environment):
    done = await asyncio.to_thread(berth, *arguments, **environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize(
    "count", [1500, pytest.param(10_000, marks=[pytest.mark.long, pytest.mark.timeout(1500)])]
)
async def test_a_live_run_replays_exactly(fresh_control_plane, kafka, tmp_path, monkeypatch, count):
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    chance, copies = random.Random(0), {"filter-scorer": 2, "replica-assigner": 2}
    async with fresh_control_plane.client() as api:

        async def waiting():
            return len(
                await api.list("Pod", fieldSelector="spec.nodeName=", labelSelector="fits!=no", limit="1")
            )

        async def all_bound():
            assert not await waiting()
            return True

        with Stack(fresh_control_plane, kafka, copies=copies) as stack:
            sized = {"cpu": 32, "memory": "128Gi"}
            await api.create_all(node(f"node-{n}", zone=ZONES[n % 3], **sized) for n in range(count // 15))
            await stack.ready(180)
            for wave in range(WAVES):
                if wave == WAVES // 2:
                    await eventually(all_bound, 300)
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(api.create_all(wave_of(count // WAVES, wave, chance)))
                    await churn(api, wave)
                    if wave == WAVES // 2:
                        (await stack.active("replica-assigner")).process.kill()
            await eventually(all_bound, 600)
            refused = await asyncio.to_thread(berth, "replay", *stack.log_args, "--stack", "never-ran")
            assert "has no topic" in refused.stderr

        verdict = json.loads(await run_berth("replay", *stack.log_args, "-o", "json", PYTHONHASHSEED="2"))
        assert (verdict["difference"], verdict["unchecked_steps"]) == (None, 0)
        assert verdict["placements"] >= count
        assert verdict["rejections"] >= WAVES

        await run_berth("export", saved := tmp_path / "saved.db", *stack.log_args)
        assert (
            json.loads(await run_berth("replay", "--log", saved, "-o", "json", PYTHONHASHSEED="3")) == verdict
        )

        async def writers(topic, having):
            lines = await run_berth("tail", topic, "--log", saved, "--since", "1d", "-o", "json")
            records = (json.loads(line)["record"] for line in lines.splitlines())
            return {record["writer"] for record in records if record["event"].get(having)}

        assert len(await writers("decisions", "placements")) >= 2
        assert len(await writers("candidates", "batch")) >= 2

        content = saved.read_bytes()
        run = await asyncio.to_thread(
            berth, "run", "--log", saved, "--kubeconfig", fresh_control_plane.kubeconfig
        )
        assert (run.returncode != 0, "it is an export" in run.stderr, saved.read_bytes()) == (
            True,
            True,
            content,
        )
