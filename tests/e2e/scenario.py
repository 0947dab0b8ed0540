"""What any way of running Berth must manage, and the questions that end-to-end tests ask of a cluster."""

from collections import Counter

from berth_testbed import eventually
from berth_testbed.objects import ZONE, anti_affinity, deployment, node, pod, spread

PATIENCE = 90


def node_of(found):
    return found["spec"].get("nodeName")


def condition(found, kind="PodScheduled"):
    return next((each for each in found["status"].get("conditions", ()) if each["type"] == kind), {})


async def bound(api, name):
    """Wait until the pod is bound, and return its node's name."""

    async def its_node():
        found = await api.get("Pod", name)
        assert node_of(found), f"{name} is not bound: {found['status']}"
        return node_of(found)

    return await eventually(its_node, PATIENCE)


async def all_bound(api, selector, count):
    """Wait until exactly `count` pods match and all are bound, and return them."""

    async def matching():
        pods = await api.list("Pod", labelSelector=selector)
        waiting = {each["metadata"]["name"]: condition(each) for each in pods if not node_of(each)}
        assert (len(pods), waiting) == (count, {})
        return pods

    return await eventually(matching, PATIENCE)


async def unschedulable(api, name, saying=""):
    """Wait until the pod's condition says why it does not fit, and return the message."""

    async def message():
        found = await api.get("Pod", name)
        said = condition(found)
        assert (said.get("status"), said.get("reason")) == ("False", "Unschedulable"), (node_of(found), said)
        assert saying in said["message"]
        return said["message"]

    return await eventually(message, PATIENCE)


async def event(api, name, reason):
    selector = f"involvedObject.name={name},reason={reason}"
    return (await eventually(lambda: api.list("Event", fieldSelector=selector), PATIENCE))[0]


async def schedules_a_deployment_and_an_oversized_pod(api, scheduler="default-scheduler"):
    """Needs a cluster with a controller manager, Berth, and no nodes that these pods could use."""
    # Zone a has the most room, so only the constraints keep the replicas from gathering there.
    sizes = {"a1": 8, "a2": 8, "a3": 8, "a4": 8, "b1": 2, "b2": 2, "c1": 2, "c2": 2}
    await api.create_all(node(name, cpu=cpu, zone=name[0]) for name, cpu in sizes.items())
    zones = {
        each["metadata"]["name"]: each["metadata"]["labels"].get(ZONE) for each in await api.list("Node")
    }
    web = {"app": "web"}
    await api.create(
        deployment(
            "web",
            replicas=6,
            cpu=1,
            affinity=anti_affinity(web),
            topologySpreadConstraints=[spread(web)],
            schedulerName=scheduler,
        )
    )
    replicas = await all_bound(api, "app=web", 6)
    assert len(set(map(node_of, replicas))) == 6
    assert Counter(zones[node_of(each)] for each in replicas) == {"a": 2, "b": 2, "c": 2}
    for replica in replicas:
        name = replica["metadata"]["name"]
        assert condition(replica)["status"] == "True"
        scheduled = await event(api, name, "Scheduled")
        assert scheduled["message"] == f"Successfully assigned default/{name} to {node_of(replica)}"
        assert (scheduled["type"], scheduled["reportingComponent"]) == ("Normal", scheduler)

    await api.create(pod("oversized", cpu=12, schedulerName=scheduler))
    why = await unschedulable(api, "oversized")
    assert why.startswith(f"0/{len(zones)} nodes are available: 8 Insufficient cpu")
    failed = await event(api, "oversized", "FailedScheduling")
    assert (failed["type"], failed["message"]) == ("Warning", why)

    await api.create(node("large", cpu=16, zone="a"))
    assert await bound(api, "oversized") == "large"
    assert condition(await api.get("Pod", "oversized"))["status"] == "True"
