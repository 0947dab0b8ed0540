import pytest

from berth_testbed.objects import deployment, pod
from tests.plan.builders import budget, changed, claim, facts, live, pods, storage_class, volume

LATE, AT_ONCE = storage_class("late"), storage_class("now", "Immediate")
RESERVED = {"claimRef": {"namespace": "default", "name": "c"}}
BINDINGS = {
    "the smallest volume that is large enough": (
        [claim("c", "2Gi"), volume("large", "9Gi"), volume("right", "3Gi"), volume("small")],
        "right",
    ),
    "a volume that the claim names": ([claim("c", volumeName="b"), volume("a"), volume("b")], "b"),
    "not a named volume that is too small": ([claim("c", "2Gi", volumeName="a"), volume("a")], None),
    "not a volume that another claim names": ([claim("c"), claim("d", volumeName="a"), volume("a")], None),
    "not a volume that an earlier claim took": ([claim("b"), claim("c"), volume("a")], None),
    "not a volume with other access modes": ([claim("c", accessModes=["ReadWriteMany"]), volume("a")], None),
    "not a volume that the selector misses": (
        [claim("c", selector={"matchLabels": {"a": "b"}}), volume("a")],
        None,
    ),
    "a reserved volume, without waiting": ([LATE, claim("c"), volume("a", **RESERVED)], "a"),
    "nothing before its first consumer": ([LATE, claim("c"), volume("a", storageClassName="late")], None),
    "nothing for a claim from a cluster": ([live(claim("c")), volume("a")], None),
    "nothing without a provisioner": (
        [storage_class("local", "Immediate", provisioner="kubernetes.io/no-provisioner"), claim("c")],
        None,
    ),
}


@pytest.mark.parametrize(("objects", "expected"), BINDINGS.values(), ids=list(BINDINGS))
def test_a_claim_binds(objects, expected):
    fact = facts("claims", *objects)["c"]
    assert (fact.volume if fact.bound else None) == expected
    if expected:
        bound = facts("volumes", *objects)[expected]
        assert (bound.claim, bound.claim_uid, bound.available) == (fact.key, fact.uid, False)


def test_an_immediate_claim_is_provisioned():
    fact = facts("claims", AT_ONCE, claim("c"))["c"]
    assert facts("volumes", AT_ONCE, claim("c"))[fact.volume].capacity == 2**30


def test_the_newest_default_class_goes_to_claims_that_name_none():
    older = live(AT_ONCE, creationTimestamp="2024-01-01T00:00:00Z")
    newer = live(storage_class("z"), creationTimestamp="2025-01-01T00:00:00Z")
    plain = storage_class("plain", default=False)
    claims = facts("claims", older, newer, plain, claim("unset"), claim("empty", storageClassName=""))
    assert (claims["unset"].storage_class, claims["empty"].storage_class) == ("z", "")


@pytest.mark.parametrize("make", [pod, deployment])
def test_an_ephemeral_volume_gets_a_claim_that_its_pod_controls(make):
    volumes = [{"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": claim("c")["spec"]}}}]
    [(name, fact)] = pods(make("p", volumes=volumes)).items()
    made = facts("claims", LATE, make("p", volumes=volumes))[f"{name}-tmp"]
    assert (made.controller_uid, made.storage_class) == (fact.uid, "late")


@pytest.mark.parametrize(
    ("spec", "allowed"),
    [
        ({"minAvailable": 3}, 1),
        ({"minAvailable": "50%"}, 1),
        ({"minAvailable": 9}, 0),
        ({"maxUnavailable": 1}, 0),
        ({"maxUnavailable": "50%"}, 2),
    ],
)
def test_a_budget_without_status_counts_four_running_pods_of_five(spec, allowed):
    web = {"app": "web"}
    members = [pod(f"p{n}", labels=web, nodeName="n" if n else "") for n in range(5)]
    others = [pod("other", nodeName="n"), pod("far", namespace="far", labels=web, nodeName="n")]
    assert facts("budgets", budget("b", web, **spec), *members, *others)["b"].disruptions_allowed == allowed


def test_a_budget_s_own_status_stands():
    stated = changed(budget("b", {}, minAvailable=1), status={"disruptionsAllowed": 7})
    assert facts("budgets", stated)["b"].disruptions_allowed == 7
