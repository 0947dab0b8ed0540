"""Why a pod waits: the rules that refuse it, the nearest misses, and changes that really help."""

from dataclasses import replace

import pytest

from berth.explain import assessment
from berth.explain.model import NearMiss
from berth.history import ledger_now
from berth.log.embedded_read_only import open_embedded_read_only
from berth.rules.advice import Advice
from berth_testbed.objects import ZONE, anti_affinity, node, pod, spread, taint, term
from tests.explain.recording import Recording

APP, REQUIRED = {"app": "db"}, "requiredDuringSchedulingIgnoredDuringExecution"
FAST = {"matchExpressions": [{"key": "cores", "operator": "Gt", "values": ["8"]}]}
CORDON = taint("node.kubernetes.io/unschedulable")

# The cluster, the pod's fields, what stands in its way on n1, and every remedy.
CASES = {
    "cpu": (
        [node("n1", cpu=1), pod("big", cpu="700m", nodeName="n1"), pod("tiny", cpu="100m", nodeName="n1")],
        {"cpu": "400m"},
        ["is 200m CPU short"],
        [
            "request 200m CPU instead of 400m",
            "raise n1's allocatable cpu by 200m",
            "remove default/big from n1",
        ],
    ),
    "two resources, which no change to one cures": (
        [node("n1", cpu=1, memory="1Gi")],
        {"cpu": 2, "memory": "3Gi"},
        ["is 1 CPU short", "is 2Gi memory short"],
        [],
    ),
    "pod limit": (
        [node("n1", pods=1), pod("there", nodeName="n1")],
        {},
        ["is at its limit of 1 pod"],
        ["raise n1's allocatable pods by 1", "remove default/there from n1"],
    ),
    "cordon": ([node("n1", unschedulable=True, taints=[CORDON])], {}, ["is cordoned"], ["uncordon n1"]),
    "taint": (
        [node("n1", taints=[taint("gpu", "yes"), taint("spot", effect="PreferNoSchedule")])],
        {},
        ["has the taint gpu=yes:NoSchedule"],
        ["tolerate gpu=yes:NoSchedule", "remove the taint gpu=yes:NoSchedule from n1"],
    ),
    "two taints": (
        [node("n1", taints=[taint("a"), taint("b")])],
        {},
        ["has the taint a:NoSchedule", "has the taint b:NoSchedule"],
        [],
    ),
    "node selector": (
        [node("n1", labels={"os": "linux"})],
        {"nodeSelector": {"disk": "ssd", "os": "linux"}},
        ["does not match disk=ssd"],
        ["drop disk=ssd from nodeSelector", "label n1 disk=ssd"],
    ),
    "node affinity": (
        [node("n1", labels={"cores": "4"})],
        {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [FAST]}}}},
        ["does not match cores>8 (it has cores=4)"],
        ["drop the required node affinity"],
    ),
    "host port": (
        [node("n1"), pod("proxy", host_ports=[80], nodeName="n1"), pod("other", nodeName="n1")],
        {"host_ports": [80, 443]},
        ["has a host port taken by default/proxy"],
        ["drop hostPort 80/TCP", "remove default/proxy from n1"],
    ),
    "its own anti-affinity, to a pod elsewhere in the zone": (
        [node("n1", zone="a"), node("n2", zone="a", pods=0), pod("db-0", labels=APP, nodeName="n2")],
        {"affinity": anti_affinity(APP, ZONE)},
        ["is repelled by default/db-0"],
        ["make the anti-affinity to app=db preferred instead of required", "remove default/db-0 from n2"],
    ),
    "two other pods' anti-affinity": (
        [node("n1"), *(pod(name, affinity=anti_affinity(APP), nodeName="n1") for name in "xy")],
        {"labels": APP},
        ["is repelled by default/x, default/y"],
        [],
    ),
    "affinity": (
        [node("n1", zone="a")],
        {"affinity": {"podAffinity": {REQUIRED: [term(APP, ZONE)]}}},
        [f"has no pod with app=db in its {ZONE}"],
        ["make the affinity to app=db preferred instead of required"],
    ),
    "spread": (
        [
            node("n1", zone="a"),
            node("n2", zone="b", cpu="10m", memory="1Mi"),
            *(pod(name, labels=APP, nodeName="n1") for name in "xy"),
        ],
        {"labels": APP, "topologySpreadConstraints": [spread(APP)]},
        [f"would skew {ZONE}=a by 3, where maxSkew is 1"],
        [f"raise maxSkew over {ZONE} to 3", f"spread over {ZONE} with whenUnsatisfiable: ScheduleAnyway"],
    ),
}


@pytest.mark.parametrize(("cluster", "fields", "obstacles", "remedies"), CASES.values(), ids=list(CASES))
async def test_obstacles_and_remedies(tmp_path, cluster, fields, obstacles, remedies):
    told = await Recording(tmp_path, *cluster, pod("p", **fields)).run().why("p")
    assert told.state == "pending"
    assert told.assessment.near_misses[0] == NearMiss("n1", tuple(obstacles))
    assert [remedy.action for remedy in told.assessment.remedies] == remedies
    assert all("n1" in remedy.nodes for remedy in told.assessment.remedies)


def mixed_cluster(tmp_path):
    nodes = [node("far", cpu=1), node("near", cpu="1900m"), node("tainted", taints=[taint("x")], cpu=1)]
    return Recording(tmp_path, *nodes, node("closed", unschedulable=True), pod("p", cpu=2)).run()


async def test_each_node_is_charged_to_the_rule_that_the_assigner_charged(tmp_path):
    recording = mixed_cluster(tmp_path)
    found = (await recording.why("p")).assessment
    assert {refused.rule: refused.nodes for refused in found.refused} == {
        "NodeResourcesFit": ("far", "near"),
        "TaintToleration": ("tainted",),
        "NodeUnschedulable": ("closed",),
    }
    reasons = sorted(f"{count} {reason}" for each in found.refused for reason, count in each.reasons.items())
    assert f": {', '.join(reasons)}." in recording.pods["default/p"].waiting.message
    assert [miss.node for miss in found.near_misses] == ["near", "far", "closed", "tainted"]


async def test_a_suggested_request_gets_the_pod_bound(tmp_path):
    recording = mixed_cluster(tmp_path)
    remedy = (await recording.why("p")).assessment.remedies[0]
    recording.create(pod("smaller", cpu=remedy.action.split()[1])).run()
    assert (recording.pods["default/smaller"].node,) == remedy.nodes


async def test_trying_changes_leaves_the_ledger_as_it_was(tmp_path):
    async with open_embedded_read_only(await mixed_cluster(tmp_path).save()) as log:
        ledger = await ledger_now(log)
    waiting = ledger.world.pods["default/p"]
    assert assessment.assess(waiting, ledger, Advice()) == assessment.assess(waiting, ledger, Advice())


async def test_room_kept_for_a_nominee_is_named(tmp_path):
    recording = Recording(tmp_path, node("n1", cpu=2), pod("low", cpu=1, nodeName="n1")).run()
    recording.create(pod("high", cpu=2, priority=9)).run().create(pod("p", cpu=1)).run()
    found = (await recording.why("p")).assessment
    assert found.refused[0].reasons == {"Insufficient cpu": 1}
    assert found.near_misses[0].obstacles == ("has nominated pods to keep room for: default/high",)


async def test_a_pod_pinned_to_a_node_misses_only_that_node(tmp_path):
    pinned = {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n2"]}]}
    affinity = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [pinned]}}}
    recording = Recording(tmp_path, node("n1"), node("n2", cpu=1), pod("p", cpu=2, affinity=affinity)).run()
    assert (await recording.why("p")).assessment.near_misses == (NearMiss("n2", ("is 1 CPU short",)),)


PLAIN_ANSWERS = {
    "gated": ({"schedulingGates": [{"name": "x"}]}, "scheduling gates"),
    "unsupported": ({"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}, "spec.resourceClaims"),
    "other-scheduler": ({"schedulerName": "volcano"}, "volcano"),
}


@pytest.mark.parametrize("state", PLAIN_ANSWERS)
async def test_plain_answers(tmp_path, state):
    fields, words = PLAIN_ANSWERS[state]
    told = await Recording(tmp_path, node("n1"), pod("p", **fields)).run().why("p")
    assert (told.state, told.assessment) == (state, None)
    assert words in told.summary


async def test_an_empty_cluster_and_a_missing_claim(tmp_path):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    recording = Recording(tmp_path, pod("p", volumes=volumes)).run()
    assert "no nodes" in (await recording.why("p")).summary
    [refused] = (await recording.create(node("n1")).run().why("p")).assessment.refused
    assert refused.reasons == {'persistentvolumeclaim "data" not found': 1}


async def test_a_pod_that_fits_waits_for_a_log_that_is_not_current(tmp_path):
    recording = Recording(tmp_path, node("n1"), pod("p", cpu=9)).run()
    spec = recording.pods["default/p"].spec
    recording.watcher.vouch(0, "the Lease is held by another")
    recording.change("default/p", spec=replace(spec, id="smaller", requests={"cpu": 1}))
    told = await recording.publish().why("p")
    assert "fits 1 node now" in told.summary
    assert "the Lease is held by another" in told.notes[0]
