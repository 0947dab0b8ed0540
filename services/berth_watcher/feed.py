"""Keeps the watcher's view of one resource current: list, watch, and list again when history is lost."""

import asyncio
import random
from collections.abc import Callable, Iterable
from contextlib import aclosing
from http import HTTPStatus
from typing import Any

import orjson
import structlog

from berth.facts.pods import Pod
from berth.kube.interface import Api, Json, Refused, Reply, Unreachable
from berth.manifest.errors import BadField
from berth.metrics import RELISTS, UNREADABLE_OBJECTS
from berth_watcher.calls import PAGE_SIZE, Backoff, pages
from berth_watcher.stage import Watcher
from berth_watcher.translate.pods import unreadable_pod
from berth_watcher.translate.resources import Resource

# Short, because a watch that has silently stopped delivering is noticed only when it should have ended.
WATCH_SECONDS = (30, 60)
MAX_BACKLOG = 10_000
BACKLOG_POLL_SECONDS = 0.02
# Every stage pays for each record, so a busy watch is read only this often, once a short burst is over.
GATHER_SECONDS = 0.05
# While it tells only of pods that have a node, as when a backlog is being bound, nobody waits for the news.
UNHURRIED_GATHER_SECONDS = 0.25
BURST_SECONDS = 0.25
# How long the view counts as current while nothing is being read.
GRACE_SECONDS = 3
# A watch that ends sooner than this has failed, however it ended.
STEADY_SECONDS = 1
# The server no longer has this version or, restored from a backup, does not have it yet.
VERSION_UNKNOWN = (HTTPStatus.GONE, HTTPStatus.GATEWAY_TIMEOUT)

log = structlog.get_logger()


class Feed:
    """Calls `wake` after observing, and `changed` when it may have become current or stopped being so."""

    def __init__(
        self,
        resource: Resource,
        watcher: Watcher,
        api: Api,
        wake: Callable[[], None],
        changed: Callable[[], None],
    ) -> None:
        # Why it is not reading, if that is more than a list in progress.
        self.problem = ""
        self._resource = resource
        self._watcher = watcher
        self._api = api
        self._wake = wake
        self._changed = changed
        self._time = asyncio.get_running_loop().time
        self._backoff = Backoff()
        # Where to watch from. Empty until a list is complete.
        self._version = ""
        self._connected_at: float | None = None
        # Waits for the stage that follow each other closely count as one, as unread events pile up.
        self._held_up_since = self._held_up_until = float("-inf")
        self._grace_until = self._next_read = float("-inf")

    def is_current(self) -> bool:
        now = self._time()
        if self._held_up_since + GRACE_SECONDS <= now < self._held_up_until:
            return False
        # After a failure, connecting proves nothing: the watch may be cut off again at once.
        watching = self._steady() if self.problem else self._connected_at is not None
        return bool(self._version) and (watching or now < self._grace_until)

    async def run(self) -> None:
        while True:
            try:
                if not self._version:
                    await self._list()
                await self._watch()
            except (Refused, Unreachable) as error:
                self.problem = f"cannot list and watch {self._resource.plural}: {error}"
                if isinstance(error, Refused) and error.status in VERSION_UNKNOWN:
                    self._version = ""
                if isinstance(error, Refused) and error.status == HTTPStatus.GONE:
                    self.problem = ""
                self._changed()
                await self._backoff.pause()

    async def _list(self) -> None:
        """Observe every object of one consistent list, and the removal of those it lacks."""
        resource = self._resource
        RELISTS.labels(resource.plural).inc()
        listed: set[str] = set()
        pending: list[Pod] = []
        async for page in pages(self._api, resource.path, resource.query):
            for obj in page.get("items") or ():
                key, fact = self._read(obj)
                listed.add(key)
                if isinstance(fact, Pod) and not fact.node:
                    pending.append(fact)
                else:
                    self._watcher.observe(resource.kind, key, fact)
            await self._hand_over()
        known = self._watcher.known_keys(resource.kind)
        await self._observe_all(
            (key, None) for key in known if key not in listed and key.startswith(resource.key_prefix)
        )
        pending.sort(key=lambda pod: (-pod.spec.priority, pod.created))
        await self._observe_all((pod.key, pod) for pod in pending)
        self._version, self.problem = page["metadata"]["resourceVersion"], ""
        self._grace_until = float("-inf")

    async def _observe_all(self, facts: Iterable[tuple[str, Any]]) -> None:
        for count, (key, fact) in enumerate(facts, 1):
            self._watcher.observe(self._resource.kind, key, fact)
            if count % PAGE_SIZE == 0:
                await self._hand_over()
        await self._hand_over()

    async def _watch(self) -> None:
        """Observe events until the server ends the watch in the ordinary way."""
        query = {
            **self._resource.query,
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(random.randint(*WATCH_SECONDS)),
        }
        try:
            async with aclosing(self._api.watch(self._resource.path, query)) as stream:
                async for events in stream:
                    self._observe_events(events)
                    if self._connected_at is None:
                        self._connected_at = self._time()
                        self._changed()
                    await self._hand_over()
                    if len(events) < PAGE_SIZE:
                        await self._let_events_gather(events)
            if not self._steady():
                raise Unreachable("the server ends each watch at once")
        finally:
            if self._steady():
                self.problem = ""
                self._backoff.reset()
            if self._connected_at is not None and not self.problem:
                self._grace_until = self._time() + GRACE_SECONDS
            self._connected_at = None

    def _observe_events(self, events: list[Json]) -> None:
        observe, kind = self._watcher.observe, self._resource.kind
        for event in events:
            change, obj = event["type"], event["object"]
            if change in ("MODIFIED", "ADDED"):
                observe(kind, *self._read(obj))
            elif change == "DELETED":
                observe(kind, self._resource.key(obj), None)
            elif change == "ERROR":
                self._version = ""
                raise Refused(Reply(obj.get("code", 0), orjson.dumps(obj)))
        if events:
            self._version = events[-1]["object"]["metadata"]["resourceVersion"]

    def _read(self, obj: Json) -> tuple[str, Any]:
        """The object's key and fact."""
        resource = self._resource
        try:
            fact = resource.read(obj)
        except BadField as error:
            UNREADABLE_OBJECTS.labels(resource.plural).inc()
            log.warning(
                "unreadable object", resource=resource.plural, key=resource.key(obj), problem=str(error)
            )
            # Such a pod still takes room or needs an answer. Any other object counts as absent.
            fact = unreadable_pod(obj, error) if resource.kind == "pods" else None
        return (fact.key if fact else resource.key(obj)), fact

    async def _hand_over(self) -> None:
        """Have the stage stepped, and read no more until it has room."""
        if self._watcher.backlog:
            self._wake()
        while self._watcher.backlog > MAX_BACKLOG:
            now = self._time()
            if now > self._held_up_until:
                self._held_up_since = now
            self._held_up_until = now + STEADY_SECONDS
            await asyncio.sleep(BACKLOG_POLL_SECONDS)

    async def _let_events_gather(self, events: list[Json]) -> None:
        hurried = not all(event["object"].get("spec", {}).get("nodeName") for event in events)
        pause = GATHER_SECONDS if hurried or len(events) < 2 else UNHURRIED_GATHER_SECONDS
        now = self._time()
        self._next_read = max(self._next_read, now - BURST_SECONDS) + pause
        if self._next_read > now:
            await asyncio.sleep(self._next_read - now)

    def _steady(self) -> bool:
        return self._connected_at is not None and self._time() - self._connected_at >= STEADY_SECONDS
