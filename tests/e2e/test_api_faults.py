"""Berth's API server restarts, forgets its history or refuses a bind, on a crowded cluster.

The crowd and its checker use a second API server, so they miss nothing meanwhile.
"""

import asyncio
import base64
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme
from aiohttp import web

from berth_testbed import ApiError, ControlPlane, eventually, free_port
from berth_testbed.objects import HOSTNAME, pod
from berth_testbed.process import LOOPBACK
from berth_testbed.stack import Stack
from tests.e2e.crowd import crowded
from tests.e2e.helpers import measured, says
from tests.e2e.scenario import PATIENCE, bound, event, unschedulable

REFUSAL = "not on a weekday"
# Only one such pod can be bound at a time.
EXCLUSIVE = {"cpu": "10m", "host_ports": [9000], "nodeSelector": {HOSTNAME: "node-0"}}


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module")
def second_client(plane):
    return plane.second_api_server()


@pytest.fixture(scope="module")
def stack(plane, kafka):
    with Stack(plane, kafka) as stack:
        yield stack


@pytest.fixture
async def api(stack, second_client):
    async with second_client() as api:
        yield api
    print(stack.logs())


@asynccontextmanager
async def webhook_refusing(plane, name):
    """Refuse every bind of this pod. Yields the list of refusals so far."""
    refusals = []

    async def review(request):
        asked = await request.json()
        refusals.append(asked["request"])
        verdict = {"uid": asked["request"]["uid"], "allowed": False, "status": {"message": REFUSAL}}
        return web.json_response(
            {"apiVersion": asked["apiVersion"], "kind": asked["kind"], "response": verdict}
        )

    async def in_force():
        with pytest.raises(ApiError):
            await api.bind(name, "node-0")
        return refusals

    authority, tls, port = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), free_port()
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    bundle = base64.b64encode(authority.cert_pem.bytes()).decode()
    hook = {
        "name": "binds.example.com",
        "clientConfig": {"url": f"https://{LOOPBACK}:{port}/", "caBundle": bundle},
        "rules": [
            {
                "operations": ["CREATE"],
                "apiGroups": [""],
                "apiVersions": ["v1"],
                "resources": ["pods/binding"],
            }
        ],
        "matchConditions": [{"name": "one-pod", "expression": f"request.name == '{name}'"}],
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
    }
    kind, version = "ValidatingWebhookConfiguration", "admissionregistration.k8s.io/v1"
    app = web.Application()
    app.add_routes([web.post("/", review)])
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, LOOPBACK, port, ssl_context=tls).start()
        async with plane.client() as api:
            await api.create(
                {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "webhooks": [hook]}
            )
            await eventually(in_force)
            refusals.clear()
            yield refusals
            await api.delete(kind, name)
    finally:
        await runner.cleanup()


async def test_the_api_server_is_killed_and_restarted(api, plane):
    async with crowded(api, seed="restart"):
        await asyncio.to_thread(plane.restart_api_server)


async def test_a_pod_deleted_while_the_watch_was_down_frees_its_room_once_that_has_expired(api, plane, stack):
    async with crowded(api, seed="expiry"):
        await api.create(pod("leaver", **EXCLUSIVE))
        await bound(api, "leaver")
        await api.create(pod("heir", **EXCLUSIVE))
        await unschedulable(api, "heir", "didn't have free ports")
        relists = await measured(stack, "berth_relists_total", resource="pods")

        plane.api_server.kill()
        await api.delete("Pod", "leaver")
        await says(stack.running("replica-assigner")[0], "waiting: ")
        # A new server's history starts after the deletion, so it answers the old watch with 410.
        await asyncio.to_thread(plane.restart_api_server)

        await bound(api, "heir")
        assert await measured(stack, "berth_relists_total", resource="pods") > relists
        await api.delete("Pod", "heir")


async def test_a_webhook_refuses_the_same_bind_again_and_again(api, plane):
    async with crowded(api, seed="webhook") as crowd:
        async with webhook_refusing(plane, "cursed") as refusals:
            await api.create(pod("cursed", **EXCLUSIVE))
            await eventually(lambda: len(refusals) >= 3, PATIENCE)
            assert REFUSAL in (await event(api, "cursed", "FailedScheduling"))["message"]
            await crowd.progresses()
            await api.create(pod("rival", **EXCLUSIVE))
            await bound(api, "rival")
        await api.delete("Pod", "rival")
        await bound(api, "cursed")
        await api.delete("Pod", "cursed")
