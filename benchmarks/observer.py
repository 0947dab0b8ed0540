"""Time binds and Events from outside, the same way for every contender and with little CPU."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import NamedTuple

from berth_testbed import ApiError, Client, Process, eventually

STALL_SECONDS = 120
EVENT_POLL_SECONDS = 0.1
QUIET_SECONDS_WITH_ALL_EVENTS = 1
QUIET_SECONDS_WITH_EVENTS_MISSING = 10


class TrialFailed(Exception):
    """The contender did not bind the whole backlog, or bound it wrongly."""


class Binds(NamedTuple):
    first: float
    last: float


async def wait_for_caches(api: Client) -> None:
    """The API server reports ready before it has loaded its caches, which is no contender's doing."""

    async def loaded() -> bool:
        try:
            for kind in ("Pod", "Node", "ReplicaSet"):
                await api.list(kind, resourceVersion="0", labelSelector="no-such-label")
        except ApiError as error:
            if error.status != 429:
                raise
            return False
        return True

    await eventually(loaded, timeout=STALL_SECONDS)


async def time_binds(
    api: Client, pods: int, processes: Sequence[Process], on_first: Callable[[], None]
) -> Binds:
    """Return once `pods` pods are bound; raise `TrialFailed` if a process exits or binding stalls."""
    times: list[float] = []
    started = time.monotonic()
    try:
        async with asyncio.TaskGroup() as tasks:
            watching = tasks.create_task(_record_binds(api, pods, times, on_first))
            while not watching.done():
                await asyncio.wait([watching], timeout=1)
                require_running(processes)
                if time.monotonic() - (times[-1] if times else started) > STALL_SECONDS:
                    raise TrialFailed(f"nothing was bound for {STALL_SECONDS} s")
    except ExceptionGroup as group:
        raise TrialFailed(f"after {len(times)} of {pods} binds: {group.exceptions[0]}") from group
    return Binds(times[0], times[-1])


def require_running(processes: Sequence[Process]) -> None:
    for process in processes:
        if not process.running:
            raise TrialFailed(f"{process.name} exited with status {process.returncode}:\n{process.tail()}")


async def _record_binds(api: Client, pods: int, times: list[float], on_first: Callable[[], None]) -> None:
    # A pod enters this selection exactly when it is bound, so its metadata is all that need be sent.
    version = "0"
    while True:  # The server may close a watch that falls behind.
        watch = api.watch("Pod", metadata_only=True, fieldSelector="spec.nodeName!=", resourceVersion=version)
        async with aclosing(watch):
            async for change, pod in watch:
                version = pod["metadata"]["resourceVersion"]
                if change == "ADDED":
                    times.append(time.monotonic())
                    if len(times) == 1:
                        on_first()
                    if len(times) == pods:
                        return


async def time_last_event(api: Client, pods: int) -> float:
    """Call after the last bind: return when the count of Events last grew, or now if it has stopped.

    Watching Events during the binds would tax only those contenders that write them early.
    """
    changed = time.monotonic()
    count = await _count_events(api)
    while time.monotonic() - changed < (
        QUIET_SECONDS_WITH_ALL_EVENTS if count >= pods else QUIET_SECONDS_WITH_EVENTS_MISSING
    ):
        await asyncio.sleep(EVENT_POLL_SECONDS)
        if (latest := await _count_events(api)) > count:
            count, changed = latest, time.monotonic()
    return changed


async def _count_events(api: Client) -> int:
    page = await api.request("GET", "/api/v1/namespaces/default/events", query={"limit": "1"})
    return len(page["items"]) + int(page["metadata"].get("remainingItemCount", 0))
