"""Why a node won, as the cluster was at that moment, and what became of the pod."""

import random

import pytest

from berth.events import Topic
from berth.explain import Question, explain
from berth.log.kafka import open_kafka
from berth.log.kafka.read_only import open_kafka_read_only
from berth.log.settings import KafkaSettings
from berth.placement.attempt import Attempt
from berth_testbed.objects import anti_affinity, node, pod, spread, taint
from tests.explain.recording import Recording
from tests.plan.builders import claim, mounting, storage_class


def said(told):
    return [(entry.stage, entry.what) for entry in told.timeline]


async def test_the_winner_is_explained_as_the_cluster_was(tmp_path):
    nodes = [node("big", cpu=8), node("small", cpu=2), node("tainted", taints=[taint("x")])]
    recording = Recording(tmp_path, *nodes, pod("p", cpu=1)).run()
    then = await recording.why("p")
    assert (then.state, then.node, then.assessment.ranking.won_by) == ("bound", "big", "score")
    assert [found.node for found in then.assessment.ranking.contenders] == ["big", "small"]
    assert said(then) == [
        ("watcher", "saw it pending"),
        ("queue-sorter", "sent it in a batch"),
        ("filter-scorer", "screened the nodes"),
        ("replica-assigner", "placed it on big"),
        ("binder", "bound"),
        ("watcher", "saw it bound to big"),
    ]
    recording.create(node("bigger", cpu=64), pod("q", cpu=7, nodeName="big")).delete("default/p").run()
    recording.snapshot()
    later = await recording.why("p")
    assert (later.state, later.assessment) == ("deleted", then.assessment)


@pytest.mark.parametrize("seed", range(3))
async def test_every_pod_of_a_mixed_step_shows_the_scores_that_the_assigner_had(tmp_path, monkeypatch, seed):
    dice, had = random.Random(seed), []
    nodes = [node(f"n{i}", cpu=dice.choice([4, 5, 6]), zone="abc"[i % 3]) for i in range(7)]
    old = [pod(f"old-{i}", cpu=3, priority=-1, nodeName=f"n{i}") for i in range(7)]
    recording = Recording(tmp_path, *nodes, *old).run()
    kinds = {
        "web": {"topologySpreadConstraints": [spread({"app": "web"}, hard=False)], "cpu": "200m"},
        "db": {"affinity": anti_affinity({"app": "db"}), "cpu": "300m"},
    }
    recording.create(*(pod(f"first-{i}", cpu=1, priority=9) for i in range(2)))
    recording.create(*(pod(f"huge-{i}", cpu=4, priority=5) for i in range(2)))
    recording.create(
        *(pod(f"{app}-{i}", labels={"app": app}, **kinds[app]) for i in range(4) for app in kinds)
    )
    best = Attempt.best

    def noting_best(attempt):
        if (slot := best(attempt)) is not None:
            at = attempt.feasible().searchsorted(slot)
            had.append(
                (len(attempt.feasible()), {rule: found[at] for rule, found in attempt.scores().items()})
            )
        return slot

    with monkeypatch.context() as patch:
        patch.setattr(Attempt, "best", noting_best)
        step = next(step for step in recording.run().steps if step.placements)
    assert (len(step.placements), len(step.preemptions)) == (10, 2)
    for placement, expected in zip(step.placements, had, strict=False):
        found = (await recording.why(placement.pod.key)).assessment
        assert (found.feasible, found.ranking.contenders[0].scores) == expected
        assert found.ranking.won_by != "unexplained"


async def test_a_tie_and_an_only_choice_are_said_as_such(tmp_path):
    recording = Recording(tmp_path, node("n1"), node("n2"), pod("p", cpu=3), pod("q", cpu=3)).run()
    assert (await recording.why("p")).assessment.ranking.won_by == "tie-break"
    assert (await recording.why("q")).assessment.ranking.won_by == "only-fit"


async def test_a_decision_that_the_rules_do_not_repeat_is_not_explained_away(tmp_path):
    recording = Recording(tmp_path, node("big", cpu=8), node("small", cpu=2), pod("p", cpu=1)).run(
        carry_out=False
    )
    steps = recording.records[Topic.DECISIONS]
    steps[:] = [record.replace(b'"node":"big"', b'"node":"small"') for record in steps]
    told = await recording.why("p")
    assert (told.state, told.node, told.assessment.ranking.won_by) == ("placed", "small", "unexplained")


async def test_a_preemption_from_both_sides_and_a_victim_created_again(tmp_path):
    recording = Recording(tmp_path, node("n1"), pod("low", cpu=3)).run()
    recording.create(pod("high", cpu=3, priority=9)).run()
    assert "nominated for n1, and waits for default/low to leave" in (await recording.why("high")).summary
    assert "being evicted for default/high" in (await recording.why("low")).summary

    recording.delete("default/low").run()
    high, low = await recording.why("high"), await recording.why("low")
    assert high.assessment.ranking.won_by == "nomination"
    assert [(found.preemptor, found.victims) for found in high.evictions] == [
        ("default/high", ("default/low",))
    ]
    assert (low.state, low.evictions) == ("deleted", high.evictions)
    assert "was on n1, and was evicted for default/high" in low.summary

    again = await recording.create(pod("low", cpu=3)).run().why("low")
    assert (again.state, again.evictions) == ("pending", ())
    assert f"(uid {low.uid}) was on n1, and was evicted for default/high" in again.notes[-1]
    assert not any("n1" in what for _, what in said(again))


async def test_a_pod_replaced_within_one_record_is_told_apart(tmp_path):
    recording = Recording(tmp_path, node("n1"), pod("p")).run().create(pod("p", cpu=9)).run()
    told = await recording.why("p")
    assert (told.state, told.assessment.ranking) == ("pending", None)
    assert "An earlier pod" in told.notes[-1]


async def test_a_pod_deleted_while_pending_keeps_its_reason(tmp_path):
    told = await Recording(tmp_path, node("n1"), pod("p", cpu=9)).run().delete("default/p").run().why("p")
    assert "was never bound, and was deleted" in told.summary
    assert told.rejection.startswith("0/1 nodes are available: 1 Insufficient cpu.")


async def test_room_held_for_volumes(tmp_path):
    data = claim("data", storageClassName="fast")
    data["metadata"]["namespace"] = "default"
    objects = [node("n1"), storage_class("fast"), data, pod("data", volumes=mounting("data"))]
    told = await Recording(tmp_path, *objects).run().why("data")
    assert (told.state, told.assessment.ranking.won_by) == ("awaiting-volumes", "only-fit")
    assert "held on n1, and waits for a volume for default/data" in told.summary


async def test_pods_that_berth_did_not_place(tmp_path):
    theirs = pod("theirs", nodeName="n1", schedulerName="volcano")
    recording = Recording(tmp_path, node("n1"), pod("static", nodeName="n1"), theirs).run()
    assert "no decision" in (await recording.why("static")).notes[0]
    assert "volcano" in (await recording.why("theirs")).notes[0]


async def test_a_pod_that_a_new_epoch_leaves_out_is_gone(tmp_path):
    recording = Recording(tmp_path, node("n1"), pod("p")).run()
    recording.begin_epoch()
    told = await recording.create(node("n1")).run().why("p")
    assert (told.state, told.assessment.ranking.won_by) == ("deleted", "only-fit")


async def test_past_retention(tmp_path):
    recording = Recording(tmp_path, node("n1"), pod("p"), pod("gone"), pod("going")).run()
    recording.delete("default/gone").run().snapshot()
    starts = {Topic.CLUSTER: len(recording.records[Topic.CLUSTER]) - 1}
    recording.delete("default/going").run()
    for name, state in {"p": "bound", "gone": "unknown", "going": "deleted"}.items():
        told = await recording.why(name, starts)
        assert (told.state, told.assessment) == (state, None)
        assert "past the log's retention" in told.notes[0]


async def test_kafka_gives_the_same_answers_as_an_export(tmp_path, kafka):
    recording = Recording(tmp_path, node("n1"), node("n2"), pod("p"), pod("huge", cpu=9)).run()
    settings = KafkaSettings(servers=kafka.address, stack="why")
    async with open_kafka(settings) as log:
        for topic, records in recording.records.items():
            if records:
                await log.append(topic, records)
    async with open_kafka_read_only(settings) as log:
        for name in ("p", "huge"):
            told = await explain(log, Question.parse(name))
            assert told.assessment
            assert told == await recording.why(name)
