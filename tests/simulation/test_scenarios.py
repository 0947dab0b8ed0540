"""Stories that must end well, each played once. The checker judges every bind in them too."""

from dataclasses import replace

import pytest

from berth.events import Topic
from tests.simulation.broker import Broker
from tests.simulation.faults import caught_in_flight, is_bind, is_placement
from tests.simulation.objects import HOSTNAME, node
from tests.simulation.scripting import add_pod, deploy, node_of, remove_pod, scripted, why_pending

ASSIGNER = "replica-assigner"
TWIN = {"app": "twin", "repels": ("twin", HOSTNAME)}


@scripted
async def test_a_bind_whose_reply_is_lost_never_lets_an_anti_affine_twin_land_beside_it(sim):
    await deploy(sim, node("n1"))

    def lose_replies(call):
        call.reply_lost = is_bind(call)

    with sim.network.meddling(lose_replies):
        add_pod(sim, "first", **TWIN)
        add_pod(sim, "second", **TWIN)
        assert await caught_in_flight(sim, is_bind, 0)
        # Nor does the watch tell of the bind, until every timeout has passed.
        sim.api.collections["pods"].lagging_until = sim.time + 100
        await sim.wait(110)
    assert (node_of(sim, "first"), node_of(sim, "second")) == ("n1", None)
    assert "anti-affinity" in why_pending(sim, "second")


@scripted
async def test_a_pod_deleted_while_the_watch_was_down_frees_its_room_after_the_relist(sim):
    add_pod(sim, "old", nodeName="n1")
    add_pod(sim, "new")
    await deploy(sim, node("n1", cpu=1))
    pods = sim.api.collections["pods"]
    pods.lagging_until = float("inf")
    remove_pod(sim, "old")
    await sim.wait(5)
    assert "Insufficient cpu" in why_pending(sim, "new")
    sim.api.cut_watches("pods", expire=True)
    pods.lagging_until = 0
    assert await sim.until(lambda: node_of(sim, "new") == "n1", 5)


@pytest.mark.parametrize("keep_log", [True, False], ids=["same log", "new log"])
@scripted
async def test_a_restart_on_a_full_node_binds_nothing_to_it(sim, keep_log):
    add_pod(sim, "resident", cpu=2)
    hosts = await deploy(sim, node("n1", cpu=2))
    assert node_of(sim, "resident") == "n1"
    for host in hosts.values():
        sim.kill(host)
    if not keep_log:
        sim.broker.delete_everything()
    add_pod(sim, "late")
    await deploy(sim)
    assert await sim.until(lambda: "Insufficient cpu" in why_pending(sim, "late"), 30)
    assert node_of(sim, "late") is None


@scripted
async def test_a_pod_recreated_under_the_same_name_is_never_bound_by_the_old_decision(sim):
    await deploy(sim, node("n1", cpu=1))
    add_pod(sim, "web")
    assert await caught_in_flight(sim, is_bind, 5)
    remove_pod(sim, "web")
    add_pod(sim, "web", cpu=2)
    await sim.wait(10)
    assert node_of(sim, "web") is None
    assert "Insufficient cpu" in why_pending(sim, "web")


@scripted
async def test_a_node_deleted_and_recreated_still_counts_the_pods_that_stayed_on_it(sim):
    add_pod(sim, "resident")
    await deploy(sim, node("n1", cpu=1))
    sim.api.remove("nodes", "n1")
    await sim.wait(2)
    sim.api.create("nodes", node("n1", cpu=1))
    add_pod(sim, "late")
    assert await sim.until(lambda: "Insufficient cpu" in why_pending(sim, "late"), 5)
    remove_pod(sim, "resident")
    assert await sim.until(lambda: node_of(sim, "late") == "n1", 5)


@scripted
async def test_a_second_stack_for_the_same_scheduler_name_waits_and_says_why(sim):
    first = await deploy(sim, node("n1"))
    second = sim.start(broker=Broker(sim.network), stack_name="second")
    add_pod(sim, "early")
    await sim.wait(40)
    assert node_of(sim, "early") == "n1"
    assert "waiting: the Lease kube-system/berth-berth is held by berth/berth/" in str(
        second.health("watcher")
    )
    assert second.broker.topics[Topic.BATCHES].span == range(1)
    for host in first.values():
        sim.kill(host)
    add_pod(sim, "late")
    await sim.wait(12)
    assert node_of(sim, "late") is None
    assert await sim.until(lambda: node_of(sim, "late") == "n1", 15)


@scripted
async def test_a_decision_that_lands_after_its_writer_was_replaced_binds_nothing(sim):
    await deploy(sim, node("n1", cpu=1))
    sim.start(ASSIGNER)
    add_pod(sim, "first")
    stalled = await caught_in_flight(sim, is_placement, 9)
    stalled.stall()
    add_pod(sim, "urgent", priority=10)
    await sim.wait(12)
    stalled.resume()
    await sim.wait(5)
    assert (node_of(sim, "urgent"), node_of(sim, "first")) == ("n1", None)
    assert not stalled.health(ASSIGNER).active


@scripted
async def test_holds_lost_with_their_topic_just_after_a_first_install_are_voided(sim):
    hosts = await deploy(sim, node("n1", cpu=1))
    add_pod(sim, "first")
    assert await caught_in_flight(sim, is_bind, 10)
    for stage in (ASSIGNER, "binder"):
        await sim.stop(hosts[stage])
    sim.broker.delete(Topic.DECISIONS)
    add_pod(sim, "urgent", priority=10)
    sim.start(ASSIGNER)
    sim.start("binder")
    assert await sim.until(lambda: "log was lost" in why_pending(sim, "first"), 8)
    await sim.wait(15)
    await sim.settle()


@scripted
async def test_a_stage_that_restarts_after_the_only_snapshot_was_lost_gets_a_new_one(sim):
    hosts = await deploy(sim, node("n1"))
    sim.broker.trim(Topic.CLUSTER, sim.broker.topics[Topic.CLUSTER].span.stop - 1)
    await sim.stop(hosts[ASSIGNER])
    sim.start(ASSIGNER)
    add_pod(sim, "web")
    assert await sim.until(lambda: node_of(sim, "web") == "n1", 30)


@scripted
async def test_a_new_scheduler_name_in_the_configuration_reaches_every_stage(sim):
    hosts = await deploy(sim, node("n1"))
    add_pod(sim, "web", schedulerName="b")
    await sim.wait(5)
    assert node_of(sim, "web") is None
    sim.config = replace(sim.config, profiles=dict.fromkeys(["berth", "b"], sim.config.profiles["berth"]))
    await sim.stop(hosts["watcher"])
    sim.start("watcher")
    assert await sim.until(lambda: node_of(sim, "web") == "n1", 10)


@pytest.mark.parametrize("restarts", [0, 1], ids=["the same term", "a lower term"])
@scripted
async def test_batches_are_answered_after_their_topic_is_replaced(sim, restarts):
    hosts = await deploy(sim, node("n1", pods=30))
    for _ in range(restarts):
        await sim.stop(hosts["queue-sorter"])
        sim.start("queue-sorter")
    for number in range(20):
        add_pod(sim, f"early-{number}", cpu=0)
        await sim.wait(0.5)
    sim.broker.delete(Topic.BATCHES)
    add_pod(sim, "late")
    assert await sim.until(lambda: node_of(sim, "late") == "n1", 10)
