"""An inline stage's vetoes and scores show under its own name, from the log alone."""

from berth.config.model import DEFAULT_WEIGHTS, Config, Profile
from berth.events import Topic
from berth.extend import InlineStage, Verdict
from berth.extend.judging import Judging
from berth_testbed.objects import node, pod
from tests.explain.recording import Recording

PROFILE = Profile(weights=DEFAULT_WEIGHTS | {"cost": 2}, inline_stages=("cost",))
CONFIG = Config({"default-scheduler": PROFILE})
NODES = [node("cheap", cpu=2), node("dear", cpu=64), node("fair", cpu=4)]


class Cost(InlineStage):
    name = "cost"

    def judge(self, pod, nodes):
        return Verdict(vetoes={"node(s) cost too much": [False, True, False]}, scores=[90, 0, 40])


def judged(tmp_path, waiting):
    return Recording(tmp_path, *NODES, waiting, config=CONFIG, inline=[Judging(Cost())]).run()


async def test_its_scores_explain_the_winner(tmp_path):
    recording = judged(tmp_path, pod("p", cpu=1))
    found = (await recording.why("p")).assessment
    assert [(each.node, each.scores["cost"]) for each in found.ranking.contenders] == [
        ("cheap", 180),
        ("fair", 80),
    ]
    assert found.ranking.verdict.endswith("gaining most on cost.")
    assert [(refused.rule, refused.nodes) for refused in found.refused] == [("cost", ("dear",))]

    trimmed = await recording.why("p", {Topic.OPINIONS: len(recording.records[Topic.OPINIONS])})
    assert trimmed.assessment is None
    assert "past the log's retention" in trimmed.notes[0]


async def test_its_veto_explains_a_pending_pod_and_binds_the_remedies(tmp_path):
    found = (await judged(tmp_path, pod("p", cpu=5)).why("p")).assessment
    assert ("dear", ("is refused by cost: cost too much",)) in [
        (miss.node, miss.obstacles) for miss in found.near_misses
    ]
    assert {remedy.nodes for remedy in found.remedies} == {("fair",)}


async def test_a_pod_says_which_stage_it_waits_for(tmp_path):
    told = await Recording(tmp_path, *NODES, pod("p"), config=CONFIG).run().run().why("p")
    assert told.summary == "default/p is waiting for the inline stage cost, which is not answering."
