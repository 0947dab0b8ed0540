"""A cluster with more pods than room, which keep being replaced while a checker judges every bind."""

import asyncio
import random
from contextlib import asynccontextmanager

from berth_testbed import eventually
from berth_testbed.objects import ZONE, anti_affinity, node, pod
from tests.e2e.checker import Checker, name_of
from tests.e2e.helpers import in_background
from tests.e2e.scenario import PATIENCE, node_of

# The odd 50m is for the pods that a test adds, as the crowd's take whole hundreds.
NODES = [node(f"node-{number}", cpu="4050m", zone=f"zone-{number % 3}") for number in range(9)]
POPULATION = 75
TURN_SECONDS = 0.08
BINDS_THAT_SHOW_PROGRESS = 10


class Crowd:
    def __init__(self, api, seed):
        self.api = api
        self.checker = Checker(NODES)
        # Hold it to stop the churn.
        self.turn = asyncio.Lock()
        self._random = random.Random(seed)

    def member(self, number):
        choose = self._random.choice
        host_app, zone_app = {"app": choose(["web", "api"])}, {"app": "quorum"}
        kinds = [
            {},
            {},
            {"labels": host_app, "affinity": anti_affinity(host_app)},
            {"labels": host_app},
            {"host_ports": [choose([80, 443])]},
            choose([{}, {"labels": zone_app, "affinity": anti_affinity(zone_app, ZONE)}]),
        ]
        return pod(f"member-{number}", cpu=choose(["200m", "500m", "1"]), **choose(kinds))

    async def churn(self):
        """Each pod comes back under its old name with other needs, which a stale decision must not bind."""
        while True:
            async with self.turn:
                number = self._random.randrange(POPULATION)
                await self.api.delete("Pod", f"member-{number}")
                await self.api.create(self.member(number))
            await asyncio.sleep(TURN_SECONDS)

    async def progresses(self):
        wanted = self.checker.binds + BINDS_THAT_SHOW_PROGRESS

        def enough_binds():
            return self.checker.binds >= wanted

        await eventually(enough_binds, PATIENCE)

    async def settles(self):
        """With the churn stopped, wait until all that fits is bound, and return the pods."""

        async def settled():
            pods = await self.api.list("Pod")
            assert self.checker.stranded(pods) == {}
            assert self.checker.has_seen(pods)
            return pods

        pods = await eventually(settled, PATIENCE)
        assert self.checker.breaches == []
        assert not all(map(node_of, pods)), "the cluster was not full, so nothing was at stake"
        return pods

    async def recovers(self):
        await self.progresses()
        async with self.turn:
            await self.settles()


@asynccontextmanager
async def crowded(api, seed):
    """Enter once pods are being bound. Leaving demands both promises: safe throughout, and live at the end."""
    crowd = Crowd(api, seed)
    if not await api.list("Node"):
        await api.create_all(NODES)
    listing = await api.request("GET", "/api/v1/pods")
    present = set(map(name_of, listing["items"]))
    async with in_background(crowd.checker.follow(api, listing)):
        members = map(crowd.member, range(POPULATION))
        await api.create_all(member for member in members if name_of(member) not in present)
        async with in_background(crowd.churn()):
            await crowd.progresses()
            yield crowd
            await crowd.progresses()
            await crowd.turn.acquire()
        await crowd.settles()
