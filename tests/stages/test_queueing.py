"""The order in which pods are decided, whatever happens to batches on the way."""

from dataclasses import replace

from berth.events import Gap, Topic
from berth.facts.pods import Waiting
from berth.rules import registry
from berth.rules.taint_toleration import TaintToleration
from berth_queue_sorter.stage import QueueSorter
from tests.rules.builders import node, pod, replicas
from tests.stages.harness import Stack

ROOMY = node("n", pods=10_000)


def names(pods):
    return [found.name for found in pods]


def one_batch_each(stack, *pods):
    """The candidates for each pod, which have not reached the assigner."""
    for found in pods:
        stack.put(found)
        stack.drain(stack.watcher)
        stack.drain(stack.sorter)
    return stack.withhold(stack.scorer)


def test_higher_priority_goes_first_and_then_the_longer_wait():
    pods = [pod("low", priority=-1), pod("first", cpu=2), pod("second", cpu=1), pod("high", priority=1)]
    assert Stack(ROOMY, *pods).settle().order == ["high", "first", "second", "low"]


def test_a_gated_pod_is_left_alone_until_its_gate_goes():
    stack = Stack(ROOMY, pod(gated=True)).run()
    assert (stack.batches, stack.pod("new").waiting) == ([], None)
    stack.put(pod())
    assert stack.settle().bound == {"new": "n"}


def test_pods_that_are_not_ours_to_place_are_left_alone():
    assert Stack(ROOMY, pod("theirs", scheduler="other"), pod("going", terminating=True)).run().batches == []


def test_an_unsupported_field_is_named():
    stack = Stack(ROOMY, pod(unsupported=("spec.resourceClaims",))).run()
    assert stack.bound == {}
    assert "spec.resourceClaims" in stack.pod("new").waiting.message


def test_nothing_is_decided_while_the_watcher_is_in_doubt():
    stack = Stack(ROOMY, pod())
    stack.watcher.vouch(0, "the Lease")
    assert (stack.run().order, stack.sorter.waiting_for(stack.now)) == ([], "the Lease")
    stack.watcher.vouch(stack.now + 10)
    assert stack.settle().order == ["new"]


def test_batches_are_answered_in_order_however_scorers_race():
    stack = Stack(ROOMY)
    for candidates in reversed(one_batch_each(stack, pod("a"), pod("b"), pod("c"))):
        assert stack.order == []
        stack.publish(stack.scorer, candidates)
        stack.drain(stack.assigner)
    assert stack.order == ["a", "b", "c"]


def test_a_lost_batch_is_sent_again_and_blocks_nothing():
    stack = Stack(ROOMY)
    _, second = one_batch_each(stack, pod("a"), pod("b"))
    stack.publish(stack.scorer, second)
    assert stack.run(4).order == ["a", "b"]


def test_pods_sent_again_keep_their_place_in_line():
    pods = replicas("web", 1500)
    stack = Stack(ROOMY, *pods)
    stack.drain(stack.sorter)
    stack.withhold(stack.scorer)
    stack.now += 4
    assert stack.settle().order == names(pods)


def test_a_group_does_not_keep_the_turn_of_a_pod_that_left():
    stack = Stack(ROOMY, pod("gone", cpu=1), pod("earlier", cpu=2), pod("later", cpu=1))
    stack.delete(stack.pod("gone"))
    assert stack.settle().order == ["earlier", "later"]


def test_a_batch_that_arrives_late_or_twice_places_nothing_twice():
    stack = Stack(ROOMY, binding=False)
    [late] = one_batch_each(stack, pod("a"))
    stack.now += 4
    stack.drain(stack.sorter)
    stack.publish(stack.scorer, late, late)
    assert (stack.run(10).order, len(stack.batches)) == (["a"], 2)


def test_a_batch_whose_answer_was_lost_is_sent_again_while_others_keep_coming():
    stack = Stack(ROOMY, binding=False)
    stack.publish(stack.scorer, *one_batch_each(stack, pod("huge", cpu=9000)))
    stack.withhold(stack.assigner)
    stack.sorter.handle(Gap(topic=Topic.DECISIONS), 1, stack.now)
    for found in replicas("web", 5):
        stack.put(found)
        stack.run(1)
    assert [list(rejection.pods) for rejection in stack.decided("rejections")] == [["shop/huge"]]


def test_a_new_sorter_term_takes_over_and_the_old_one_is_ignored():
    stack = Stack(ROOMY, pod("held"), binding=False).settle()
    old = one_batch_each(stack, pod("a"), pod("b"))
    stack.sorter = stack.started(QueueSorter(), term=2)
    stack.settle().publish(stack.scorer, *old)
    assert stack.run(5).order == ["held", "a", "b"]
    assert [decisions.batch for decisions in stack.log[Topic.DECISIONS] if decisions.batch] == [
        (1, 0),
        (2, 0),
    ]


def test_an_urgent_pod_overtakes_a_backlog():
    stack = Stack(ROOMY, *replicas("web", 2000), binding=False).settle()
    under_way = len(stack.order)
    stack.put(pod("urgent", priority=1))
    assert under_way < 2000
    assert stack.settle().order[under_way:] == ["urgent"]


def test_a_check_that_raises_rejects_only_its_shape(monkeypatch):
    def faulty(subject):
        if subject.pod.labels:
            raise ZeroDivisionError

    monkeypatch.setitem(registry.CHECKS, "NodePorts", faulty)
    stack = Stack(ROOMY, pod("before", cpu=1), pod("bad", app="bad", cpu=2), pod("after", cpu=3)).run(10)
    assert (list(stack.bound), len(stack.batches)) == (["before", "after"], 1)
    assert stack.pod("bad").waiting == Waiting("SchedulerError", "a rule failed: ZeroDivisionError()")


def test_a_static_rule_that_raises_rejects_only_its_shape(monkeypatch):
    monkeypatch.setattr(TaintToleration, "refusals", lambda _, pod, *rest: 1 / 0 if pod.labels else ())
    stack = Stack(ROOMY, pod("bad", app="bad", cpu=1), pod("good")).run()
    assert (stack.bound, stack.pod("bad").waiting.reason) == ({"good": "n"}, "SchedulerError")


def test_refused_binds_back_off_for_twice_as_long_each_time_up_to_a_limit():
    stack, pauses = Stack(ROOMY, pod(), binding=False).settle(), []
    for attempt in range(1, 7):
        stack.put(replace(stack.pod("new"), waiting=Waiting("SchedulerError", f"refused {attempt}")))
        refused_at = stack.settle().now
        while len(stack.order) == attempt and stack.now < refused_at + 60:
            stack.run(0.25)
        pauses.append(stack.now - refused_at)
    assert pauses == [1, 2, 4, 8, 10, 10]


def test_a_scorer_that_gains_a_lane_answers_its_open_batches_without_a_resend():
    stack = Stack(node("n"))
    lanes, stack.scorer.lanes = stack.scorer.lanes, frozenset()
    stack.put(pod("web"))
    assert stack.settle().bound == {}
    stack.scorer.lanes = lanes
    assert (stack.settle().bound, len(stack.batches)) == ({"web": "n"}, 1)
