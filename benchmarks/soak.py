"""Does anything grow with history? `berth run` on the embedded log, under steady churn."""

import argparse
import asyncio
import itertools
import statistics
import sys
import time
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

import psutil

from berth_testbed import Client, ControlPlane, eventually
from berth_testbed.client import concurrently
from berth_testbed.objects import Object, anti_affinity, node, pod, replica_set, spread
from berth_testbed.stack import Stack

NODES = 40
REPLICAS = 10
LIVE_WORKLOADS = 30
WORKLOADS_PER_NEW_NODE = 5
SAMPLES = 30
# Small enough to fill within the warm-up. A larger log levels off in the same way, but later.
LOG_MIB = 1


class Sample(NamedTuple):
    rss_mib: float
    log_mib: float
    restart_cpu_seconds: float
    restart_seconds: float


# How much higher the last third's median may be than the middle third's. The first third is warm-up.
# A restart is judged by its CPU time, which other work on the machine does not stretch.
ALLOWED_GROWTH = {"rss_mib": 0.03, "log_mib": 0.10, "restart_cpu_seconds": 0.20}


class Churn:
    """Each second a workload with labels never seen before replaces the oldest. Nodes come and go too."""

    def __init__(self, api: Client) -> None:
        self.bound = 0
        self.stranded: list[str] = []
        self._api = api

    async def run(self) -> NoReturn:
        await self._api.create_all(map(_node, range(NODES)))
        live: deque[list[Object]] = deque()
        for number in itertools.count():
            next_turn = time.monotonic() + 1
            live.append(await self._create_workload(number))
            if len(live) > LIVE_WORKLOADS:
                await concurrently(self._delete, live.popleft())
            oldest_node, rest = divmod(number, WORKLOADS_PER_NEW_NODE)
            if not rest:
                await self._api.create(_node(oldest_node + NODES))
                await self._delete(_node(oldest_node))
            await asyncio.sleep(next_turn - time.monotonic())
        raise AssertionError("counting never ends")

    async def _create_workload(self, number: int) -> list[Object]:
        name = f"app-{number}"
        labels = {"app": name, f"release-{number}": "stable"}
        constraints: list[Object] = [
            {},
            {"topologySpreadConstraints": [spread(labels)]},
            {"affinity": anti_affinity(labels)},
            {"host_ports": [10_000 + number % 50_000]},
        ]
        options = {
            "labels": labels,
            "cpu": f"{100 + number % 300}m",
            **constraints[number % len(constraints)],
        }
        owner = await self._api.create(replica_set(name, replicas=REPLICAS, **options))
        pods = [pod(f"{name}-{index}", owner=owner, **options) for index in range(REPLICAS)]
        return [owner, *await self._api.create_all([*pods, pod(f"oversized-{number}", cpu=1000 + number)])]

    async def _delete(self, obj: Object) -> Object:
        name = obj["metadata"]["name"]
        last_state = await self._api.delete(obj["kind"], name)
        if "ownerReferences" in obj["metadata"]:
            if last_state["spec"].get("nodeName"):
                self.bound += 1
            else:
                self.stranded.append(name)
        return last_state


def _node(number: int) -> Object:
    return node(f"node-{number}", cpu=8, zone=f"zone-{number % 3}")


async def _sample(plane: ControlPlane, stack: Stack) -> Sample:
    """A second process recovers from the same log and stands by, so that the measured one lives on."""
    (measured,) = stack.copies
    await eventually(measured.is_ready)
    rss, log_bytes = psutil.Process(measured.process.pid).memory_info().rss, stack.log_file.stat().st_size
    started = time.monotonic()
    with Stack(plane, stack=stack.stack) as second:
        (standby,) = second.copies
        await eventually(standby.is_ready, 120)
        cpu = psutil.Process(standby.process.pid).cpu_times()
        return Sample(rss / 2**20, log_bytes / 2**20, cpu.user + cpu.system, time.monotonic() - started)


def grown(samples: Sequence[Sample]) -> list[str]:
    """Print each judged figure's middle and last thirds, and return those that grew."""
    third, found = len(samples) // 3, []
    for figure, allowed in ALLOWED_GROWTH.items():
        values = [getattr(sample, figure) for sample in samples]
        middle, last = statistics.median(values[third:-third]), statistics.median(values[-third:])
        print(f"{figure}: {middle:.2f} then {last:.2f}, {last / middle - 1:+.1%} (allowed: {allowed:+.0%})")
        if last > middle * (1 + allowed):
            found.append(figure)
    return found


async def _soak(plane: ControlPlane, stack: Stack, minutes: float) -> list[str]:
    samples = []
    # A sample costs a start-up, so short runs take fewer.
    count = max(3, min(SAMPLES, round(minutes)))
    async with plane.client() as api, asyncio.TaskGroup() as tasks:
        await stack.ready()
        churn, started = Churn(api), time.monotonic()
        churning = tasks.create_task(churn.run())
        print("minute  pods bound", *Sample._fields, sep="  ")
        for number in range(1, count + 1):
            minute = minutes * number / count
            await asyncio.sleep(started + 60 * minute - time.monotonic())
            samples.append(await _sample(plane, stack))
            figures = (f"{value:{len(name)}.2f}" for name, value in samples[-1]._asdict().items())
            print(f"{minute:6.1f}  {churn.bound:10}", *figures, sep="  ", flush=True)
        churning.cancel()
    problems = [f"{figure} grew" for figure in grown(samples)]
    if churn.stranded:
        problems.append(f"{len(churn.stranded)} pods were never bound, such as {churn.stranded[0]}")
    if '"rebuilding"' in stack.copies[0].process.output():
        problems.append(f"a stage dropped its state, which would hide a leak:\n{stack.logs()}")
    return problems


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="the first third is warm-up (default: 30)")
    minutes = parser.parse_args().minutes
    with ControlPlane() as plane, Stack(plane, args=["--log-mib", str(LOG_MIB)]) as stack:
        problems = asyncio.run(_soak(plane, stack, minutes))
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
