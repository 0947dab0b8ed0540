"""One contender working off one backlog on a control plane of its own."""

import asyncio
import os
import re
import shutil
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks import observer, placements
from benchmarks.contenders import Contender
from benchmarks.observer import TrialFailed
from benchmarks.workloads import Size, Workload, populate
from berth_testbed import Client, ControlPlane, Kafka


@dataclass(frozen=True)
class Usage:
    """CPU time counts from the contender's start; the peak is over the life of the process."""

    cpu_seconds_while_binding: float
    cpu_seconds: float
    peak_rss_mib: float


@dataclass(frozen=True)
class Trial:
    """Seconds count from the contender's start."""

    binds_per_second: float
    seconds_to_first_bind: float
    seconds_to_last_bind: float
    seconds_to_last_event: float | None
    scheduled_events: int
    usage: dict[str, Usage]


def prepare(workload: Workload, size: Size, seed: int, etcd_data: Path) -> None:
    """Write the etcd data that every trial of this workload starts from."""

    async def fill(api: Client) -> None:
        async with api:
            await populate(api, workload, size, seed)

    with ControlPlane() as plane:
        asyncio.run(fill(plane.client()))
        plane.save_etcd_data(etcd_data)


def run(contender: Contender, size: Size, etcd_data: Path, logs: Path | None = None) -> Trial:
    """Measure one trial and check its placements, or raise `TrialFailed`. Logs are copied to `logs`."""
    with ExitStack() as stack:
        kafka = stack.enter_context(Kafka()) if contender.needs_kafka else None
        plane = stack.enter_context(ControlPlane(etcd_data=etcd_data))
        if logs:
            for sandbox in filter(None, (kafka, plane)):
                stack.callback(_copy_logs, sandbox.directory, logs)
        return asyncio.run(_measure(contender, size, plane, kafka))


async def _measure(contender: Contender, size: Size, plane: ControlPlane, kafka: Kafka | None) -> Trial:
    async with plane.client() as api:
        await observer.wait_for_caches(api)
        bed = [plane.etcd, plane.api_server, *([kafka.process] if kafka else [])]
        pids = {"observer": os.getpid()} | {process.name: process.pid for process in bed}
        cpu_at_start = _cpu_seconds(pids)

        started = time.monotonic()
        processes = contender.start(plane, kafka)
        pids |= {process.name: process.pid for process in processes}
        cpu_at_first_bind: dict[str, float] = {}
        binds = await observer.time_binds(
            api, size.pods, bed + processes, lambda: cpu_at_first_bind.update(_cpu_seconds(pids))
        )
        cpu_at_last_bind = _cpu_seconds(pids)
        last_event = await observer.time_last_event(api, size.pods) if contender.schedules else None
        observer.require_running(bed + processes)
        usage = {
            name: Usage(
                cpu_seconds_while_binding=cpu_at_last_bind[name] - cpu_at_first_bind[name],
                cpu_seconds=cpu - cpu_at_start.get(name, 0),
                peak_rss_mib=_peak_rss_mib(pids[name]),
            )
            for name, cpu in _cpu_seconds(pids).items()
        }

        check = placements.breaches if contender.schedules else placements.unbound
        if found := check(await api.list("Node"), await api.list("Pod")):
            raise TrialFailed(f"{len(found)} wrong placements, among them: {'; '.join(found[:5])}")
        events = await api.list("Event", fieldSelector="reason=Scheduled")
    return Trial(
        binds_per_second=size.pods / (binds.last - binds.first),
        seconds_to_first_bind=binds.first - started,
        seconds_to_last_bind=binds.last - started,
        seconds_to_last_event=last_event - started if last_event and events else None,
        scheduled_events=len({event["involvedObject"]["name"] for event in events}),
        usage=usage,
    )


def _cpu_seconds(pids: Mapping[str, int]) -> dict[str, float]:
    times = {name: psutil.Process(pid).cpu_times() for name, pid in pids.items()}
    return {name: spent.user + spent.system for name, spent in times.items()}


def _peak_rss_mib(pid: int) -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) / 1024


def _copy_logs(source: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for log in source.glob("*.log"):
        shutil.copy(log, destination)
