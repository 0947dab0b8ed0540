"""Which pods make way for a more important one."""

from berth.config.model import Profile
from berth.facts.cluster import Budget
from tests.rules.builders import away_from, cases, node, of_app, pod
from tests.stages.harness import Stack

URGENT = pod(cpu=2000, priority=10)
GUARD = Budget("shop/guard", of_app("guarded"), disruptions_allowed=0)


def half(name, on, priority=0, cpu=2000, **rest):
    return pod(name, on, cpu=cpu, priority=priority, **rest)


def whole(name, on, priority=0, **rest):
    return half(name, on, priority, 4000, **rest)


@cases(
    ("residents", "victims"),
    {
        "the less important of two": ([half("x", "a", 1), half("y", "a", 2)], ["x"]),
        "the younger of two equals": ([half("x", "a", started=1), half("y", "a", started=2)], ["y"]),
        "a small pod that can stay does": ([half("x", "a", 5, 3000), half("y", "a", 1, 1000)], ["x"]),
        "a budget spares its pod": ([half("x", "a", 1, app="guarded"), half("y", "a", 2), GUARD], ["y"]),
        "a budget never blocks": ([whole("x", "a", app="guarded"), GUARD], ["x"]),
        "the node that breaks no budget": (
            [whole("x", "a", app="guarded"), whole("y", "b", 5), GUARD],
            ["y"],
        ),
        "the node with the lowest top victim": ([whole("x", "a", 2), whole("y", "b", 1)], ["y"]),
        "the node with fewer victims": (
            [whole("x", "a"), half("y", "b", 0, 1000), half("z", "b", 0, 1000), half("kept", "b", 10)],
            ["x"],
        ),
        "the node with the youngest victim": (
            [whole("x", "a", started=2), whole("y", "b", started=1)],
            ["x"],
        ),
    },
)
def test_victims(residents, victims):
    nodes = [node(name) for name in sorted({getattr(fact, "node", "a") for fact in residents})]
    stack = Stack(*nodes, *residents, URGENT).run()
    assert stack.evicted == victims
    assert stack.pod("new").nominated == stack.pod(victims[0]).node
    assert "new" not in stack.bound


def test_a_pod_that_repels_the_preemptor_is_a_victim():
    repeller = pod("x", "a", affinity=(away_from("web"),))
    assert Stack(node("a"), repeller, pod("y", "a"), pod(app="web", priority=1)).run().evicted == ["x"]


@cases(
    ("candidate", "residents", "ending"),
    {
        "equals are safe": (URGENT, [whole("x", "a", 10)], "1 No preemption victims found for incoming pod."),
        "too large for the node": (
            pod(cpu=5000, priority=10),
            [whole("x", "a")],
            "1 Preemption is not helpful for scheduling.",
        ),
        "victims would not free enough": (
            URGENT,
            [half("x", "a", 10, 3000), half("y", "a", 0, 1000)],
            "1 Insufficient cpu.",
        ),
    },
)
def test_no_victims(candidate, residents, ending):
    stack = Stack(node("a"), *residents, candidate).run()
    opening = "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: "
    assert (stack.evicted, stack.pod("new").waiting.message) == ([], opening + ending)


@cases(
    ("may_preempt", "profile", "ending"),
    {
        "by the pod": (False, Profile(), " preemption: not eligible due to preemptionPolicy=Never."),
        "by the profile": (True, Profile(preemption=False), ""),
    },
)
def test_preemption_turned_off(may_preempt, profile, ending):
    stack = Stack(
        node("a"), whole("x", "a"), pod(cpu=1, priority=1, may_preempt=may_preempt), profile=profile
    ).run()
    assert stack.evicted == []
    assert stack.pod("new").waiting.message == "0/1 nodes are available: 1 Insufficient cpu." + ending
