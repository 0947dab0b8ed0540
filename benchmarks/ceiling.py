"""A client that decides nothing and only posts Bindings: the rate that the API server allows."""

import asyncio
import json
import sys
from itertools import cycle
from pathlib import Path

from berth_testbed.client import Client, concurrently


async def bind_in_turn(kubeconfig: Path, ca_file: Path) -> None:
    config = json.loads(kubeconfig.read_bytes())  # noqa: ASYNC240
    url, token = config["clusters"][0]["cluster"]["server"], config["users"][0]["user"]["token"]
    async with Client(url, token, ca_file) as api:
        nodes = [node["metadata"]["name"] for node in await api.list("Node", resourceVersion="0")]
        pods = [pod["metadata"]["name"] for pod in await api.list("Pod", resourceVersion="0")]
        await concurrently(lambda placement: api.bind(*placement), zip(pods, cycle(nodes)))
    await asyncio.Event().wait()  # Like a scheduler, stay to have CPU time and memory read.


if __name__ == "__main__":
    asyncio.run(bind_in_turn(*map(Path, sys.argv[1:])))
