"""--drain, --add-nodes, --record and --live."""

import asyncio

import orjson
import pytest
from click.testing import CliRunner

from berth_cli.main import berth
from berth_testbed.objects import ZONE, deployment, node, pod, replica_set, spread, taint


def owned(name, kind, node_name, **options):
    made = pod(name, nodeName=node_name, **options)
    reference = {"apiVersion": "apps/v1", "kind": kind, "name": "owner", "uid": "1", "controller": True}
    made["metadata"]["ownerReferences"] = [reference]
    return made


@pytest.fixture
def report(run):
    def invoke(*arguments):
        result = run("-o", "json", *arguments)
        assert result.exit_code == 0, result.stderr
        lists = orjson.loads(result.stdout)
        return {name: {pod["name"]: pod.get("node") for pod in pods} for name, pods in lists.items()}

    return invoke


@pytest.mark.parametrize("choice", ["a", f"{ZONE}=one", f"{ZONE}!=two,{ZONE},!spot"])
def test_a_drain_moves_owned_pods_loses_bare_ones_and_leaves_daemons(report, save, choice):
    nodes = node("a", zone="one"), node("b", zone="two")
    pods = owned("web", "ReplicaSet", "a"), owned("logs", "DaemonSet", "a"), pod("bare", nodeName="a")
    result = report(save("in.yaml", *nodes, *pods, owned("other", "ReplicaSet", "b")), "--drain", choice)
    assert result["evictions"] == {"web": "a", "bare": "a"}
    assert (result["placements"], result["pending"]) == ({"web": "b"}, {})


def test_a_drained_zone_still_counts_for_hard_spread(run, save):
    rules = {"labels": {"app": "web"}, "topologySpreadConstraints": [spread({"app": "web"}, ZONE)]}
    pods = owned("web-a", "ReplicaSet", "a", **rules), owned("web-b", "ReplicaSet", "b", **rules)
    result = run(
        save("in.yaml", node("a", zone="one"), node("b", zone="two"), *pods), "--drain", "a", "--check"
    )
    assert result.exit_code == 1
    assert "topology spread" in result.stdout


def test_added_nodes_keep_lasting_taints_and_are_not_drained_with_their_model(report, save):
    model = node("a", cpu=1, taints=[taint("gpu"), taint("node.kubernetes.io/not-ready")])
    tolerant = deployment("job", replicas=3, cpu="1", tolerations=[{"key": "gpu", "operator": "Exists"}])
    result = report(save("in.yaml", model, tolerant, pod("plain")), "--add-nodes", "2:a", "--drain", "a")
    assert sorted(result["placements"].values()) == ["a-new1", "a-new2"]
    assert len(result["pending"]) == 2
    assert "plain" in result["pending"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--drain", "nowhere"], "no node has that name or those labels"),
        (["--drain", "zone in (a)"], "should be a node's name, or labels"),
        (["--add-nodes", "a"], "should be COUNT:NODE"),
        (["--add-nodes", "100001:a"], "up to 100,000"),
        (["--record", "in.yaml"], "exists already"),
        (["--context", "production"], "need --live"),
    ],
)
def test_a_wrong_choice_is_refused(run, save, arguments, message):
    result = run(save("in.yaml", node("a")), *arguments)
    assert result.exit_code == 2
    assert message in result.stderr


def test_why_and_replay_open_a_recorded_plan(run, save):
    assert (
        run(
            save("in.yaml", node("a", cpu=1), deployment("web", replicas=2, cpu="600m")), "--record", "p.db"
        ).exit_code
        == 0
    )
    why = CliRunner().invoke(berth, ["why", "deploy/web", "--log", "p.db"])
    assert why.exit_code == 0
    assert "200m CPU short" in why.stdout
    assert CliRunner().invoke(berth, ["replay", "--log", "p.db"]).exit_code == 0


def test_why_says_that_a_plan_is_only_a_plan(run, save):
    run(save("in.yaml", node("a"), pod("web")), "--record", "p.db")
    told = CliRunner().invoke(berth, ["why", "web", "--log", "p.db"]).stdout
    assert told.startswith("In this plan, default/web is bound to a.")
    assert "TIMELINE" not in told


@pytest.mark.parametrize(("variable", "left"), [(f"{ZONE} = one, !spot", {"b", "c"}), ("a;b", {"c"})])
def test_only_a_semicolon_parts_the_selectors_in_a_variable(placed, save, variable, left):
    nodes = node("a", zone="one"), node("b", zone="two"), node("c", zone="two")
    file = save("in.yaml", *nodes, deployment("web", replicas=6))
    assert set(placed(file, env={"BERTH_DRAIN": variable}).values()) == left


async def test_a_live_plan_counts_the_cluster_lets_manifests_replace_it_and_writes_nothing(
    fresh_control_plane, report, save
):
    async with fresh_control_plane.client() as api:
        await api.create_all([node("a", cpu=2), node("b", cpu=4)])
        owner = await api.create(replica_set("web", replicas=1, cpu="1"))
        await api.create(pod("web-0", cpu="1", labels={"app": "web"}, nodeName="a", owner=owner))
        before = await api.list("Pod"), await api.list("Node")
        live = "--live", "--kubeconfig", fresh_control_plane.kubeconfig

        drained = await asyncio.to_thread(report, *live, "--drain", "a")
        assert (drained["evictions"], drained["placements"]) == ({"web-0": "a"}, {"web-0": "b"})
        scaled = await asyncio.to_thread(
            report, *live, save("web.yaml", replica_set("web", replicas=7, cpu="1"))
        )
        assert (sorted(scaled["placements"].values()), len(scaled["pending"])) == (["a", *"bbbb"], 1)
        assert (await api.list("Pod"), await api.list("Node")) == before
