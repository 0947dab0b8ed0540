"""How long does scheduling stop when a service's active copy ends, with a second copy running?"""

import argparse
import asyncio
import os
import signal
import sys
import time

from berth_testbed import Client, ControlPlane, Kafka, eventually
from berth_testbed.objects import node, pod
from berth_testbed.stack import STAGES, Stack

TARGET_SECONDS = {signal.SIGKILL: 15, signal.SIGTERM: 2}
GIVE_UP_SECONDS = 40
NODES = 100
# Each is of another shape, so some are all but sure to fall to the lanes of the copy that ended.
PROBE_PODS = 20


async def _schedule_probes(api: Client) -> float:
    """Return when the last of some new pods was seen bound."""

    async def all_bound() -> bool:
        return not await api.list("Pod", fieldSelector="spec.nodeName=", limit="1")

    await api.create_all(pod(f"probe-{number}", cpu=f"{10 + number}m") for number in range(PROBE_PODS))
    await eventually(all_bound, GIVE_UP_SECONDS)
    finished = time.monotonic()
    await api.delete_all("Pod")
    return finished


async def _outage(api: Client, stack: Stack, stage: str, ending: signal.Signals) -> float:
    victim = await stack.active(stage)
    signalled = time.monotonic()
    os.kill(victim.process.pid, ending)
    resumed = await _schedule_probes(api)
    victim.process.wait()
    victim.restart()
    await stack.ready()
    # Let the newcomer join its group and take its share before anything else is disturbed.
    await asyncio.sleep(1)
    return resumed - signalled


async def _measure(plane: ControlPlane, stack: Stack) -> list[str]:
    misses = []
    async with plane.client() as api:
        await api.create_all(node(f"node-{number}") for number in range(NODES))
        await stack.ready()
        await _schedule_probes(api)
        started = time.monotonic()
        print(f"{'no fault':26}{await _schedule_probes(api) - started:5.2f} s")
        for ending, target in TARGET_SECONDS.items():
            for stage in STAGES:
                seconds = await _outage(api, stack, stage, ending)
                print(f"{ending.name:9}{stage:17}{seconds:5.2f} s  (target: {target} s)", flush=True)
                if seconds > target:
                    misses.append(f"{stage} missed its target after {ending.name}")
    return misses


def main() -> None:
    argparse.ArgumentParser(prog="python -m benchmarks.failover", description=__doc__).parse_args()
    copies = dict.fromkeys(STAGES, 2)
    with Kafka() as kafka, ControlPlane() as plane, Stack(plane, kafka, copies=copies) as stack:
        misses = asyncio.run(_measure(plane, stack))
    sys.exit("\n".join(misses) or 0)


if __name__ == "__main__":
    main()
