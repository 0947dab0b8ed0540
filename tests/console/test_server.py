"""What the console serves, refuses and survives."""

import asyncio
import subprocess
import sys
import threading
from contextlib import asynccontextmanager
from functools import partial

import aiohttp
import pytest

from berth.listening import CannotListen
from berth.log.embedded_read_only import open_embedded_read_only
from berth.log.interface import LogError
from berth_cli.status import gather
from berth_console import answers, mirror
from berth_console.pending import pending_groups
from berth_console.server import open_console
from berth_testbed.objects import node, pod, taint
from tests.console.conftest import Live


@pytest.fixture
def cluster(tmp_path):
    return Live(tmp_path, node("n1"), pod("web")).run()


@asynccontextmanager
async def serving(cluster, gather=gather):
    open_log = partial(open_embedded_read_only, cluster.flush())
    async with (
        open_console(open_log, gather, "127.0.0.1", 0) as console,
        aiohttp.ClientSession(console.url) as client,
        asyncio.TaskGroup() as tasks,
    ):
        following = tasks.create_task(console.follow())
        yield client
        following.cancel()


async def state_when(client, holds):
    async with asyncio.timeout(60):
        while not holds(state := await (await client.get("/api/state")).json()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return state


async def test_only_loopback_host_headers_are_served(cluster):
    hosts = {
        "localhost:9": 200,
        "127.0.0.1": 200,
        "[::1]:9": 200,
        "attacker.example": 403,
        "localhost.attacker.example": 403,
        "127.0.0.1.attacker.example:9": 403,
        "localhost:x": 403,
    }
    async with serving(cluster) as client:
        for path in ("/", "/static/main.js", "/api/state"):
            assert {host: (await client.get(path, headers={"Host": host})).status for host in hosts} == hosts


async def test_every_answer_has_the_policy_and_nothing_is_written(cluster):
    before = cluster.flush().read_bytes()
    expected = {"/": 200, "/api/why?q=web": 200, "/api/why?q=a/b/c/d": 400, "/api/node?q=x": 404, "/x": 404}
    async with serving(cluster) as client:
        for path, status in expected.items():
            response = await client.get(path)
            assert response.status == status
            assert response.headers["Content-Security-Policy"].startswith(
                "default-src 'none'; script-src 'self';"
            )
        assert (await client.post("/api/state")).status == 405
    assert cluster.flush().read_bytes() == before


async def test_a_slow_explanation_holds_up_no_update_and_the_queue_is_bounded(cluster, monkeypatch):
    release = threading.Event()

    async def stuck(log, question):
        return release.wait(60)

    monkeypatch.setattr(answers, "explain", stuck)
    async with serving(cluster) as client:
        await state_when(client, lambda state: state["loaded"])
        asked = [asyncio.create_task(client.get("/api/why?q=web")) for _ in range(answers.MOST_WAITING + 1)]
        assert (await next(asyncio.as_completed(asked))).status == 503
        cluster.create(pod("late")).run().flush()
        await state_when(client, lambda state: state["bound"] == 2 and sum(state["binds"]) == 1)
        release.set()
        answered = [await response.read() for response in await asyncio.gather(*asked)]
        assert answered.count(b"true") == answers.MOST_WAITING


async def test_it_recovers_from_a_failure_of_the_log_and_follows_a_new_epoch(cluster, monkeypatch):
    monkeypatch.setattr(mirror, "_RETRY_SECONDS", 0.2)
    failures = ["the broker is away"]

    async def failing(log):
        if failures:
            raise LogError(failures[0])

    async with serving(cluster, failing) as client:
        await state_when(client, lambda state: state["problem"] == "the broker is away")
        failures.clear()
        await state_when(client, lambda state: not state["problem"] and state["bound"] == 1)
        cluster.begin_epoch()
        cluster.create(node("n2"), node("n10")).run().flush()
        assert (await state_when(client, lambda state: state["nodes"] == 2))["bound"] == 0
        assert (await (await client.get("/api/layout")).json())["zones"] == [
            {"name": "", "nodes": ["n2", "n10"]}
        ]


async def test_a_port_in_use_is_named(cluster):
    open_log = partial(open_embedded_read_only, cluster.flush())
    async with open_console(open_log, gather, "127.0.0.1", 0) as first:
        port = int(first.url.rstrip("/").rpartition(":")[2])
        with pytest.raises(CannotListen, match=f"127.0.0.1:{port}"):
            await open_console(open_log, gather, "127.0.0.1", port).__aenter__()


def test_a_missing_log_is_refused(tmp_path):
    command = [sys.executable, "-m", "berth_cli", "console", "--port", "0", "--log", tmp_path / "none.db"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, list(tmp_path.iterdir())) == (2, [])


def test_pods_are_grouped_by_reason_whatever_the_counts(cluster):
    cluster.create(node("n2"), node("tainted", taints=[taint("x")]), pod("a", cpu=9)).run()
    first = cluster.pods["default/a"].waiting
    cluster.create(node("n3"), pod("b", cpu=9), pod("gated", schedulingGates=[{"name": "x"}])).run()
    cluster.change("default/a", waiting=first)
    assert cluster.publish().pods["default/b"].waiting != first
    assert [tuple(group.values()) for group in pending_groups(cluster.watcher.world)] == [
        (
            "Unschedulable",
            ("Insufficient cpu", "node(s) had untolerated taint(s)"),
            2,
            ["default/a", "default/b"],
        ),
        ("Gated", ("Has scheduling gates",), 1, ["default/gated"]),
    ]
