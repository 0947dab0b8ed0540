"""What takes up room on a node, and for how long."""

from berth.events import Gap, Topic
from berth.facts.selectors import Taint
from berth_replica_assigner.stage import ReplicaAssigner
from tests.rules.builders import HOST, ZONE, away_from, cases, node, pod, replicas, spread
from tests.stages.harness import Stack
from tests.translate.builders import container, sidecar, spec_of


def with_room_held():
    return Stack(node("n"), pod("first", cpu=3000), pod("second", cpu=2000), binding=False).settle()


def test_a_hold_outlasts_any_timeout_and_asks_to_be_withdrawn():
    stack = with_room_held().run(700, tick=10)
    assert stack.order == ["first"]
    assert {withdrawal.pod.key for withdrawal in stack.decided("withdrawals")} == {"shop/first"}


def test_a_hold_outlasts_the_assigner():
    stack = with_room_held()
    stack.assigner = stack.started(ReplicaAssigner())
    stack.change("second")
    assert stack.run(5).order == ["first"]


@cases(
    ("move", "order"),
    {
        "deleted": (lambda stack: stack.delete(stack.pod("first")), ["first", "second"]),
        "terminating": (lambda stack: stack.change("first", terminating=True), ["first", "second"]),
        "bound elsewhere": (lambda stack: stack.change("first", node="other"), ["first", "second"]),
        "bound as decided": (lambda stack: stack.change("first", node="n"), ["first"]),
        "merely touched": (lambda stack: stack.change("first"), ["first", "first"]),
    },
)
def test_a_hold_ends_when_the_version_moves(move, order):
    stack = with_room_held()
    move(stack)
    assert stack.run().order == order


def test_with_holds_unknown_nothing_is_placed_until_every_version_has_moved():
    stack = Stack(node("n"), pod(), binding=False)
    stack.assigner.handle(Gap(topic=Topic.DECISIONS), 1, stack.now)
    assert (stack.run(5).order, len(stack.decided("withdrawals"))) == ([], 1)
    stack.binding = True
    assert stack.run(5).bound == {"new": "n"}


def test_a_terminating_pod_does_not_count_for_spread_but_holds_its_resources_and_repels_its_twin():
    apart = (away_from("web"),)
    cluster = [
        node("n"),
        node("shut", cordoned=True),
        pod("old", "n", app="web", cpu=3000, affinity=apart, terminating=True),
    ]
    stack = Stack(*cluster, pod("large", cpu=2000), pod("twin", app="web", affinity=apart)).run()
    assert "Insufficient cpu" in stack.pod("large").waiting.message
    assert "anti-affinity" in stack.pod("twin").waiting.message
    spreading = pod(app="web", spread=(spread(HOST),))
    for terminating, order in ((True, ["new"]), (False, [])):
        assert (
            Stack(*cluster[:2], pod("old", "n", app="web", terminating=terminating), spreading).run().order
            == order
        )


@cases(("honors_taints", "placed"), {"Ignore": (False, 2), "Honor": (True, 6)})
def test_six_replicas_with_hard_host_spread_on_two_nodes_and_a_tainted_third(honors_taints, placed):
    nodes = [node("a"), node("b"), node("c", taints=(Taint("gpu", "NoSchedule"),))]
    stack = Stack(
        *nodes, *replicas("web", 6, app="web", spread=(spread(HOST, honors_taints=honors_taints),))
    ).run()
    assert sorted(stack.bound.values()) == sorted("ab" * (placed // 2))


@cases(("cpu", "order"), {"three are enough": (3000, ["new"]), "less is not": (2999, [])})
def test_a_sidecar_then_a_larger_init_container_and_an_app_need_three_cpus(cpu, order):
    stack = Stack(node("n", cpu=cpu), pod())
    starting = [sidecar(cpu="1"), container("setup", cpu="2")]
    stack.change("new", spec=spec_of(initContainers=starting, containers=[container(cpu="1")]))
    assert stack.run().order == order


def test_a_pod_bound_to_a_node_that_comes_back_never_finds_its_twin_in_the_zone():
    first, twin = replicas("db", 2, app="db", affinity=(away_from("db", ZONE),))
    stack = Stack(node("a", "one"), first, binding=False).run()
    stack.delete(node("a"))
    stack.put(node("b", "one"), twin)
    assert stack.run(2).order == ["db-0"]
    stack.put(node("a", "one"))
    stack.binding = True
    assert stack.run(2).bound == {"db-0": "a"}


def test_a_pod_that_waited_for_a_bind_to_a_deleted_node_is_placed_once_that_has_landed():
    first, twin = replicas("db", 2, app="db", affinity=(away_from("db", ZONE),))
    stack = Stack(node("a", "one"), first, binding=False).run()
    stack.delete(node("a"))
    stack.put(node("b", "one"), twin)
    stack.run(2).binding = True
    assert stack.run(2).bound == {"db-0": "a", "db-1": "b"}
