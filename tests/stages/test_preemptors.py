"""Preemption over time: no more evictions than needed, and the freed room goes to whoever freed it."""

from berth_replica_assigner.stage import ReplicaAssigner
from tests.rules.builders import cases, node, pod, replicas
from tests.stages.harness import Stack

URGENT = pod("urgent", cpu=4000, priority=10)


@cases(
    ("node_count", "victim_cpu", "needed", "one_by_one"),
    {
        "one victim each": (60, 1000, 200, False),
        "one victim frees room for four": (120, 4000, 50, False),
        "and they arrive one by one": (55, 4000, 50, True),
    },
)
def test_200_alike_preemptors_evict_no_more_than_they_need(node_count, victim_cpu, needed, one_by_one):
    stack = Stack()
    for name in (f"n{number}" for number in range(node_count)):
        stack.put(node(name), *replicas(f"low-{name}", 4000 // victim_cpu, on=name, cpu=victim_cpu))
    for preemptor in replicas("urgent", 200, cpu=1000, priority=10):
        stack.put(preemptor)
        if one_by_one:
            stack.settle()
    stack.run(2).finish_terminating()
    assert len(stack.run(5).order) == 200
    assert len(stack.evicted) == needed


def test_a_small_pod_that_arrives_during_a_preemption_does_not_take_the_freed_room():
    stack = Stack(node("n"), *replicas("low", 2, on="n", cpu=2000), URGENT).run()
    stack.put(pod("small", cpu=100))
    stack.delete(stack.pod("low-0"))
    assert stack.run(5).order == []
    stack.finish_terminating()
    assert stack.run().bound == {"urgent": "n"}


@cases("nominated", {"before the nomination is written": False, "after it": True})
def test_freed_room_is_held_for_the_preemptor_across_a_restart(nominated):
    stack = Stack(node("n"), *replicas("low", 2, on="n", cpu=2000), URGENT, binding=nominated).run()
    stack.delete(stack.pod("low-0"))
    stack.put(pod("small", cpu=100))
    stack.drain(stack.watcher)
    stack.assigner = stack.started(ReplicaAssigner())
    assert stack.run(5).order == []
    assert len(stack.decided("preemptions")) == 1
    stack.delete(stack.pod("low-1"))
    stack.binding = True
    assert stack.run().bound == {"urgent": "n"}


def test_a_preemptor_takes_room_that_opens_elsewhere_and_lets_its_nomination_go():
    stack = Stack(node("n"), pod("low", "n", cpu=3000), URGENT, pod("small", cpu=500)).run()
    assert stack.order == []
    stack.put(node("other"))
    assert stack.run().bound == {"low": "n", "urgent": "other", "small": "n"}


def test_a_more_urgent_pod_takes_the_freed_room_and_the_first_loses_its_nomination():
    stack = Stack(node("n"), pod("low", "n", cpu=4000), URGENT).run()
    stack.put(pod("critical", cpu=4000, priority=20))
    stack.run().finish_terminating()
    assert (stack.run().bound, stack.evicted, stack.pod("urgent").nominated) == (
        {"critical": "n"},
        ["low"],
        "",
    )


def test_a_preemptor_waits_quietly_for_a_victim_that_was_terminating_anyway():
    stack = Stack(node("n"), pod("low", "n", cpu=4000, terminating=True), URGENT).run(10)
    assert (len(stack.decided("preemptions")), stack.evicted, stack.pod("urgent").nominated) == (1, [], "n")
    stack.finish_terminating()
    assert stack.run().bound == {"urgent": "n"}
