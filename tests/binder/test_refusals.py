"""Real admission webhooks and real RBAC say no, and no hold is left dangling."""

import base64
import ssl
from contextlib import asynccontextmanager

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from structlog.testing import capture_logs

from berth import clock
from berth.events import Placement, Preemption, Rejection, Victim, VolumeChoice, Withdrawal
from berth.kube.client import open_api
from berth_testbed.client import ApiError
from berth_testbed.waiting import eventually

NODE = "binder-node"


@asynccontextmanager
async def refusing(rig, plane, operation, resource, code):
    """A webhook that refuses one kind of write in the rig's namespace."""

    async def review(request):
        asked = await request.json()
        status = {"code": code, "message": "not today"}
        verdict = {"uid": asked["request"]["uid"], "allowed": False, "status": status}
        return web.json_response(
            {"apiVersion": asked["apiVersion"], "kind": asked["kind"], "response": verdict}
        )

    async def in_force():
        try:
            probe = {"metadata": {"generateName": "probe-"}}
            await rig.admin.request("POST", f"/api/v1/namespaces/{rig.namespace}/configmaps", probe)
        except ApiError as error:
            return "not today" in str(error)

    app = web.Application()
    app.router.add_post("/", review)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(plane.ca_file, plane.ca_file.with_suffix(".key"))
    server = TestServer(app)
    await server.start_server(ssl=tls)
    core = {"apiGroups": [""], "apiVersions": ["v1"]}
    webhook = {
        "name": "refuse.berth.dev",
        "clientConfig": {
            "url": str(server.make_url("/")),
            "caBundle": base64.b64encode(plane.ca_file.read_bytes()).decode(),
        },
        "rules": [
            core | {"operations": [operation], "resources": [resource], "scope": "Namespaced"},
            core | {"operations": ["CREATE"], "resources": ["configmaps"]},
        ],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": rig.namespace}},
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    }
    kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    await rig.admin.create(kind | {"metadata": {"name": rig.namespace}, "webhooks": [webhook]})
    try:
        await eventually(in_force)
        yield
    finally:
        await rig.admin.delete(kind["kind"], rig.namespace)
        await server.close()


async def assert_given_up(rig):
    condition = await rig.condition("a")
    assert condition["reason"] == "SchedulerError"
    assert "not today" in condition["message"]
    assert await rig.reasons() == ["FailedScheduling"]


@pytest.mark.parametrize("code", [403, 404, 409, 500])
async def test_a_refused_bind_is_given_up(rig, control_plane, code):
    pod = await rig.create("a")
    async with refusing(rig, control_plane, "CREATE", "pods/binding", code):
        assert await rig.decide(placements=(Placement(pod, NODE),)) == ["withdrawn"]
    await assert_given_up(rig)


async def test_a_refused_eviction_is_given_up(rig, control_plane):
    pod, low = await rig.create("a"), await rig.create("low", nodeName=NODE)
    preemption = Preemption(pod, NODE, "no room", (Victim(low.key, low.uid),))
    async with refusing(rig, control_plane, "DELETE", "pods", 409):
        assert await rig.decide(preemptions=(preemption,)) == ["withdrawn"]
    await assert_given_up(rig)


@pytest.mark.parametrize("code", [403, 409])
async def test_a_refused_volume_write_is_given_up(rig, control_plane, code):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = f"/api/v1/namespaces/{rig.namespace}/persistentvolumeclaims"
    claim = (await rig.admin.request("POST", claims, {"metadata": {"name": "c"}, "spec": spec}))["metadata"]
    choice = VolumeChoice(f"{rig.namespace}/c", claim["uid"], claim["resourceVersion"])
    async with refusing(rig, control_plane, "UPDATE", "persistentvolumeclaims", code):
        assert await rig.decide(placements=(Placement(await rig.create("a"), NODE, (choice,)),)) == [
            "withdrawn"
        ]
    await assert_given_up(rig)


async def test_a_refused_withdrawal_is_kept_but_an_old_announcement_is_not(rig, control_plane):
    withdrawal = Withdrawal(await rig.create("a"), "starting afresh")
    rejection = Rejection({}, "Unschedulable", "no room", (await rig.create("b"),))
    async with refusing(rig, control_plane, "UPDATE", "pods/status", 409):
        rig.feed(withdrawals=(withdrawal,), rejections=(rejection,), time=clock.now() - 61)
        await eventually(lambda: "not today" in rig.binder.waiting_for(clock.now()))
        await eventually(lambda: len(rig.binder.backlog) == 1)
    assert await rig.results() == ["superseded", "withdrawn"]


async def test_a_missing_permission_is_named_until_it_is_granted(rig, control_plane):
    async def create(kind, name, **fields):
        version = "v1" if kind == "ServiceAccount" else "rbac.authorization.k8s.io/v1"
        metadata = {"name": name, "namespace": rig.namespace}
        await rig.admin.create({"apiVersion": version, "kind": kind, "metadata": metadata, **fields})

    async def grant(verb, resource):
        await create("Role", verb, rules=[{"apiGroups": [""], "resources": [resource], "verbs": [verb]}])
        subject = {"kind": "ServiceAccount", "name": "binder"}
        await create("RoleBinding", verb, roleRef={"kind": "Role", "name": verb}, subjects=[subject])

    await create("ServiceAccount", "binder")
    await grant("get", "pods")
    token = await rig.admin.service_account_token("binder", namespace=rig.namespace)
    async with open_api(control_plane.kubeconfig_for(token), None) as rig.wire.api:
        with capture_logs() as logs:
            rig.feed(placements=(Placement(await rig.create("a"), NODE),))
            await eventually(lambda: 'patch resource "pods/status"' in rig.binder.waiting_for(clock.now()))
        assert "is forbidden" in logs[-1]["problem"]
        assert rig.binder.oldest_unfinished() == 7
        await grant("patch", "pods/status")
        assert await rig.results() == ["withdrawn"]
    assert 'cannot create resource "pods/binding"' in (await rig.condition("a"))["message"]
    assert rig.binder.waiting_for(clock.now()) == ""
