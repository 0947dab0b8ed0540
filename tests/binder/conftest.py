"""A binder at work on a real API server, in a namespace of its own."""

import asyncio
import itertools
import secrets
from contextlib import suppress

import pytest

from berth import clock
from berth.events import Decisions, PodRef
from berth.kube.client import open_api
from berth.log.interface import LANES
from berth_binder.recorder import Recorder
from berth_binder.stage import Binder
from berth_binder.workers import carry_out
from berth_testbed import objects
from berth_testbed.waiting import eventually


class Wire:
    """The real Api, except that `faults` handle the next writes, one each."""

    def __init__(self, api):
        self.api = api
        self.faults = []

    async def request(self, method, path, body=None, query=None):
        call = self.api.request
        if self.faults and method != "GET":
            return await self.faults.pop(0)(lambda: call(method, path, body, query))
        return await call(method, path, body, query)


class Rig:
    def __init__(self, admin, api):
        self.admin = admin
        self.namespace = f"binder-{secrets.token_hex(4)}"
        self.wire = Wire(api)
        self.recorder = Recorder(self.wire)
        self.binder = Binder()
        self.binder.lanes = frozenset(range(LANES))
        self.woken = asyncio.Event()
        self._offsets = itertools.count(7)
        self._steps = itertools.count(1)

    async def create(self, name, **spec):
        await self.admin.create(objects.pod(name, namespace=self.namespace, schedulerName="nobody", **spec))
        return await self.ref(name)

    async def get(self, name, kind="Pod"):
        return await self.admin.get(kind, name, namespace=self.namespace)

    async def ref(self, name):
        pod = await self.get(name)
        meta, waiting = pod["metadata"], "conditions" in pod["status"]
        key = f"{self.namespace}/{name}"
        return PodRef(key, meta["uid"], meta["resourceVersion"], "berth", meta["generation"], waiting)

    async def condition(self, name, kind="PodScheduled"):
        conditions = (await self.get(name))["status"].get("conditions", ())
        return next((condition for condition in conditions if condition["type"] == kind), None)

    def feed(self, **fields):
        now = clock.now()
        record = {"epoch": "e", "cluster_offset": 0, "time": now, "valid_until": now + 600} | fields
        self.binder.handle(Decisions(**record), next(self._offsets), now)

    async def results(self):
        await eventually(lambda: self.binder.oldest_unfinished() is None)
        return [
            outcome.result for record in self.binder.step(next(self._steps)) for outcome in record.outcomes
        ]

    async def decide(self, **fields):
        self.feed(**fields)
        return await self.results()

    async def events(self):
        await self.recorder.drain(30)
        path = f"/apis/events.k8s.io/v1/namespaces/{self.namespace}/events"
        return sorted((await self.admin.request("GET", path))["items"], key=lambda event: event["eventTime"])

    async def reasons(self):
        return [event["reason"] for event in await self.events()]


@pytest.fixture
async def rig(control_plane):
    async with control_plane.client() as admin, open_api(control_plane.kubeconfig, None) as api:
        rig = Rig(admin, api)
        await admin.create(objects.namespace(rig.namespace))
        workers = asyncio.create_task(carry_out(rig.binder, rig.woken.set, rig.wire, rig.recorder))
        yield rig
        workers.cancel()
        with suppress(asyncio.CancelledError):
            await workers
        # Bound pods would count against other tests' nodes.
        await admin.request("DELETE", f"/api/v1/namespaces/{rig.namespace}/pods", {"gracePeriodSeconds": 0})
