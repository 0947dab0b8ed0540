"""Each kind of decision, and each precondition, against a real API server."""

import asyncio

import pytest

from berth import clock
from berth.events import Placement, Preemption, Rejection, Victim, VolumeChoice, Withdrawal
from berth.kube.interface import Reply, Unreachable
from berth_testbed.waiting import eventually

NODE = "binder-node"
KINDS = {
    "placement": lambda pod: {"placements": (Placement(pod, NODE),)},
    "preemption": lambda pod: {"preemptions": (Preemption(pod, NODE, "no room"),)},
    "withdrawal": lambda pod: {"withdrawals": (Withdrawal(pod, "starting afresh"),)},
    "announcement": lambda pod: {"rejections": (Rejection({}, "Unschedulable", "no room", (pod,)),)},
}
place = KINDS["placement"]


async def lose_reply(send):
    await send()
    raise Unreachable("lost")


def answer(status):
    async def fault(_):
        return Reply(status, b"")

    return fault


async def victim(rig, name):
    pod = await rig.create(name, nodeName=NODE)
    return Victim(pod.key, pod.uid)


async def test_a_placement_binds_and_names_its_decision(rig):
    assert await rig.decide(**place(await rig.create("a"))) == ["bound"]
    pod = await rig.get("a")
    assert (pod["spec"]["nodeName"], pod["metadata"]["annotations"]) == (NODE, {"berth.dev/decision": "7"})
    (event,) = await rig.events()
    assert event["note"] == f"Successfully assigned {rig.namespace}/a to {NODE}"
    assert (event["reason"], event["reportingController"]) == ("Scheduled", "berth")
    assert rig.woken.is_set()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", ["edited", "re-created", "deleted"])
async def test_a_decision_about_another_version_changes_nothing(rig, kind, change):
    pod = await rig.create("a")
    if change == "edited":
        await rig.admin.patch("Pod", "a", {"metadata": {"labels": {"a": "b"}}}, namespace=rig.namespace)
    else:
        await rig.admin.delete("Pod", "a", namespace=rig.namespace)
    if change == "re-created":
        await rig.create("a")
    before = await rig.admin.list("Pod", namespace=rig.namespace)
    assert await rig.decide(**KINDS[kind](pod)) == ["superseded"]
    assert await rig.admin.list("Pod", namespace=rig.namespace) == before
    assert await rig.events() == []


@pytest.mark.parametrize("kind", KINDS)
async def test_a_second_delivery_changes_nothing(rig, kind):
    decision = KINDS[kind](await rig.create("a"))
    assert await rig.decide(**decision) != ["superseded"]
    before = await rig.get("a"), await rig.events()
    assert await rig.decide(**decision) == ["superseded"]
    assert await rig.decide(**decision, time=clock.now() - 3600) == ["superseded"]
    assert (await rig.get("a"), await rig.events()) == before


@pytest.mark.parametrize(
    "fault", [lose_reply, *map(answer, (429, 500, 503))], ids=["lost", "429", "500", "503"]
)
async def test_a_bind_outlasts_a_passing_fault(rig, fault):
    rig.wire.faults = [fault, fault]
    assert await rig.decide(**place(await rig.create("a"))) == ["bound"]
    assert (await rig.get("a"))["spec"]["nodeName"] == NODE
    assert await rig.reasons() == ["Scheduled"]


async def test_a_decision_given_up_can_never_apply(rig):
    await rig.decide(**KINDS["preemption"](await rig.create("a")))
    late = clock.now() - 61
    for offset in (8, 10):
        pod = await rig.ref("a")
        assert await rig.decide(**place(pod), time=late) == ["withdrawn"]
        assert await rig.decide(**place(pod)) == ["superseded"]
        condition = await rig.condition("a")
        assert (condition["status"], condition["reason"]) == ("False", "SchedulerError")
        assert f"within 60 s (decision {offset} of {clock.timestamp(late)})" in condition["message"]
    assert "nominatedNodeName" not in (await rig.get("a"))["status"]
    assert await rig.reasons() == ["FailedScheduling"]


async def test_a_bind_waits_until_validity_is_extended(rig):
    rig.feed(**place(await rig.create("a")), valid_until=0)
    assert await eventually(lambda: rig.binder.waiting_for(clock.now()))
    await asyncio.sleep(0.2)
    assert "nodeName" not in (await rig.get("a"))["spec"]
    assert await rig.decide() == ["bound"]


async def test_an_announcement_keeps_the_transition_time_and_may_unnominate(rig, monkeypatch):
    await rig.decide(**KINDS["preemption"](await rig.create("a")))
    first = await rig.condition("a")
    monkeypatch.setattr(clock, "now", lambda before=clock.now: before() + 10)
    for message, unnominate, nominated in (("full", False, NODE), ("fuller", True, None)):
        rejection = Rejection({}, "Unschedulable", message, (await rig.ref("a"),), unnominate)
        assert await rig.decide(rejections=(rejection,)) == ["announced"]
        assert await rig.condition("a") == first | {"message": message, "observedGeneration": 1}
        assert (await rig.get("a"))["status"].get("nominatedNodeName") == nominated
    assert first["lastTransitionTime"]
    assert [(event["type"], event["note"]) for event in await rig.events()] == [("Warning", "fuller")]


async def test_a_preemption_evicts_exactly_its_victims_and_nominates(rig):
    pod = await rig.create("a")
    victims = tuple([await victim(rig, name) for name in ("gone", "reborn", "low")])
    for name in ("gone", "reborn"):
        await rig.admin.delete("Pod", name, namespace=rig.namespace)
    reborn = await rig.create("reborn", nodeName=NODE)
    assert await rig.decide(preemptions=(Preemption(pod, NODE, "no room", victims),)) == ["nominated"]
    assert await rig.ref("reborn") == reborn
    assert (await rig.get("low"))["metadata"]["deletionGracePeriodSeconds"] == 30
    assert (await rig.condition("low", "DisruptionTarget"))["reason"] == "PreemptionByScheduler"
    assert (await rig.get("a"))["status"]["nominatedNodeName"] == NODE
    preempted, failed = await rig.events()
    assert (preempted["regarding"]["name"], preempted["related"]["name"]) == ("low", "a")
    assert (preempted["note"], failed["note"]) == (f"Preempted by pod {pod.uid} on node {NODE}", "no room")


async def test_a_victim_reborn_between_its_mark_and_its_deletion_is_spared(rig):
    async def then_recreate(send):
        reply = await send()
        await rig.admin.delete("Pod", "low", namespace=rig.namespace)
        await rig.create("low", nodeName=NODE)
        return reply

    preemption = Preemption(await rig.create("a"), NODE, "no room", (await victim(rig, "low"),))
    rig.wire.faults = [then_recreate]
    assert await rig.decide(preemptions=(preemption,)) == ["nominated"]
    assert "deletionTimestamp" not in (await rig.get("low"))["metadata"]


async def test_a_preemptor_that_has_moved_evicts_nobody(rig):
    preemption = Preemption(await rig.create("a"), NODE, "no room", (await victim(rig, "low"),))
    before = await rig.get("low")
    await rig.admin.bind("a", NODE, namespace=rig.namespace)
    assert await rig.decide(preemptions=(preemption,)) == ["superseded"]
    assert await rig.get("low") == before


async def test_evictions_pause_when_validity_runs_out(rig):
    async def then_doubt(send):
        rig.feed(valid_until=0)
        return await send()

    rig.wire.faults = [then_doubt]
    rig.feed(preemptions=(Preemption(await rig.create("a"), NODE, "no room", (await victim(rig, "low"),)),))
    await eventually(lambda: rig.binder.waiting_for(clock.now()))
    assert "deletionTimestamp" not in (await rig.get("low"))["metadata"]
    assert await rig.decide() == ["nominated"]
    assert "deletionTimestamp" in (await rig.get("low"))["metadata"]


async def test_evictions_stop_when_a_new_epoch_begins(rig):
    async def then_start_afresh(send):
        rig.feed(epoch="next")
        return await send()

    rig.wire.faults = [then_start_afresh]
    preemption = Preemption(await rig.create("a"), NODE, "no room", (await victim(rig, "low"),))
    assert await rig.decide(preemptions=(preemption,)) == ["withdrawn"]
    assert "deletionTimestamp" not in (await rig.get("low"))["metadata"]


async def test_a_repeated_nomination_still_moves_the_version(rig):
    await rig.decide(**KINDS["preemption"](await rig.create("a")))
    pod = await rig.ref("a")
    assert await rig.decide(**KINDS["preemption"](pod)) == ["nominated"]
    assert (await rig.ref("a")).version != pod.version
    assert (await rig.get("a"))["status"]["nominatedNodeName"] == NODE


@pytest.mark.parametrize("stale", [False, True])
async def test_volumes_are_prepared_under_their_own_preconditions(rig, stale):
    async def create(kind, name, **spec):
        metadata = {"name": name, "namespace": rig.namespace}
        spec |= {"accessModes": ["ReadWriteOnce"], "storageClassName": rig.namespace}
        made = await rig.admin.create({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec})
        if stale:
            await rig.admin.patch(kind, name, {"metadata": {"labels": {"a": "b"}}}, namespace=rig.namespace)
        return made["metadata"]["uid"], made["metadata"]["resourceVersion"]

    pod, size = await rig.create("a"), {"storage": "1Gi"}
    _, version = await create("PersistentVolume", rig.namespace, capacity=size, hostPath={"path": "/data"})
    claim = await create("PersistentVolumeClaim", "new", resources={"requests": size})
    choices = (
        VolumeChoice(f"{rig.namespace}/static", "static-uid", "1", rig.namespace, version),
        VolumeChoice(f"{rig.namespace}/gone", "gone-uid", "1"),
        VolumeChoice(f"{rig.namespace}/new", *claim),
    )
    assert await rig.decide(placements=(Placement(pod, NODE, choices),)) == ["prepared"]
    volume = await rig.admin.delete("PersistentVolume", rig.namespace)
    claim = await rig.get("new", "PersistentVolumeClaim")
    assert await rig.ref("a") == pod
    written = (
        volume["spec"].get("claimRef", {}).get("uid"),
        volume["metadata"].get("annotations", {}).get("pv.kubernetes.io/bound-by-controller"),
        claim["metadata"].get("annotations", {}).get("volume.kubernetes.io/selected-node"),
    )
    assert written == ((None, None, None) if stale else ("static-uid", "yes", NODE))
