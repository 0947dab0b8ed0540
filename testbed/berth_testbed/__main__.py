"""`python -m berth_testbed`: install the real components, or run them to try Berth by hand."""

import asyncio
import signal
import threading
from contextlib import suppress

import click

from berth_testbed import ControlPlane, Kafka, program
from berth_testbed.install import java, kafka_classpath
from berth_testbed.objects import node

ZONES = ("zone-a", "zone-b", "zone-c")


@click.group()
def testbed() -> None:
    """Real Kubernetes and Kafka on loopback."""


@testbed.command()
def install() -> None:
    """Fetch etcd, Kubernetes and Kafka into the user cache, and print where they are."""
    for location in (program("etcd"), program("kube-apiserver"), java(), kafka_classpath()):
        click.echo(location)


@testbed.command()
@click.option("--nodes", type=click.IntRange(min=0), default=6, show_default=True, help="Nodes to create.")
def up(nodes: int) -> None:
    """Run a broker and a control plane that has no scheduler, until Ctrl-C."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ControlPlane() as plane, Kafka() as kafka:
        plane.controller_manager()
        asyncio.run(_create_nodes(plane, nodes))
        click.echo(f"kubeconfig: {plane.kubeconfig}\nkafka: {kafka.address}\nPress Ctrl-C to stop.")
        threading.Event().wait()


async def _create_nodes(plane: ControlPlane, count: int) -> None:
    async with plane.client() as api:
        await api.create_all(node(f"node-{index}", zone=ZONES[index % len(ZONES)]) for index in range(count))


if __name__ == "__main__":
    testbed()
