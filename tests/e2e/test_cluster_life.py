"""Preemption, volumes, restarts and neighbours, with one stack named `berth` and the real controllers."""

import asyncio
from functools import partial

import pytest

from berth_testbed import ControlPlane, eventually, objects
from berth_testbed.objects import node
from berth_testbed.stack import Stack
from tests.e2e.helpers import bound_by_berth, claim, samples, says, storage_class, volume
from tests.e2e.scenario import PATIENCE, all_bound, bound, condition, event, node_of, unschedulable

pod = partial(objects.pod, schedulerName="berth")
LONGEST_BACKOFF_SECONDS = 10


@pytest.fixture(scope="module")
def plane():
    with ControlPlane() as plane:
        plane.controller_manager()
        yield plane


@pytest.fixture(scope="module")
def stack(plane, kafka):
    with Stack(plane, kafka, name="berth") as stack:
        yield stack


@pytest.fixture
async def api(plane, stack):
    async with plane.client() as api:
        await api.delete_all("Pod")
        await api.delete_all("Node")
        yield api
    print(stack.logs())


def priority_class(name, value):
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
    }


def mounting(claim_name):
    return [{"name": "data", "persistentVolumeClaim": {"claimName": claim_name}}]


async def nominated(api, name):
    async def its_node():
        return (await api.get("Pod", name))["status"].get("nominatedNodeName")

    return await eventually(its_node, PATIENCE)


async def restart(stack):
    await asyncio.to_thread(stack.stop)
    for copy in stack.copies:
        copy.restart()


async def test_freed_room_is_kept_for_the_preemptor_across_a_restart(api, stack):
    await api.create_all([priority_class("urgent", 1000), priority_class("critical", 2000), node("n", cpu=5)])
    await api.create_all(pod(name, cpu=2, nodeName="n") for name in ("victim-1", "victim-2"))
    await api.create(pod("spared", cpu=1, nodeName="n", priorityClassName="critical"))
    await api.create(pod("preemptor", cpu=4, priorityClassName="urgent"))

    assert await nominated(api, "preemptor") == "n"
    for name in ("victim-1", "victim-2"):
        victim = await api.get("Pod", name)
        assert "deletionTimestamp" in victim["metadata"]
        disruption = condition(victim, "DisruptionTarget")
        assert (disruption["status"], disruption["reason"]) == ("True", "PreemptionByScheduler")
        await event(api, name, "Preempted")

    await api.delete("Pod", "victim-1")
    await api.create(pod("small-before", cpu=1))
    await unschedulable(api, "small-before", "1 Insufficient cpu")
    await restart(stack)
    await api.create(pod("small-after", cpu=1))
    await unschedulable(api, "small-after", "1 Insufficient cpu")

    await api.delete("Pod", "victim-2")
    assert await bound(api, "preemptor") == "n"
    on_node = {found["metadata"]["name"]: found for found in await api.list("Pod") if node_of(found)}
    assert on_node.keys() == {"spared", "preemptor"}
    assert "deletionTimestamp" not in on_node["spared"]["metadata"]


async def test_two_static_volumes_go_to_two_of_three_pods_and_a_new_one_to_the_third(api):
    await api.create_all([storage_class("static"), *(node(zone, zone=zone) for zone in "abc")])
    await api.create_all([volume("static-a", "static", "a"), volume("static-b", "static", "b")])
    names = ("first", "second", "third")
    await api.create_all(claim(name, "static") for name in names)
    await api.create_all(pod(name, volumes=mounting(name), labels={"app": "db"}) for name in names)

    async def the_one_left():
        waiting = [found["metadata"]["name"] for found in await api.list("Pod") if not node_of(found)]
        return waiting[0] if len(waiting) == 1 else None

    last = await eventually(the_one_left, PATIENCE)
    await unschedulable(api, last, "3 node(s) didn't find available persistent volumes to bind")
    await api.create(volume("static-c", "static", "c"))
    pods = await all_bound(api, "app=db", 3)
    assert sorted(map(node_of, pods)) == ["a", "b", "c"]
    for found in pods:
        its_claim = await api.get("PersistentVolumeClaim", found["metadata"]["name"])
        assert its_claim["spec"]["volumeName"] == f"static-{node_of(found)}"


async def test_a_slow_provisioner_holds_up_only_its_own_pod_whose_room_is_kept(api):
    await api.create_all([storage_class("dynamic", "disks.example.com"), node("n", cpu=3, zone="a")])
    await api.create(claim("provisioned", "dynamic"))
    await api.create(pod("patient", cpu=2, volumes=mounting("provisioned")))

    async def asking_for_a_volume():
        found = await api.get("PersistentVolumeClaim", "provisioned")
        assert found["metadata"].get("annotations", {}).get("volume.kubernetes.io/selected-node") == "n"
        return found["metadata"]["uid"]

    uid = await eventually(asking_for_a_volume, PATIENCE)
    await api.create_all([pod("quick", cpu=1), pod("greedy", cpu=2)])
    await bound(api, "quick")
    await unschedulable(api, "greedy", "1 Insufficient cpu")
    assert not node_of(await api.get("Pod", "patient"))

    reference = {"namespace": "default", "name": "provisioned", "uid": uid}
    await api.create(volume("made-to-order", "dynamic", "a", claimRef=reference))
    assert await bound(api, "patient") == "n"


async def test_beside_kube_scheduler_its_pods_and_nominations_count(api, plane):
    theirs = objects.pod
    await api.create_all([priority_class("theirs", 1000), node("n", cpu=4)])
    with plane.kube_scheduler():
        await api.create_all([theirs("their-victim", cpu=2), pod("ours", cpu=1, priorityClassName="theirs")])
        await asyncio.gather(bound(api, "their-victim"), bound(api, "ours"))
        assert not bound_by_berth(await api.get("Pod", "their-victim"))
        assert bound_by_berth(await api.get("Pod", "ours"))
        await api.create(pod("too-large", cpu=2))
        await unschedulable(api, "too-large", "1 Insufficient cpu")

        await api.create(theirs("their-preemptor", cpu=3, priorityClassName="theirs"))
        await nominated(api, "their-preemptor")
        await api.create(pod("in-the-way", cpu=1))
        await unschedulable(api, "in-the-way", "1 Insufficient cpu")
        await api.delete("Pod", "their-victim")
        await bound(api, "their-preemptor")
        assert not bound_by_berth(await api.get("Pod", "their-preemptor"))


async def test_pods_that_cannot_fit_cost_no_writes_while_nothing_changes(api):
    async def writes():
        requests = samples(await api.metrics(), "apiserver_request_total")
        return sum(
            sample.value
            for sample in requests
            if sample.labels["resource"] in ("pods", "events")
            and sample.labels["verb"] not in ("GET", "LIST", "WATCH")
        )

    async def all_are_told():
        told = await api.list("Event", fieldSelector="reason=FailedScheduling")
        return names <= {found["involvedObject"]["name"] for found in told}

    await api.create(node("n"))
    await api.create(pod("fits"))
    await bound(api, "fits")
    await event(api, "fits", "Scheduled")
    names = {f"unfit-{number}" for number in range(100)}
    at_first = await writes()
    await api.create_all(pod(name, cpu=10 + number % 7) for number, name in enumerate(names))
    await eventually(all_are_told, PATIENCE)
    # Its creation, one condition and one Event for each pod, counted over longer than any retry would take.
    await asyncio.sleep(LONGEST_BACKOFF_SECONDS + 1)
    assert await writes() - at_first == 3 * len(names)


async def test_a_restart_on_a_full_node_binds_nothing_to_it(api, plane, stack):
    await api.create(node("full", cpu=6, pods=1000))
    await asyncio.to_thread(stack.stop)
    # Lists come in pages by name, so the watcher meets the waiting pod before those that fill the node.
    await api.create_all(pod(f"resident-{n}", cpu="10m", memory="1Mi", nodeName="full") for n in range(600))
    await api.create(pod("a-latecomer", cpu="10m"))
    await restart(stack)
    await unschedulable(api, "a-latecomer", "1 Insufficient cpu")
    await api.delete("Pod", "resident-599")
    assert await bound(api, "a-latecomer") == "full"


async def test_a_second_stack_for_the_same_name_waits_and_says_why(api, plane, stack):
    await api.create_all([node("n"), pod("before")])
    await bound(api, "before")
    with Stack(plane, name="berth") as second:
        (rival,) = second.copies
        why = f"the Lease kube-system/berth-berth is held by berth/{stack.stack}/"
        await says(rival, why)
        await api.create(pod("after"))
        await bound(api, "after")
        assert why in rival.process.output()
        assert samples((await rival.get("/metrics")).text, "berth_outcomes_total") == []
