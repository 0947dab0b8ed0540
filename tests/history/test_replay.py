import json
from dataclasses import asdict, replace

import pytest

from benchmarks.recording import START
from berth.events import Topic, Victim, Withdrawal
from berth.history import Period
from berth.log.embedded_read_only import open_embedded_read_only as opened
from tests.history.histories import berth, decisions_in, overwrite, record_turmoil, tamper, verify


async def verdict_of(path, **period):
    async with opened(path) as log:
        return await verify(log, Period(**period))


async def first_step(path, having):
    return next((offset, step) for offset, step in (await decisions_in(path)).items() if having(step))


@pytest.mark.parametrize("seed", range(4))
async def test_any_history_replays_exactly(tmp_path, small_scale, seed):
    await record_turmoil(tmp_path / "log.db", seed, rounds=300)
    decided = (await decisions_in(tmp_path / "log.db")).values()
    verdict = await verdict_of(tmp_path / "log.db")
    assert (verdict.difference, verdict.steps, verdict.unchecked_steps) == (None, len(decided), 0)
    assert min(verdict.preemptions, verdict.rejections, verdict.withdrawals, verdict.deferrals) > 0


def changed_first(field, **changes):
    return lambda step: {field: (replace(getattr(step, field)[0], **changes), *getattr(step, field)[1:])}


def is_volume_ready(step):
    return step.placements and step.batch is None


TAMPERINGS = {
    "another node": (lambda step: step.placements, changed_first("placements", node="n9"), "placed on n9"),
    "a placement left out": (
        lambda step: step.placements,
        lambda step: {"placements": step.placements[1:]},
        "no decision",
    ),
    "another order": (
        lambda step: step.placements,
        lambda step: {"placements": step.placements[::-1]},
        "decision 1 is about",
    ),
    "no volumes": (
        lambda step: any(found.volumes for found in step.placements),
        changed_first("placements", volumes=()),
        "placed on",
    ),
    "another node once volumes are ready": (is_volume_ready, changed_first("placements", node="n9"), "n9"),
    "another victim": (
        lambda step: step.preemptions,
        changed_first("preemptions", victims=(Victim("default/x", "x"),)),
        "evicting default/x",
    ),
    "another message": (
        lambda step: step.rejections,
        changed_first("rejections", message="no"),
        "rejected: no",
    ),
    "other retry triggers": (
        lambda step: step.rejections,
        changed_first("rejections", retry_on=()),
        "retry_on=()",
    ),
    "a deferral": (lambda step: step.rejections, lambda _: {"deferred": ("default/x",)}, "deferred"),
    "a withdrawal that was not due": (
        is_volume_ready,
        lambda step: {"withdrawals": (Withdrawal(step.placements[0].pod, "bored"),), "placements": ()},
        "withdrawn: bored",
    ),
    "a checkpoint that drops a hold": (is_volume_ready, lambda _: {"checkpoint": ()}, "no hold"),
}


@pytest.mark.parametrize(("having", "change", "said"), TAMPERINGS.values(), ids=list(TAMPERINGS))
async def test_a_tampered_decision_is_caught(story, having, change, said):
    offset, step = await first_step(story, having)
    tamper(story, offset, **change(step))
    difference = (await verdict_of(story)).difference
    assert difference.offset == offset
    assert said in difference.recorded
    assert difference.recorded != difference.recomputed


async def test_a_period_holds_only_its_own_steps(story):
    whole, early, late = [
        await verdict_of(story, **each) for each in ({}, {"until": START + 600}, {"since": START + 600})
    ]
    assert (early.preemptions, late.preemptions) == (0, 1)
    assert early.steps + late.steps == whole.steps
    assert (await verdict_of(story, since=2e9)).steps == (await verdict_of(story, until=0)).steps == 0


async def test_steps_after_a_lost_record_are_unchecked_until_a_checkpoint(story):
    offset, _ = await first_step(story, lambda step: step.preemptions)
    overwrite(story, Topic.DECISIONS, offset, b"garbage")
    verdict = await verdict_of(story)
    assert verdict.difference is None
    assert verdict.unchecked_steps > 0
    after_the_gap = await verdict_of(
        story, since=max(each.time for each in (await decisions_in(story)).values())
    )
    assert (after_the_gap.steps, after_the_gap.unchecked_steps) == (0, 1)


async def test_a_checkpoint_is_checked_even_as_the_first_step(story):
    offset, step = await first_step(story, is_volume_ready)
    tamper(story, offset, checkpoint=())
    assert (await verdict_of(story, since=step.time)).difference.offset == offset


async def test_a_long_log_shared_among_processes_gives_the_same_verdict(tmp_path):
    await record_turmoil(path := tmp_path / "log.db", 0, rounds=350)
    offsets = list(await decisions_in(path))
    assert len(offsets) > 128
    for tampered in ([], offsets[-1:], offsets[:1]):
        for offset in tampered:
            tamper(path, offset, deferred=("default/x",))
        verdict = await verdict_of(path)
        assert [verdict.difference.offset] == tampered if tampered else verdict.difference is None
        assert json.loads(berth("replay", "--log", path, "-o", "json").stdout) == asdict(verdict)


async def test_the_command_reports_and_exits_by_what_it_finds_and_changes_nothing(story):
    before = story.read_bytes()
    same = berth("replay", "--log", story, "--since", "2025-06-15t17:00:00+02:00", PYTHONHASHSEED="7")
    assert (same.returncode, same.stderr) == (0, "")
    assert "1 preemption" in same.stdout
    assert same.stdout.endswith("No difference.\n")
    assert story.read_bytes() == before

    offset, step = await first_step(story, lambda step: step.placements)
    tamper(story, offset, release="0.0.1", **changed_first("placements", node="\x1b[2J")(step))
    differs = berth("replay", "--log", story)
    assert differs.returncode == 1
    assert "this log is from Berth 0.0.1" in differs.stdout
    assert differs.stdout.splitlines()[-3:] == [
        "  pod         default/web-0",
        "  recorded    placed on \\x1b[2J",
        f"  recomputed  placed on {step.placements[0].node}",
    ]
    assert json.loads(berth("replay", "--log", story, "-o", "json").stdout)["difference"]["offset"] == offset


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--since", "yesterday"], "a duration like 10m"),
        (["--since", "2025-06-15T10:00:00"], "time zone"),
        (["--since", "1m", "--until", "1h30m"], "--since is later than --until"),
        ([], "there is no log at"),
    ],
)
def test_bad_input_is_named_and_creates_nothing(tmp_path, arguments, said):
    refused = berth("replay", "--log", tmp_path / "none.db", *arguments)
    assert refused.returncode == 2
    assert said in refused.stderr
    assert not list(tmp_path.iterdir())
