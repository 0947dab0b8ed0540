"""The benchmark's checks can fail: each kind of wrong placement and a missed target are caught."""

import pytest

from benchmarks.placements import breaches
from benchmarks.report import Result, problems
from benchmarks.trial import Trial
from benchmarks.workloads import in_one_zone, one_per_node, preferably_together, spread_over_zones
from berth_testbed.objects import node, pod

WEB = {"app": "web"}
NODES = [
    node("a1", zone="a", cpu=1, memory="1Gi", pods=3),
    node("a2", zone="a"),
    node("b1", zone="b"),
    node("c1", zone="c"),
]


def web_on(*nodes, **options):
    return [pod(f"web-{index}", labels=WEB, nodeName=name, **options) for index, name in enumerate(nodes)]


CASES = {
    "a node filled exactly": (web_on("a1", "a1", cpu="500m", memory="512Mi"), []),
    "a pending pod": ([pod("web")], ["web is on no known node"]),
    "a node that does not exist": (web_on("z9"), ["web-0 is on no known node"]),
    "too much cpu": (web_on("a1", "a1", cpu="501m"), ["a1 is overfilled in cpu"]),
    "too much memory": (web_on("a1", "a1", memory="513Mi"), ["a1 is overfilled in memory"]),
    "too many pods": (web_on("a1", "a1", "a1", "a1"), ["a1 is overfilled in pods"]),
    "replicas kept apart": (web_on("a1", "a2", **one_per_node(WEB)), []),
    "replicas that share a node": (
        web_on("a1", "a1", "a2", **one_per_node(WEB)),
        ["web-0 breaks its anti-affinity in a1", "web-1 breaks its anti-affinity in a1"],
    ),
    "a pod beside the app it shuns": (
        [*web_on("a1"), pod("shy", nodeName="a1", **one_per_node(WEB))],
        ["shy breaks its anti-affinity in a1"],
    ),
    "the same labels in another namespace": (
        [*web_on("a1", namespace="other"), *web_on("a1", **one_per_node(WEB))],
        [],
    ),
    "a skew of one": (web_on("a1", "a2", "b1", "c1", **spread_over_zones(WEB)), []),
    "an empty zone counts": (
        web_on("a1", "a2", "b1", **spread_over_zones(WEB)),
        ["{'app': 'web'} has a skew of 2 over topology.kubernetes.io/zone"],
    ),
    "replicas in one zone": (web_on("a1", "a2", **in_one_zone(WEB)), []),
    "replicas that left their zone": (
        web_on("a1", "a2", "b1", "b1", **in_one_zone(WEB)),
        ["{'app': 'web'} breaks its affinity across ['a', 'b']"],
    ),
    "a preference may be passed over": (web_on("a1", "b1", **preferably_together(WEB)), []),
}


@pytest.mark.parametrize(("pods", "expected"), CASES.values(), ids=list(CASES))
def test_breaches(pods, expected):
    assert breaches(NODES, pods) == expected


def result(contender, *rates, failures=()):
    return Result("spread", contender, [Trial(rate, 1, 2, 3, 4, {}) for rate in rates], list(failures))


def test_the_median_rate_is_held_to_the_target():
    baseline = result("kube-scheduler", 100)
    assert list(problems([result("berth", 1, 500, 501), baseline])) == []
    assert list(problems([result("berth", 1, 499, 9000), baseline])) == [
        "spread: 4.99x kube-scheduler's rate misses the target of 5x"
    ]


def test_one_failed_trial_fails_the_run():
    results = [result("berth", 900, failures=["binder exited"]), result("kube-scheduler", 100)]
    assert list(problems(results)) == ["spread, berth: binder exited"]
