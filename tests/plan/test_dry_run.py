import pytest

from berth.config.model import Config, FitArgs, Profile
from berth_cli.plan import plan_objects
from berth_cli.plan.dry_run import dry_run
from berth_cli.plan.stand_in import PodOnNode
from berth_queue_sorter.stage import QueueSorter
from berth_testbed.objects import HOSTNAME, ZONE, deployment, node, pod, term
from tests.plan.builders import (
    budget,
    changed,
    claim,
    daemon_set,
    facts,
    mounting,
    priority_class,
    stateful_set,
    storage_class,
    volume,
)


def nodes_of(plan):
    return {placement.name: placement.node for placement in plan.placements}


def test_pods_go_by_priority_then_daemon_sets_then_in_the_order_given():
    urgent = pod("urgent", priorityClassName="high")
    plan = plan_objects([node("n"), pod("z"), pod("a"), daemon_set("d"), urgent, priority_class("high", 9)])
    assert list(nodes_of(plan)) == ["urgent", "d-n", "z", "a"]


def test_the_highest_ordinals_are_the_ones_left_pending():
    plan = plan_objects([node("n", pods=10), stateful_set("db", replicas=12)])
    assert [pending.name for pending in plan.pending] == ["db-10", "db-11"]
    assert plan.pending[0].reason == "Unschedulable"
    assert plan.pending[0].message.startswith("0/1 nodes are available: 1 Too many pods.")


def test_a_rejected_pod_is_retried_once_its_peer_is_placed():
    affinity = {"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term({"app": "db"})]}}
    database = pod("db", labels={"app": "db"}, nodeSelector={HOSTNAME: "b"})
    plan = plan_objects([node("a"), node("b"), pod("web", affinity=affinity, priority=1), database])
    assert (nodes_of(plan), plan.pending) == ({"db": "b", "web": "b"}, [])


def test_default_spreading_applies_to_a_deployment():
    nodes = [node("large", cpu=64, memory="256Gi", zone="a"), node("small", cpu=1, memory="1Gi", zone="b")]
    assert set(nodes_of(plan_objects([*nodes, deployment("web", replicas=2)])).values()) == {"large", "small"}


def test_every_scheduler_name_is_served_each_by_its_own_profile():
    objects = [node("empty"), node("busy"), pod("old", cpu=2, memory="8Gi", nodeName="busy")]
    objects += [pod("packed", schedulerName="packer"), pod("other", schedulerName="unheard-of")]
    config = Config({"packer": Profile(fit=FitArgs("MostAllocated"))})
    assert nodes_of(plan_objects(objects, config)) == {"packed": "busy", "other": "empty"}


def test_gated_pods_wait_and_departing_ones_are_left_out():
    gated = pod("gated", schedulingGates=[{"name": "quota"}])
    leaving = changed(pod("leaving"), metadata={"deletionTimestamp": "2025-01-01T00:00:00Z"})
    plan = plan_objects([node("n"), gated, leaving, pod("done") | {"status": {"phase": "Succeeded"}}])
    assert plan.placements == []
    assert [(pending.name, pending.reason) for pending in plan.pending] == [("gated", "SchedulingGated")]


def test_no_nodes_and_no_pods():
    assert plan_objects([pod("p")]).pending[0].message == "no nodes available to schedule pods"
    assert plan_objects([node("n")]).placements == []


def test_preemption_evicts_and_then_places():
    plan = plan_objects([node("n"), pod("low", cpu=3, nodeName="n"), pod("high", cpu=3, priority=9)])
    assert plan.evictions == [PodOnNode("default", "low", "n")]
    assert (nodes_of(plan), plan.pending, list(plan.pods)) == ({"high": "n"}, [], ["default/high"])


def test_evictions_use_up_a_budget():
    guarded = [pod(name, cpu=3, labels={"app": "x"}, nodeName=name) for name in "ab"]
    objects = [*map(node, "abc"), *guarded, pod("c", cpu=3, priority=1, nodeName="c")]
    objects += [budget("x", {"app": "x"}, maxUnavailable=1)]
    objects += [pod("first", cpu=3, priority=9), pod("second", cpu=3, priority=8)]
    assert [evicted.name in "ab" for evicted in plan_objects(objects).evictions] == [True, False]


def test_each_local_volume_serves_one_replica():
    local = storage_class("local", provisioner="kubernetes.io/no-provisioner")
    volumes = [volume(name, node=name, storageClassName="local") for name in "bc"]
    plan = plan_objects([*map(node, "abc"), local, *volumes, stateful_set("db", replicas=3, claims=["data"])])
    assert sorted(nodes_of(plan).values()) == ["b", "c"]
    assert [pending.name for pending in plan.pending] == ["db-2"]


@pytest.mark.parametrize("zones", [("x", "y"), (None, None)], ids=["its zone", "its node"])
def test_a_provisioned_volume_stays_in(zones):
    users = [pod(name, volumes=mounting("c"), nodeSelector={HOSTNAME: name}) for name in "ab"]
    nodes = [node(name, zone=zone) for name, zone in zip("ab", zones, strict=True)]
    plan = plan_objects([*nodes, storage_class("disk"), claim("c"), *users])
    assert nodes_of(plan) == {"a": "a"}
    assert "didn't match PersistentVolume's node affinity" in plan.pending[0].message


def test_progress_ends_at_the_total():
    reports, objects = [], [node("n", labels={ZONE: "a"}, pods=2), deployment("web", replicas=3)]
    dry_run(
        {kind: facts(kind, *objects).values() for kind in ("nodes", "pods")},
        None,
        lambda *r: reports.append(r),
    )
    assert reports[-1] == (3, 3)


def test_a_stalled_stage_is_an_error_and_not_a_shorter_plan(monkeypatch):
    monkeypatch.setattr(QueueSorter, "step", lambda self, now: [])
    with pytest.raises(RuntimeError, match="stalled with 0 of 1 pods answered"):
        plan_objects([node("n"), pod("p")])
