"""Inline stages between the real scorer and the real assigner."""

import asyncio
from dataclasses import replace

import numpy as np
import pytest

from berth import clock
from berth.events import Opinion, RuleScores, Screening, Topic
from berth.extend import Nodes, Verdict, judging
from berth_replica_assigner.opinions import Heard, Opinions
from examples.stages.cheaper_nodes import CheaperNodes
from tests.extend.harness import Stack, policy
from tests.rules.builders import cases, node, pod, replicas

PRICE, LIMIT = "example.com/price", "example.com/max-price"
ABC = [node("a"), node("b"), node("c")]


def priced(name, price, **rest):
    return node(name, labels={PRICE: str(price)}, **rest)


def only(name):
    return policy(lambda pod, nodes: Verdict(vetoes={"node(s) were not the one": nodes.names != name}))


def anywhere(name="policy"):
    return policy(lambda pod, nodes: Verdict(), name)


@pytest.mark.parametrize("name", "abc")
def test_vetoes_and_scores_reach_the_right_node_although_slots_have_holes(name):
    scoring = policy(lambda pod, nodes: Verdict(scores=[100 * (each.key == name) for each in nodes]))
    for each in (only(name), scoring):
        stack = Stack(node("gone"), *ABC, policies=[each]).run()
        stack.delete(node("gone"))
        stack.put(pod("web"))
        assert stack.run().bound == {"web": name}


@pytest.mark.parametrize(("weight", "winner"), [(1, "roomy"), (10, "cheap")])
def test_weight_sets_a_score_against_the_other_rules(weight, winner):
    nodes = [priced("cheap", 0.9, cpu=1000), priced("roomy", 1, cpu=64_000)]
    stack = Stack(*nodes, pod("web", cpu=900), policies=[CheaperNodes()], weight=weight)
    assert stack.run().bound == {"web": winner}


def test_a_veto_shows_with_its_stage_and_is_lifted_by_a_node_change():
    stack = Stack(priced("a", 2), node("b"), pod("web", labels={LIMIT: "1"}), policies=[CheaperNodes()]).run()
    assert stack.message("web").startswith(
        "0/2 nodes are available: 2 node(s) had no price of 1 or less (cheaper-nodes)."
    )
    stack.put(priced("a", 1))
    assert stack.run().bound == {"web": "a"}


def test_a_vetoed_node_is_not_preempted_on():
    running = [pod(f"on-{name}", name, cpu=4000) for name in "abc"]
    stack = Stack(*ABC, *running, pod("vip", cpu=4000, priority=9), policies=[only("b")]).run()
    assert stack.evicted == ["on-b"]


def test_judge_is_called_once_for_alike_pods():
    seen = []
    others = [
        pod("cpu", cpu=1),
        pod("labels", app="x"),
        pod("ns", namespace="x"),
        pod("owned", owner="R/shop/x"),
    ]
    counting = policy(lambda pod, nodes: seen.append(pod.name) or Verdict())
    stack = Stack(*ABC, *replicas("web", 20), *others, policies=[counting]).run()
    assert len(stack.bound) == 24
    assert sorted(seen) == ["cpu", "labels", "ns", "owned", "web-0"]


@cases(
    ("judge", "says"),
    {
        "raises": (lambda pod, nodes: 1 / 0, "ZeroDivisionError: division by zero"),
        "forgets to return": (lambda pod, nodes: None, "judge returned NoneType, not a Verdict"),
        "short veto": (lambda pod, nodes: Verdict(vetoes={"no": [False]}), "for each of the 3 nodes"),
        "names as a veto": (lambda pod, nodes: Verdict(vetoes={"no": ["a", "b", "c"]}), "True or False"),
        "high score": (lambda pod, nodes: Verdict(scores=[0, 101, 0]), "but b got 101"),
        "no number": (lambda pod, nodes: Verdict(scores=nodes.number("absent")), "but a got nan"),
        "many reasons": (lambda pod, nodes: Verdict(vetoes={str(n): False for n in range(33)}), "32 reasons"),
        "alters a column": (lambda pod, nodes: nodes.names.sort(), "read-only"),
        "long error": (lambda pod, nodes: int("x\n" * 9999), "ValueError"),
    },
)
def test_a_faulty_judgement_vetoes_every_node_for_that_pod_alone(judge, says):
    faulty = policy(lambda pod, nodes: judge(pod, nodes) if pod.labels else Verdict())
    stack = Stack(*ABC, pod("bad", app="x"), pod("good"), policies=[faulty]).run()
    assert list(stack.bound) == ["good"]
    message = stack.message("bad")
    assert "3 node(s) could not be judged" in message
    assert says in message
    assert len(message) < 400


def test_a_passing_fault_is_retried():
    answers = [Verdict(), None]
    stack = Stack(*ABC, pod("web"), policies=[policy(lambda pod, nodes: answers.pop())]).run(5)
    assert not stack.bound
    assert stack.run(judging.RETRY_FAILURES_SECONDS).bound


def test_pods_wait_for_every_stage_and_name_the_one_that_is_down():
    down = anywhere("down")
    stack = Stack(*ABC, pod("web"), policies=[anywhere("up"), down])
    stack.inline.pop()
    stack.run(10).put(pod("later"))
    stack.run(0)
    for name in ("web", "later"):
        assert stack.pod(name).waiting.reason == "WaitingForStage"
        assert stack.message(name) == "waiting for the inline stage down, which is not answering"
    stack.bring_up(down)
    assert len(stack.run().bound) == 2


def test_a_copy_answers_the_candidates_that_came_just_before_it():
    stack = Stack(*ABC, pod("web"), policies=[anywhere()])
    stack.inline.clear()
    stack.run(1).bring_up(anywhere())
    assert stack.run(0).bound
    assert (len(stack.batches), stack.decided("rejections")) == (1, [])


def test_copies_share_batches_and_take_over_each_others_lanes():
    stack = Stack(*ABC, policies=[anywhere()])
    first, second = stack.inline[0], stack.bring_up(anywhere())
    first.lanes, second.lanes = frozenset(range(0, 16, 2)), frozenset(range(1, 16, 2))
    for each in replicas("web", 4):
        stack.run().put(each)
    stack.run()
    answered = [opinion.batch for opinion in stack.log[Topic.OPINIONS] if opinion.batch]
    assert answered == [(batch.term, batch.number) for batch in stack.batches]
    stack.inline.remove(first)
    stack.put(pod("orphan"))
    assert "orphan" not in stack.run(5).bound
    second.lanes = frozenset(range(16))
    assert len(stack.run().bound) == 5


@pytest.mark.parametrize("decided", [True, False], ids=["after the rejection", "before the assigner acts"])
def test_reconsider_takes_a_veto_back(decided):
    closed = [True]
    gate = policy(lambda pod, nodes: Verdict(vetoes={"node(s) were closed": bool(closed)}))
    stack = Stack(*ABC, policies=[gate]).run(2)
    stack.put(pod("web"))
    stack.run() if decided else stack.up_to_the_assigner()
    closed.clear()
    assert not stack.bound
    gate.reconsider()
    assert stack.run().bound


@pytest.mark.parametrize("limit", ["seconds", "bytes"])
def test_an_opinion_is_bounded_and_the_rest_go_round_again(monkeypatch, limit):
    elapsed = [0.0]

    def slow(pod, nodes):
        elapsed[0] += 0.15 * (limit == "seconds")
        return Verdict(scores=int(pod.labels["app"]))

    monkeypatch.setattr(clock, "now", lambda: elapsed[0])
    if limit == "bytes":
        monkeypatch.setattr(judging, "MAX_BYTES", 20)
    stack = Stack(*ABC, *[pod(f"p{n}", app=str(n)) for n in range(7)], policies=[policy(slow)]).run()
    assert [len(each.screening_of) for each in stack.log[Topic.OPINIONS] if each.batch] == [2, 2, 2, 1]
    assert (len(stack.bound), stack.decided("rejections")) == (7, [])


def test_a_node_that_changed_after_the_stage_looked_is_not_used():
    stack = Stack(priced("a", 1), pod("web", labels={LIMIT: "1"}), policies=[CheaperNodes()])
    stack.up_to_the_assigner()
    stack.put(priced("a", 5), priced("new", 5))
    assert not stack.run().bound
    assert "2 node(s) had no price of 1 or less" in stack.message("web")


def test_a_node_that_never_stops_changing_holds_up_no_pod_that_fits_elsewhere():
    stack = Stack(priced("busy", 1), priced("calm", 2), pod("web"), policies=[CheaperNodes()])
    stack.up_to_the_assigner()
    stack.put(priced("busy", 1.1))
    stack.drain(stack.watcher)
    stack.drain(stack.assigner)
    assert [each.node for each in stack.decided("placements")] == ["calm"]


@pytest.mark.parametrize("running", [[], [pod("low", "a", cpu=4000)]], ids=["empty", "full"])
def test_a_pod_whose_only_node_changed_meanwhile_goes_round_again(running):
    stack = Stack(priced("a", 1), *running, policies=[CheaperNodes()]).run(2)
    stack.put(pod("web", cpu=4000, priority=9))
    stack.up_to_the_assigner()
    stack.put(priced("a", 2))
    stack.run().finish_terminating()
    assert stack.run().bound == {"web": "a"}


def test_an_opinion_under_another_rules_name_does_not_count():
    stack = Stack(*ABC, pod("web"), policies=[anywhere()])
    stack.up_to_the_assigner()
    honest = stack.log[Topic.OPINIONS][-1]
    view = Screening(scores=(RuleScores(rule="NodeAffinity", raw=bytes(12)),))
    opinions = Opinions(stack.assigner.ledger.world)
    opinions.add(Heard(Opinion(**dict(honest) | {"screenings": (view,)}), 0))
    assert opinions.take(stack.batches[0], stack.now) is None
    opinions.add(Heard(honest, 1))
    assert opinions.take(stack.batches[0], stack.now)[1] == (1,)


def test_a_stage_that_no_profile_lists_says_so_and_judges_nothing():
    stack = Stack(*ABC, pod("web"), policies=[])
    unlisted = stack.bring_up(policy(lambda pod, nodes: pytest.fail("judged")))
    assert stack.run().bound
    assert unlisted.waiting_for(stack.now) == "a profile to list policy under InlineStages"


async def test_background_work_that_fails_is_started_again(monkeypatch):
    monkeypatch.setattr(judging, "RETRY_FAILURES_SECONDS", 0)
    flaky, replies = anywhere(), [None, OSError("no prices")]

    async def background():
        await asyncio.sleep(0)
        if error := replies.pop():
            raise error

    flaky.background = background
    await judging.Judging(flaky).accompany(lambda: None)
    assert not replies


def test_columns():
    nodes = Nodes([priced("a", "0.5", cpu=2000), priced("b", "nan"), replace(node("c"), allocatable={})])
    assert [each.key for each in nodes] == list(nodes.names) == ["a", "b", "c"]
    assert list(nodes.label(PRICE)) == ["0.5", "nan", ""]
    assert list(nodes.has_label(PRICE)) == [True, True, False]
    np.testing.assert_equal(nodes.number(PRICE), [0.5, np.nan, np.nan])
    assert list(nodes.allocatable("cpu")) == [2000, 4000, 0]
