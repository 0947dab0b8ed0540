import pytest

from berth.facts.selectors import NodeTerm, Requirement, matches
from berth_cli.plan import template
from berth_testbed.objects import anti_affinity, deployment, node, pod, replica_set, taint
from tests.plan.builders import changed, daemon_set, facts, job, live, owned, pods, stateful_set

WEB = {"app": "web", "pod-template-hash": "abc"}
DEPLOYMENT = live(deployment("web", replicas=3))
REPLICA_SET = owned(replica_set("web-abc", replicas=3, labels=WEB), "Deployment", "web")
RUNNING = [owned(pod(f"web-abc-{n}", labels=WEB, nodeName="n"), "ReplicaSet", "web-abc") for n in range(2)]


def added(*objects):
    given = {obj["metadata"]["name"] for obj in objects if obj["kind"] == "Pod"}
    return [name for name in pods(*objects) if name not in given]


def ownerless(obj):
    return changed(obj, metadata={"ownerReferences": None})


def test_a_deployment_gets_a_replica_set_that_selects_its_pods():
    first, second = pods(deployment("web", replicas=2)).values()
    owner = facts("owners", deployment("web", replicas=2))[first.owner]
    assert matches(owner.selector, first.labels)
    assert not matches(owner.selector, {"app": "web"})
    assert first.spec is second.spec
    assert first.uid != second.uid


DUMPS = {
    "all three kinds": [DEPLOYMENT, REPLICA_SET, *RUNNING],
    "in reverse": [*RUNNING, REPLICA_SET, DEPLOYMENT],
    "no ReplicaSet": [DEPLOYMENT, *RUNNING],
    "no Deployment": [REPLICA_SET, *RUNNING],
    "a hand-written Deployment over a dump": [deployment("web", replicas=3), REPLICA_SET, *RUNNING],
    "owner references stripped": [DEPLOYMENT, *map(ownerless, [REPLICA_SET, *RUNNING])],
    "a terminating pod": [
        DEPLOYMENT,
        *RUNNING,
        changed(RUNNING[0], metadata={"name": "old", "deletionTimestamp": "2025-01-01T00:00:00Z"}),
    ],
    "a failed pod": [
        DEPLOYMENT,
        *RUNNING,
        changed(RUNNING[0], metadata={"name": "x"}, status={"phase": "Failed"}),
    ],
    "a bare pod with like labels": [DEPLOYMENT, *RUNNING, pod("bare", labels={"app": "web"})],
}


@pytest.mark.parametrize("objects", DUMPS.values(), ids=list(DUMPS))
def test_only_the_missing_replica_is_added(objects):
    assert added(*objects) == ["web-abc-new1"]


def test_new_replicas_join_the_newest_replica_set():
    def revision(number):
        body = replica_set(f"web-r{number}", labels=WEB | {"pod-template-hash": f"r{number}"})
        annotations = {"deployment.kubernetes.io/revision": str(number)}
        return live(owned(body, "Deployment", "web"), annotations=annotations)

    assert added(deployment("web"), revision(10), revision(9)) == ["web-r10-new1"]


@pytest.mark.parametrize(
    "workload",
    [
        deployment("web", replicas=0),
        changed(deployment("web"), spec={"paused": True}),
        live(deployment("web"), deletionTimestamp="2025-01-01T00:00:00Z"),
    ],
)
def test_an_inactive_workload_adds_nothing(workload):
    assert added(workload) == []


def test_a_replication_controller_selects_by_its_template_and_adopts():
    controller = replica_set("rc", replicas=2) | {"apiVersion": "v1", "kind": "ReplicationController"}
    del controller["spec"]["selector"]
    assert added(controller, pod("rc-new1", labels={"app": "rc"})) == ["rc-new2"]
    assert pods(controller)["rc-new1"].owner in facts("owners", controller)


def test_a_stateful_set_fills_its_ordinals_and_claims():
    db = changed(stateful_set("db", replicas=3, claims=["data"]), spec={"ordinals": {"start": 9}})
    existing = owned(pod("db-10", labels={"app": "db"}), "StatefulSet", "db")
    assert added(db, existing) == ["db-9", "db-11"]
    last = pods(db)["db-11"]
    assert last.labels["statefulset.kubernetes.io/pod-name"] == "db-11"
    assert last.labels["apps.kubernetes.io/pod-index"] == "11"
    assert last.spec.claims == ("data-db-11",)
    assert list(facts("claims", db, existing)) == ["data-db-9", "data-db-11"]


def test_label_keys_are_folded_with_each_replica_s_own_labels():
    affinity = anti_affinity({"app": "db"})
    [[term]] = affinity["podAntiAffinity"].values()
    term["matchLabelKeys"] = ["apps.kubernetes.io/pod-index"]
    second = pods(stateful_set("db", replicas=2, affinity=affinity))["db-1"]
    assert Requirement("apps.kubernetes.io/pod-index", "In", ("1",)) in second.spec.affinity[0].pods.selector


JOBS = {
    "one by default": (job("j"), 1),
    "a work queue": (job("j", parallelism=3), 3),
    "a work queue that has succeeded": (job("j", {"succeeded": 1}, parallelism=3), 0),
    "fewer completions than workers": (job("j", parallelism=5, completions=2), 2),
    "nearly done": (job("j", {"succeeded": 9}, parallelism=5, completions=10), 1),
    "suspended": (job("j", suspend=True), 0),
    "failed": (job("j", {"conditions": [{"type": "Failed", "status": "True"}]}), 0),
}


@pytest.mark.parametrize(("workload", "expected"), JOBS.values(), ids=list(JOBS))
def test_job_size(workload, expected):
    assert len(added(workload)) == expected


def test_an_indexed_job_takes_the_lowest_open_indexes():
    status = {"succeeded": 3, "completedIndexes": "0,2-3", "failedIndexes": "5"}
    indexed = job("j", status, completionMode="Indexed", parallelism=4, completions=99)
    running = owned(pod("j-4-x", labels={"batch.kubernetes.io/job-completion-index": "4"}), "Job", "j")
    assert added(indexed, running) == ["j-1", "j-6", "j-7"]
    assert pods(indexed)["j-1"].labels["batch.kubernetes.io/job-name"] == "j"


def test_a_daemon_set_covers_the_eligible_nodes_that_lack_it():
    linux = {"os": "linux"}
    nodes = [
        node("open", labels=linux),
        node("cordoned", labels=linux, taints=[taint("node.kubernetes.io/unschedulable")]),
        node("discouraged", labels=linux, taints=[taint("x", effect="PreferNoSchedule")]),
        node("tainted", labels=linux, taints=[taint("x")]),
        node("offline", labels=linux, taints=[taint("node.kubernetes.io/network-unavailable")]),
        node("served", labels=linux),
        node("awaited", labels=linux),
        node("windows"),
    ]
    pin = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["awaited"]}]}
    affinity = {
        "nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [pin]}}
    }
    existing = [
        owned(body, "DaemonSet", "d") for body in (pod("a", nodeName="served"), pod("b", affinity=affinity))
    ]
    agent = daemon_set("d", nodeSelector=linux)
    assert added(*nodes, agent, *existing) == ["d-cordoned", "d-discouraged", "d-open"]
    assert "d-offline" in added(*nodes, daemon_set("d", hostNetwork=True))
    pinned = NodeTerm(names=(Requirement("metadata.name", "In", ("open",)),))
    assert pods(*nodes, agent)["d-open"].spec.required_nodes == (pinned,)


def test_a_template_is_translated_once(monkeypatch):
    calls, translate = [], template.translate
    monkeypatch.setattr(template, "translate", lambda *arguments: calls.append(1) or translate(*arguments))
    assert len(pods(deployment("web", replicas=50), stateful_set("db", replicas=50, claims=["data"]))) == 100
    assert len(calls) == 2
