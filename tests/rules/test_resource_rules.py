"""The rules about what a node has given out: resources and ports."""

from berth.config.model import FitArgs
from berth.facts.pods import HostPort
from tests.rules.asking import attempt_for, refusals, scores
from tests.rules.builders import GIB, MIB, cases, node, pod

GPU = "example.com/gpu"
HALF_FULL = [node("n", pods=2), pod("old", "n", cpu=2000, memory=2 * GIB)]


@cases(
    ("candidate", "more", "reasons"),
    {
        "an exact fit": (pod(cpu=2000, memory=6 * GIB), [], None),
        "a millicore too many": (pod(cpu=2001), [], "Insufficient cpu"),
        "every shortage is named": (
            pod(cpu=3000, memory=7 * GIB),
            [],
            "Insufficient cpu, Insufficient memory",
        ),
        "a resource the node lacks": (pod(extra={GPU: 1}), [], f"Insufficient {GPU}"),
        "a request beyond 64 bits": (pod(memory=2**63 - 1), [], "Insufficient memory"),
        "the pod count": (pod(), [pod("other", "n")], "Too many pods"),
        "room is kept for an equal nominee": (pod(), [pod("other", nominated="n")], "Too many pods"),
        "but not for a lower one": (pod(priority=1), [pod("other", nominated="n")], None),
    },
)
def test_fit(candidate, more, reasons):
    assert refusals(candidate, HALF_FULL + more).get("n") == reasons


@cases(
    "fit",
    {
        "by name": FitArgs(ignored_resources=(GPU,)),
        "by group": FitArgs(ignored_resource_groups=("example.com",)),
    },
)
def test_an_ignored_resource_is_not_checked(fit):
    assert refusals(pod(extra={GPU: 1}), HALF_FULL, fit=fit) == {}


@cases(
    ("fit", "expected"),
    {
        "least allocated": (FitArgs(), 37),
        "most allocated": (FitArgs("MostAllocated"), 62),
        "weights": (FitArgs("MostAllocated", {"cpu": 3, "memory": 1}), 68),
        "a resource the pod does not ask for drops out": (FitArgs("MostAllocated", {"cpu": 1, GPU: 9}), 75),
        "a shape rounds": (FitArgs("RequestedToCapacityRatio", shape=((0, 0), (100, 10))), 63),
        "a shape's zeros drop out": (FitArgs("RequestedToCapacityRatio", shape=((50, 0), (100, 10))), 50),
    },
)
def test_fit_score(fit, expected):
    assert scores("NodeResourcesFit", pod(cpu=1000, memory=2 * GIB), HALF_FULL, fit=fit) == [expected]


@cases(
    ("candidate", "expected"),
    {
        "evenly used": (pod(memory=2 * GIB), [100]),
        "unevenly used": (pod(cpu=2000), [62]),
        "a pod that requests nothing is skipped": (pod(), None),
    },
)
def test_balanced_allocation(candidate, expected):
    assert scores("NodeResourcesBalancedAllocation", candidate, HALF_FULL) == expected


def test_the_default_profile_adds_up_as_upstream_does():
    found = attempt_for(pod(cpu=100, memory=500 * MIB), [node("n", memory=32 * GIB)]).scores()
    assert sum(found.values()).tolist() == [496]


@cases(
    ("taken", "wanted", "clash"),
    {
        "the same port": (HostPort(80), HostPort(80), True),
        "another port": (HostPort(80), HostPort(81), False),
        "another protocol": (HostPort(80), HostPort(80, "UDP"), False),
        "another address": (HostPort(80, address="10.0.0.1"), HostPort(80, address="10.0.0.2"), False),
        "the same address": (HostPort(80, address="10.0.0.1"), HostPort(80, address="10.0.0.1"), True),
        "every address is taken": (HostPort(80), HostPort(80, address="10.0.0.1"), True),
        "every address is wanted": (HostPort(80, address="10.0.0.1"), HostPort(80), True),
    },
)
def test_node_ports(taken, wanted, clash):
    found = refusals(pod(ports=(wanted,)), [node("a"), node("b"), pod("old", "a", ports=(taken,))])
    assert found == ({"a": "node(s) didn't have free ports for the requested pod ports"} if clash else {})
