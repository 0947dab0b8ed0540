from contextlib import aclosing

import pytest

from benchmarks.recording import node, pods, recording
from berth.events import Decisions, OpenHold, Placement, PodRef, Topic
from berth.history import (
    PastRetention,
    Period,
    entries,
    ledger_before,
    ledger_now,
    mentions,
    offset_at,
    steps,
    steps_in,
)
from berth.log.embedded_read_only import open_embedded_read_only as opened
from berth_cli.replay.recompute import recompute
from berth_cli.replay.recompute import recorded as effects_of
from berth_cli.replay.report import verdict_lines
from tests.history.histories import decisions_in, overwrite, record_turmoil, recorded, trim, verify


@pytest.mark.parametrize("seed", range(2))
async def test_the_ledger_rebuilt_for_any_step_is_the_one_the_assigner_had(tmp_path, small_scale, seed):
    holds_before = await record_turmoil(tmp_path / "log.db", seed)
    async with (
        opened(tmp_path / "log.db") as log,
        aclosing(steps(log, await log.span(Topic.DECISIONS))) as walk,
    ):
        async for step in walk:
            ledger = await ledger_before(log, step.offset)
            assert ledger.holds == holds_before.get(step.offset, step.ledger.holds) == step.ledger.holds
            assert (ledger.world.pods, ledger.world.nodes) == (
                step.ledger.world.pods,
                step.ledger.world.nodes,
            )
            assert recompute(step._replace(ledger=ledger)) == effects_of(step.decisions)
    assert sum(map(bool, holds_before.values())) > 20


async def test_a_replaced_assigner_that_writes_on_is_ignored_by_every_reader(tmp_path):
    async with recording(tmp_path / "log.db") as made:
        log = made.log
        made.put("nodes", [node("n0")])
        made.put("pods", pods("web", 1) + pods("huge", 1, cpu=64))
        await made.run(*made.stages)
        zombie, read_to = made.outlets["replica-assigner"], (await log.span(Topic.DECISIONS)).stop
        world = made.assigner.ledger.world
        await made.fail_over()
        wrong = Placement(PodRef.of(world.pods["default/huge-0"]), "n0")
        late = Decisions(
            epoch=world.epoch.id,
            cluster_offset=world.offset,
            time=made.now,
            valid_until=world.valid_until,
            placements=(wrong,),
            checkpoint=(OpenHold(wrong, made.now),),
        )
        await zombie.publish([late], read_to)
        fenced = read_to + 1

        assert list((await ledger_now(log)).holds) == ["default/web-0"]
        await made.settle()
        assert [each.standing async for each in entries(log, Topic.DECISIONS, fenced, fenced + 2)] == [
            "fenced",
            "counts",
        ]
        found = [offset async for offset, _ in mentions(log, Topic.DECISIONS, "default/huge-0")]
        assert found
        assert fenced not in found
        verdict = await verify(log, Period())
        assert (verdict.placements, verdict.difference) == (1, None)


async def test_mentions_are_of_the_whole_key_and_latest_first(story):
    async with opened(story) as log:
        found = [
            pod async for _, each in mentions(log, Topic.CLUSTER, "default/late-1") for pod in each.event.pods
        ]
        assert [bool(pod.node) for pod in found if pod.name == "late-1"] == [True, False]
        assert [offset async for offset, _ in mentions(log, Topic.CLUSTER, "default/late")] == []


async def test_bisection_finds_each_moment_past_unreadable_records(story):
    for offset in (3, 4, 7):
        overwrite(story, Topic.CLUSTER, offset, b"garbage")
    times = {offset: envelope.time for offset, envelope in (await recorded(story, Topic.CLUSTER)).items()}
    async with opened(story) as log:
        for moment in [0, *times.values(), 2e9]:
            start = await offset_at(log, Topic.CLUSTER, moment)
            assert [offset for offset in times if offset >= start] == [o for o in times if times[o] >= moment]


async def test_a_rebuild_reads_no_more_of_a_long_history_than_of_a_short_one(tmp_path, small_scale):
    await record_turmoil(tmp_path / "log.db", 0, rounds=400)
    offsets = list(await decisions_in(tmp_path / "log.db"))
    async with opened(tmp_path / "log.db") as log:
        follow, starts = log.follow, []
        log.follow = lambda wanted: starts.append(dict(wanted)) or follow(wanted)
        world = (await ledger_before(log, middle := offsets[len(offsets) // 2])).world
    assert world.offset > 100
    assert min(each[Topic.CLUSTER] for each in starts if Topic.CLUSTER in each) > world.offset - 20
    assert min(each[Topic.DECISIONS] for each in starts if Topic.DECISIONS in each) > middle - 20


@pytest.mark.parametrize("topic", [Topic.CLUSTER, Topic.DECISIONS, Topic.CANDIDATES])
async def test_a_trimmed_log_answers_for_what_it_still_holds(tmp_path, small_scale, topic):
    path = tmp_path / "log.db"
    await record_turmoil(path, 1)
    decided = await decisions_in(path)
    trim(path, topic, len(await recorded(path, topic)) // 2)
    async with opened(path) as log:
        verdict = await verify(log, Period())
        assert verdict.difference is None
        assert len(decided) / 4 < verdict.steps < len(decided)
        if topic is Topic.CANDIDATES:
            assert verdict.steps + verdict.unchecked_steps == len(decided)
            last_line = verdict_lines(verdict)[-1]
            assert last_line.startswith(f"Incomplete: {verdict.unchecked_steps} of {len(decided)} steps")
            return
        with pytest.raises(PastRetention, match="past the log's retention"):
            await ledger_before(log, min(decided))
        with pytest.raises(PastRetention):
            await steps_in(log, Period(until=decided[min(decided)].time + 0.5))
