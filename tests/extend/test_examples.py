"""Both examples as real processes beside a real stack, on either log."""

import asyncio
import json
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from berth_testbed import ControlPlane, eventually
from berth_testbed.objects import node, pod
from berth_testbed.stack import BERTH, Copy, Stack
from tests.config.cases import HEADER, args
from tests.e2e.scenario import PATIENCE, all_bound, bound, condition, node_of, unschedulable
from tests.schemas import plain_consumer

EXAMPLES = Path(__file__).parents[2] / "examples" / "stages"
PRICE, LIMIT = "example.com/price", "example.com/max-price"


class Site:
    """A stack with both examples, on nodes that the other rules would rank the other way round."""

    def __init__(self, plane, stack, kafka):
        self.plane, self.stack, self.kafka = plane, stack, kafka
        self.trail = plane.directory / "audit.jsonl"
        self.cheaper = self._example("cheaper_nodes")
        self.audit = self._example("audit_trail", "sh", "-c", 'exec "$@" >> "$0"', self.trail)

    def _example(self, name, *wrapper):
        command = [*wrapper, sys.executable, EXAMPLES / f"{name}.py", *self.stack.log_args]
        self.stack.copies.append(Copy(self.plane, name, [name.replace("_", "-")], command))
        return self.stack.copies[-1]

    async def audited(self, name):
        def entries():
            lines = self.trail.read_text().split("\n")[:-1] if self.trail.exists() else []
            return [entry for entry in map(json.loads, lines) if entry.get("pod") == f"default/{name}"]

        return await eventually(entries, PATIENCE)

    async def berth(self, *words):
        command = [BERTH, *words, *self.stack.log_args]
        done = await asyncio.to_thread(
            subprocess.run, command, capture_output=True, text=True, timeout=PATIENCE
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@pytest.fixture(scope="module", params=["kafka", "embedded"])
def site(request):
    kafka = request.getfixturevalue("kafka") if request.param == "kafka" else None
    with ControlPlane() as plane:

        async def add_nodes():
            async with plane.client() as api:
                await api.create(node("cheap", cpu=8, labels={PRICE: "1"}))
                await api.create(node("dear", cpu=64, labels={PRICE: "4"}))

        asyncio.run(add_nodes())
        config = plane.directory / "scheduler.json"
        config.write_text(json.dumps(HEADER | args("InlineStages", stages=[{"name": "cheaper-nodes"}])))
        with Stack(plane, kafka, args=["--config", config]) as stack:
            yield Site(plane, stack, kafka)


@pytest.fixture
async def api(site):
    async with site.plane.client() as client:
        yield client
    print(site.stack.logs())


async def test_the_cheaper_node_wins_and_a_veto_names_its_stage(site, api):
    await api.create_all([pod("web", cpu=1), pod("thrifty", labels={LIMIT: "0.5"})])
    assert await bound(api, "web") == "cheap"
    await unschedulable(api, "thrifty", "2 node(s) had no price of 0.5 or less (cheaper-nodes)")
    [entry] = await site.audited("web")
    assert (entry["action"], entry["node"]) == ("place", "cheap")


async def test_pods_wait_for_a_stage_that_is_down_and_the_audit_trail_catches_up(site, api):
    await api.create(pod("early"))
    await site.audited("early")
    assert (site.cheaper.process.stop(), site.audit.process.stop()) == (0, 0)
    await api.create(pod("patient", labels={LIMIT: "2"}))

    async def waiting():
        return condition(await api.get("Pod", "patient"))

    said = await eventually(waiting, PATIENCE)
    assert said["reason"] == "WaitingForStage"
    assert said["message"] == "waiting for the inline stage cheaper-nodes, which is not answering"
    await api.create(node("lure", cpu=256, labels={PRICE: "3"}))

    site.cheaper.restart()
    assert await bound(api, "patient") == "cheap"
    site.audit.restart()
    assert len(await site.audited("patient")) == len(await site.audited("early")) == 1


async def test_changing_nodes_are_never_used_unjudged_and_starve_nobody(site, api):
    async def churn():
        # Each new node is the roomiest, so it would win if it were let in without the stage's veto.
        for number in count():
            await api.create(node(f"fleeting-{number}", cpu=512, labels={PRICE: "9"}))
            await api.patch("Node", "cheap", {"metadata": {"labels": {"turn": str(number)}}})
            await asyncio.sleep(0.02)
            await api.delete("Node", f"fleeting-{number}")

    async with asyncio.TaskGroup() as tasks:
        churning = tasks.create_task(churn())
        for number in range(30):
            await api.create(pod(f"job-{number}", cpu="10m", labels={"app": "job", LIMIT: "2"}))
        jobs = await all_bound(api, "app=job", 30)
        churning.cancel()
    assert set(map(node_of, jobs)) == {"cheap"}


async def test_why_and_replay_know_the_stage_from_the_log_alone(site, api):
    await api.create_all([pod("winner"), pod("loser", labels={LIMIT: "0.25"})])
    await bound(api, "winner")
    await unschedulable(api, "loser", "cheaper-nodes")
    site.cheaper.process.stop()
    won, lost, replayed = await asyncio.gather(
        site.berth("why", "winner"), site.berth("why", "loser"), site.berth("replay")
    )
    site.cheaper.restart()
    assert "cheaper-nodes" in won
    assert "had no price of 0.25 or less (cheaper-nodes)" in lost
    assert "No difference" in replayed


@pytest.mark.parametrize("site", ["kafka"], indirect=True)
async def test_a_plain_consumer_reads_decisions_and_every_record_fits_the_schemas(site, api):
    await api.create(pod("seen"))
    chosen = await bound(api, "seen")
    records = {
        topic: await plain_consumer.read(site.kafka.address, site.stack.stack, topic)
        for topic in plain_consumer.API["channels"]
    }
    placed = {
        placement["pod"]["key"]: placement["node"]
        for decisions in plain_consumer.counted(records["decisions"])
        for placement in decisions["placements"]
    }
    assert placed["default/seen"] == chosen
    assert all(records[topic] for topic in ("cluster", "batches", "candidates", "opinions", "status"))
