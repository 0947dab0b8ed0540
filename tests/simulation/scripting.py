"""For tests that play one chosen story on the simulator."""

import functools
import inspect

from berth.runner.codec import decode
from berth_cli.live.stack import STAGES
from tests.simulation import objects, pod_workload
from tests.simulation.simulation import simulate


def scripted(script=None, *, settings=None):
    """Turns `async def test(sim, ...)` into a test on an empty, checked cluster."""
    if script is None:
        return functools.partial(scripted, settings=settings)

    def test(**arguments):
        async def play(sim):
            pod_workload.install(sim)
            try:
                await script(sim, **arguments)
            finally:
                print(*sim.story, sep="\n")

        simulate(play, settings=settings)

    test.__name__, test.__doc__ = script.__name__, script.__doc__
    test.__signature__ = inspect.Signature(list(inspect.signature(script).parameters.values())[1:])
    return test


async def deploy(sim, *nodes):
    """One process for each stage, all at work. Returns them by stage."""
    for node in nodes:
        sim.api.create("nodes", node)
    hosts = {stage: sim.start(stage) for stage in STAGES}
    await sim.wait(5)
    return hosts


def add_pod(sim, name, **options):
    return sim.api.create("pods", objects.pod(name, **options))


def pod(sim, name):
    return sim.api["pods"][f"{objects.NAMESPACE}/{name}"]


def remove_pod(sim, name):
    sim.api.remove("pods", f"{objects.NAMESPACE}/{name}")


def node_of(sim, name):
    return pod(sim, name)["spec"].get("nodeName")


def why_pending(sim, name):
    return " ".join(
        condition.get("message", "") for condition in pod(sim, name)["status"].get("conditions", ())
    )


def events(sim, topic):
    return [decode(record.value).event for record in sim.broker.topics[topic].records]
