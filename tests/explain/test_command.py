"""`berth why` as people run it."""

import asyncio
import json

import pytest
from click.testing import CliRunner

from berth.explain import BadQuestion, Question
from berth_cli.main import berth
from berth_testbed.objects import node, pod
from tests.explain.recording import Recording, controller


@pytest.fixture(scope="module")
def log_file(tmp_path_factory):
    def replica(name, owner, **fields):
        labels = {"pod-template-hash": "abc"}
        return pod(name, namespace="shop", labels=labels, owner=controller("ReplicaSet", owner), **fields)

    recording = Recording(
        tmp_path_factory.mktemp("why"),
        *(node(f"n{i}", cpu=1, zone="ab"[i % 2]) for i in range(5000)),
        *(replica(f"web-{i}", "web-abc") for i in range(4)),
        *(replica(f"web-big-{i}", "web-abc", cpu="1200m") for i in range(300)),
        replica("web-api-0", "web-api-abc"),
        pod("db-0", namespace="shop", owner=controller("StatefulSet", "db")),
        pod("odd", nodeSelector={"disk": "\x1b[2Jssd"}),
    )
    return asyncio.run(recording.run().save())


@pytest.fixture
def why(log_file, monkeypatch):
    # These settings are the whole process's.
    monkeypatch.setattr("gc.freeze", lambda: None)

    def run(*arguments):
        return CliRunner().invoke(berth, ["why", *arguments], env={"BERTH_LOG": str(log_file)})

    return run


def test_text_stays_short_and_json_names_every_node(why):
    text = why("web-big-7", "-n", "shop").stdout
    assert "n0 is 200m CPU short" in text
    assert len(text.splitlines()) < 30
    assert max(map(len, text.splitlines())) <= 110
    told = json.loads(why("shop/web-big-7", "-o", "json").stdout)
    assert len(told["assessment"]["refused"][0]["nodes"]) == 5000


def test_a_deployment_has_the_pods_of_its_own_replica_sets_only(why):
    text = why("deploy/web", "-n", "shop").stdout
    assert text.startswith("Deployment shop/web has 4 pods bound, on 4 nodes, and 300 pending.")
    assert text.count("REJECTED BY") == 1


def test_a_bound_pod_has_a_table_of_scores(why):
    rows = [line.split() for line in why("shop/db-0").stdout.splitlines()]
    assert ["TaintToleration", "300", "300", "300", "300"] in rows


def test_text_from_the_cluster_cannot_drive_the_terminal(why):
    assert r"does not match disk=\x1b[2Jssd" in why("odd").stdout


def test_an_unknown_name_exits_with_1_and_points_to_its_namespace(why):
    result = why("db-0")
    assert result.exit_code == 1
    assert "shop/db-0" in result.stdout


def test_a_missing_log_exits_with_2_and_is_not_created(tmp_path, why):
    result = why("p", "--log", str(tmp_path / "none.db"))
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert "there is no log" in result.stderr


def test_a_bad_name_exits_with_2():
    assert CliRunner().invoke(berth, ["why", "a/b/c/d"]).exit_code == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "web-0": ("given", "Pod", "web-0"),
        "pod/web-0": ("given", "Pod", "web-0"),
        "shop/web-0": ("shop", "Pod", "web-0"),
        "deployment.apps/web": ("given", "Deployment", "web"),
        "shop/sts/db": ("shop", "StatefulSet", "db"),
        "jobs/pod/etl": ("jobs", "Pod", "etl"),
        "ds/agent": ("given", "DaemonSet", "agent"),
    }.items(),
)
def test_names(text, expected):
    assert Question.parse(text, "given") == expected


@pytest.mark.parametrize("text", ["", "deploy/", "shop/svc/web", "x" * 1000, "a\udcffb"], ids=range(5))
def test_bad_names(text):
    with pytest.raises(BadQuestion):
        Question.parse(text)


@pytest.mark.parametrize(
    ("name", "hint"),
    [("deploy/web", "have a Deployment of this name: shop."), ("db", "give shop/statefulset/db.")],
)
def test_a_forgotten_namespace_or_kind_is_pointed_out(why, name, hint):
    result = why(name)
    assert result.exit_code == 1
    assert hint in " ".join(result.stdout.split())
