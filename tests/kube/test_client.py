"""Requests and watches: against a real API server, and a stub for what that will not do on demand."""

import asyncio
import json
from contextlib import AsyncExitStack, aclosing

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from prometheus_client import REGISTRY

from berth.kube import client
from berth.kube.client import open_api
from berth.kube.interface import Refused, Unreachable

MAPS = "/api/v1/namespaces/default/configmaps"


@pytest.fixture
async def api(control_plane):
    async with open_api(control_plane.kubeconfig, None) as api:
        yield api


@pytest.fixture
async def stub(tmp_path):
    """Gives an Api whose server answers everything with `handler`."""
    async with AsyncExitStack() as stack:

        async def serve(handler):
            app = web.Application()
            app.router.add_route("*", "/{path:.*}", handler)
            server = await stack.enter_async_context(TestServer(app))
            config = {
                "clusters": [{"name": "c", "cluster": {"server": str(server.make_url(""))}}],
                "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            }
            (tmp_path / "config").write_text(json.dumps(config))
            return await stack.enter_async_context(open_api(tmp_path / "config", "c"))

        yield serve


def streaming(*chunks, then_hang=False):
    async def handler(request):
        response = web.StreamResponse()
        await response.prepare(request)
        for chunk in chunks:
            await response.write(chunk)
            await asyncio.sleep(0.01)
        if then_hang:
            await asyncio.Event().wait()
        return response

    return handler


async def watched(api, path="/", **query):
    return [event async for events in api.watch(path, query) for event in events]


def counted(code, method):
    return REGISTRY.get_sample_value("rest_client_requests_total", {"code": code, "method": method}) or 0


async def test_requests_return_the_servers_answer_and_are_counted(api, control_plane):
    before = counted("404", "GET")
    assert api.server == control_plane.url
    assert (await api.request("POST", MAPS, {"metadata": {"name": "plain"}})).status == 201
    assert (await api.request("PATCH", f"{MAPS}/plain", {"data": {"a": "é"}})).json()["data"] == {"a": "é"}
    listing = await api.request("GET", MAPS, query={"fieldSelector": "metadata.name=plain"})
    assert len(listing.json()["items"]) == 1
    assert (await api.request("DELETE", f"{MAPS}/plain")).ok
    assert (await api.request("GET", f"{MAPS}/plain")).problem == 'configmaps "plain" not found'
    assert counted("404", "GET") == before + 1


async def test_a_watch_delivers_large_events_and_ends_with_its_timeout(api):
    await api.request("POST", MAPS, {"metadata": {"name": "large"}, "data": {"a": "x" * 900_000}})
    (event,) = await watched(api, MAPS, fieldSelector="metadata.name=large", timeoutSeconds="1")
    assert len(event["object"]["data"]["a"]) == 900_000


async def test_a_refused_watch_raises(api):
    with pytest.raises(Refused) as refusal:
        await watched(api, "/api/v1/nothings")
    assert refusal.value.status == 404


async def test_watches_leave_connections_for_requests(api):
    async with AsyncExitStack() as stack:
        for _ in range(101):
            assert await anext(await stack.enter_async_context(aclosing(api.watch(MAPS, {})))) == []
        assert (await api.request("GET", "/version")).ok


async def test_events_are_whole_however_they_were_cut(stub):
    api = await stub(streaming(b'{"n"', b":1", b'}\n{"n":2}\n{', b'"n":3}\n', b'{"n":'))
    assert await watched(api) == [{"n": 1}, {"n": 2}, {"n": 3}]


@pytest.mark.parametrize("body", [b"<html>\n", b"x" * 2000], ids=["not JSON", "endless line"])
async def test_a_garbled_watch_is_unreachable(stub, monkeypatch, body):
    monkeypatch.setattr(client, "MAX_EVENT_BYTES", 1000)
    with pytest.raises(Unreachable):
        await watched(await stub(streaming(body)))


async def test_silence_ends_at_a_deadline(stub, monkeypatch):
    monkeypatch.setattr(client, "REQUEST_SECONDS", 0.2)
    monkeypatch.setattr(client, "WATCH_GRACE_SECONDS", 0.3)
    api = await stub(streaming(b"{", then_hang=True))
    with pytest.raises(Unreachable, match="no answer from"):
        await api.request("GET", "/")
    with pytest.raises(Unreachable, match="no answer from"):
        await watched(api, timeoutSeconds="0")


@pytest.mark.parametrize(("asked", "waited"), [("3", 3), ("86400", 10), ("soon", 1)])
async def test_a_429_is_returned_after_its_retry_after(stub, monkeypatch, asked, waited):
    async def busy(_):
        return web.Response(status=429, headers={"Retry-After": asked})

    async def note(seconds):
        waits.append(seconds)

    waits = []
    api = await stub(busy)
    with monkeypatch.context() as patch:
        patch.setattr(asyncio, "sleep", note)
        reply = await api.request("GET", "/")
    assert (reply.status, waits) == (429, [waited])
