"""Sends Kubernetes Events behind everything else. They are a courtesy, so overload drops them."""

import asyncio
from collections import OrderedDict
from contextlib import suppress
from http import HTTPStatus

from berth import clock
from berth.events import PodRef, Victim
from berth.kube.interface import Api, Reply, Unreachable
from berth.metrics import DROPPED_EVENTS
from berth_binder.calls import may_pass, path
from berth_binder.complaints import Complaints
from berth_binder.notices import Notice
from berth_binder.pace import Pace

MAX_QUEUED = 50_000
MAX_REMEMBERED = 4096
SENDERS = 8
POLL_SECONDS = 0.05
RETRY_SECONDS = 1

# By pod uid and reason.
Notices = OrderedDict[tuple[str, str], Notice]


class Recorder:
    """Outlives any one Binder. A repeat joins the series of an Event that is queued or was lately sent."""

    def __init__(self, api: Api) -> None:
        self.pace = Pace()
        self._api = api
        self._queued = Notices()
        self._sent = Notices()
        self._sending = 0
        self._arrived = asyncio.Event()
        self._complaints = Complaints()

    def scheduled(self, pod: PodRef, node: str) -> None:
        self._record(pod, "Scheduled", f"Successfully assigned {pod.key} to {node}", pod)

    def failed(self, pod: PodRef, message: str) -> None:
        self._record(pod, "FailedScheduling", message, pod)

    def preempted(self, victim: Victim, by: PodRef, node: str) -> None:
        self._record(victim, "Preempted", f"Preempted by pod {by.uid} on node {node}", by)

    async def run(self) -> None:
        """Send Events for ever. Those being sent when it is cancelled are queued again."""
        async with asyncio.TaskGroup() as senders:
            for _ in range(SENDERS):
                senders.create_task(self._send_at_pace())

    async def drain(self, timeout: float) -> None:  # noqa: ASYNC109
        """Send what is left at full speed, whether or not `run` runs, and drop what there is no time for."""
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout), asyncio.TaskGroup() as senders:
                for _ in range(SENDERS):
                    senders.create_task(self._send_all())
        DROPPED_EVENTS.inc(len(self._queued))
        self._queued.clear()

    def _record(self, pod: PodRef | Victim, reason: str, note: str, cause: PodRef) -> None:
        key, now = (pod.uid, reason), clock.now()
        notice = self._queued.get(key) or self._sent.get(key)
        if notice and notice.note == note:
            notice.count += 1
            notice.last = now
        else:
            # A note cannot be edited, so a new one is a new Event, and replaces one not yet sent.
            notice = Notice(pod, reason, note, cause, now, now)
        self._queued[key] = notice
        if len(self._queued) > MAX_QUEUED:
            self._queued.popitem(last=False)
            DROPPED_EVENTS.inc()
        self._arrived.set()

    async def _send_at_pace(self) -> None:
        while True:
            if not self._queued:
                self._arrived.clear()
                await self._arrived.wait()
            elif self.pace.admits(clock.now()):
                await self._send_next()
            else:
                await asyncio.sleep(POLL_SECONDS)

    async def _send_all(self) -> None:
        while self._queued or self._sending:
            await (self._send_next() if self._queued else asyncio.sleep(POLL_SECONDS))

    async def _send_next(self) -> None:
        key, notice = self._queued.popitem(last=False)
        self._sent[key] = notice
        if len(self._sent) > MAX_REMEMBERED:
            self._sent.popitem(last=False)
        self._sending += 1
        settled = False
        try:
            with suppress(Unreachable):
                settled = self._settles(await self._store(notice))
        finally:
            self._sending -= 1
            if not settled:
                self._queued.setdefault(key, notice)
        if not settled:
            await asyncio.sleep(RETRY_SECONDS)

    async def _store(self, notice: Notice) -> Reply:
        namespace = notice.pod.key.partition("/")[0]
        event = path("events", f"{namespace}/{notice.name}", "/apis/events.k8s.io/v1")
        if notice.count > 1:
            reply = await self._api.request("PATCH", event, notice.series())
            if reply.status != HTTPStatus.NOT_FOUND:
                return reply
        return await self._api.request("POST", event.rpartition("/")[0], notice.event())

    def _settles(self, reply: Reply) -> bool:
        if reply.ok or reply.status == HTTPStatus.CONFLICT:
            return True
        # A 500 can be for ever, as from a broken webhook, and must not hold up the other Events.
        if may_pass(reply.status) and reply.status != HTTPStatus.INTERNAL_SERVER_ERROR:
            return False
        DROPPED_EVENTS.inc()
        self._complaints.warn("an Event was refused", problem=reply.problem)
        return True
