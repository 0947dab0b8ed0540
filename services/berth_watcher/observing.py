"""The watcher's I/O: hold the Leases, feed the stage from the API server, and say if that can be trusted."""

import asyncio
from collections.abc import Callable

import structlog

from berth import clock
from berth.events import Epoch
from berth.kube.interface import Api, Refused, Unreachable
from berth.log.interface import LogRefused
from berth_watcher.calls import Backoff, call
from berth_watcher.feed import Feed
from berth_watcher.lease import Leases, NotOurs
from berth_watcher.stage import Watcher
from berth_watcher.translate.resources import RESOURCES

RENEW_SECONDS = 2
CONTEND_SECONDS = 1
CATCHING_UP = "the watcher is catching up with the cluster"

log = structlog.get_logger()


async def observe(watcher: Watcher, wake: Callable[[], None], api: Api, stack: str) -> None:
    """Run beside the active watcher until cancelled, which leaves the Leases to its successor.

    Outlasts every failure of the API server. Raises LogRefused if the log belongs to another cluster.
    """
    await Observer(watcher, wake, api, stack).run()


class Observer:
    def __init__(self, watcher: Watcher, wake: Callable[[], None], api: Api, stack: str) -> None:
        self._watcher = watcher
        self._wake = wake
        self._api = api
        self._stack = stack
        self._leases = Leases(api, stack, watcher.config, watcher.epoch.id if watcher.epoch else "")
        self._lease_problem = ""
        self._feeds: list[Feed] = []
        self._vouched: tuple[float, str] | None = None
        self._logged: set[str] = set()

    async def run(self) -> None:
        while True:
            await self._acquire()
            self._feeds = [
                Feed(resource, self._watcher, self._api, self._wake, self._review) for resource in RESOURCES
            ]
            self._review()
            async with asyncio.TaskGroup() as group:
                feeding = [group.create_task(feed.run()) for feed in self._feeds]
                await self._renew_until_lost()
                for task in feeding:
                    task.cancel()

    async def _acquire(self) -> None:
        """Wait for the Leases, and begin an epoch unless the log's own can go on."""
        backoff = Backoff()
        while True:
            try:
                cluster = await self._cluster()
                await self._leases.acquire(resume=self._watcher.in_epoch)
            except NotOurs as reason:
                self._doubt([str(reason)])
                await asyncio.sleep(CONTEND_SECONDS)
            except (Refused, Unreachable) as error:
                self._doubt([f"cannot acquire the Leases: {error}"])
                await backoff.pause()
            else:
                break
        known, epoch_id = self._watcher.epoch, self._leases.epoch_id
        resumed = known is not None and known.id == epoch_id
        log.info("holding the Leases", epoch=epoch_id, resumed=resumed)
        if not resumed:
            self._watcher.begin(
                Epoch(epoch_id, cluster, clock.now(), first=not (known or self._leases.marked))
            )
            self._vouched = None

    async def _cluster(self) -> str:
        uid: str = (await call(self._api, "GET", "/api/v1/namespaces/kube-system"))["metadata"]["uid"]
        if (epoch := self._watcher.epoch) and epoch.cluster != uid:
            raise LogRefused(
                f"the log of stack {self._stack!r} belongs to another cluster: its kube-system namespace had "
                f"the uid {epoch.cluster}, and this cluster's has {uid}. "
                "Check --kubeconfig and --context, or give this cluster its own --stack or --log."
            )
        return uid

    async def _renew_until_lost(self) -> None:
        backoff = Backoff()
        await asyncio.sleep(RENEW_SECONDS)
        while self._watcher.in_epoch:
            try:
                await self._leases.renew()
            except NotOurs as reason:
                self._doubt([str(reason)])
                return
            except (Refused, Unreachable) as error:
                self._lease_problem = f"cannot renew the Leases: {error}"
                self._review()
                await backoff.pause()
            else:
                self._lease_problem = ""
                self._review()
                backoff.reset()
                await asyncio.sleep(RENEW_SECONDS)

    def _review(self) -> None:
        """Vouch for as long as the last renewal allows, if every feed is current."""
        problems = [feed.problem or CATCHING_UP for feed in self._feeds if not feed.is_current()]
        if clock.now() >= self._leases.valid_until:
            problems.insert(0, self._lease_problem or "the Leases were not renewed in time")
        if problems:
            self._doubt([problem for problem in problems if problem != CATCHING_UP])
            return
        if self._logged:
            log.info("the watcher's view is current")
            self._logged.clear()
        self._vouch(self._leases.valid_until, "")

    def _doubt(self, problems: list[str]) -> None:
        """Stop vouching. The first problem is given as the reason, and each is logged once while it lasts."""
        for problem in problems:
            if problem not in self._logged:
                log.warning("the watcher is waiting", problem=problem)
        self._logged = set(problems) or self._logged
        self._vouch(0, problems[0] if problems else CATCHING_UP)

    def _vouch(self, until: float, doubt: str) -> None:
        if self._vouched != (until, doubt):
            self._vouched = until, doubt
            self._watcher.vouch(until, doubt)
            self._wake()
