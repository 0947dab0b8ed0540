"""In the middle of a batch, `berth why` shows the scores that the real kube-scheduler gives in that state."""

import pytest

from berth_testbed.objects import HOSTNAME, IMAGE, ZONE, node, pod, spread, taint, term
from tests.differential.upstream import Upstream
from tests.explain.recording import Recording

PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
WEB, CACHE = {"app": "web"}, {"app": "cache"}
NODES = [
    node("n0", cpu=4, zone="a", images={IMAGE: 900 * 2**20}),
    node("n1", cpu=6, zone="b", labels={"disk": "ssd"}),
    node("n2", cpu=8, memory="8Gi", zone="a", taints=[taint("spot", effect="PreferNoSchedule")]),
    node("n3", cpu=3, zone="c", labels={"disk": "ssd"}),
    node("n4", cpu=5, memory="32Gi", zone="b"),
]
SSD = {"weight": 20, "preference": {"matchExpressions": [{"key": "disk", "operator": "Exists"}]}}
REPLICAS = {
    "web": {
        "cpu": "900m",
        "labels": WEB,
        "topologySpreadConstraints": [spread(WEB, max_skew=2), spread(WEB, HOSTNAME, hard=False)],
        "affinity": {"nodeAffinity": {PREFERRED: [SSD]}},
    },
    "cache": {
        "memory": "2Gi",
        "labels": CACHE,
        "affinity": {
            "podAffinity": {PREFERRED: [{"weight": 30, "podAffinityTerm": term(WEB, ZONE)}]},
            "podAntiAffinity": {PREFERRED: [{"weight": 70, "podAffinityTerm": term(CACHE)}]},
        },
    },
}


@pytest.fixture
async def api(fresh_control_plane):
    async with fresh_control_plane.client() as client:
        yield client


async def test_scores_in_the_middle_of_a_batch_equal_upstreams(tmp_path, fresh_control_plane, api):
    pods = {f"default/{app}-{i}": pod(f"{app}-{i}", **REPLICAS[app]) for app in REPLICAS for i in range(5)}
    recording = Recording(tmp_path, *[await api.create(each) for each in NODES], *pods.values()).run()
    [step] = [step for step in recording.steps if step.placements]
    assert len(step.placements) == len(pods)

    varied = set()
    with Upstream(fresh_control_plane, [{"schedulerName": "default-scheduler"}]) as upstream:
        for placement in step.placements:
            key, wanted = placement.pod.key, pods[placement.pod.key]
            await api.create(wanted)
            verdict = await upstream.verdict(key)
            found = (await recording.why(key)).assessment
            assert found.feasible == len(verdict.totals)
            best = sorted(verdict.totals.values(), reverse=True)[:4]
            assert [contender.total for contender in found.ranking.contenders] == best
            for contender in found.ranking.contenders:
                theirs = {rule: scores[contender.node] for rule, scores in verdict.scores.items()}
                assert _nonzero(contender.scores) == _nonzero(theirs), (key, contender.node)
            varied |= {rule for rule, scores in verdict.scores.items() if len(set(scores.values())) > 1}

            # Upstream breaks ties at random, so move the pod to where Berth put it.
            name = wanted["metadata"]["name"]
            await api.delete("Pod", name, namespace="default", grace_seconds=0)
            moved = pod(f"{name}-moved", nodeName=placement.node, **REPLICAS[name.partition("-")[0]])
            await api.create(moved)
            await upstream.logged("Add event for scheduled pod", pod=f"{key}-moved")
            # That line is logged before the cache changes, and the next event is taken only after.
            await api.patch(
                "Pod", f"{name}-moved", {"metadata": {"annotations": {"seen": "yes"}}}, namespace="default"
            )
            await upstream.logged("Update event for scheduled pod", pod=f"{key}-moved")
    assert len(varied) == 7


def _nonzero(scores):
    return {rule: score for rule, score in scores.items() if score}
