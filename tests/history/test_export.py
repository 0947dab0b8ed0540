import random
import stat

import pytest

from berth.events import Topic
from berth.history import Period, ledger_before, ledger_now
from berth.log.embedded import open_embedded
from berth.log.embedded_read_only import open_embedded_read_only as opened
from berth.log.export import write_export
from berth.log.interface import LogError, Record
from berth_cli.export import save
from tests.history.histories import berth, decisions_in, record_turmoil, trim, verify


@pytest.mark.parametrize("seed", range(3))
async def test_any_period_replays_from_its_export_as_from_the_log(tmp_path, small_scale, seed):
    await record_turmoil(tmp_path / "log.db", seed)
    decided, chance = await decisions_in(tmp_path / "log.db"), random.Random(seed)
    async with opened(tmp_path / "log.db") as log:
        for number in range(8):
            first, last = sorted(chance.sample(list(decided), 2))
            period = Period(decided[first].time - chance.choice([0, 0.07]), decided[last].time + 0.01)
            await save(log, tmp_path / f"{number}.db", period)
            async with opened(tmp_path / f"{number}.db") as saved:
                assert await verify(saved, period) == await verify(log, period)
                whole = await verify(saved, Period())
                assert (whole.difference, whole.unchecked_steps) == (None, 0)
                assert (await ledger_before(saved, first)).holds == (await ledger_before(log, first)).holds
                assert first - 20 < (await saved.span(Topic.DECISIONS)).start <= first
                assert (await saved.span(Topic.CLUSTER)).start > decided[first].cluster_offset - 40


@pytest.mark.parametrize("period", [Period(), Period(since=2e9)], ids=["everything", "a quiet period"])
async def test_an_export_of_a_trimmed_log_knows_the_present(tmp_path, small_scale, period):
    await record_turmoil(tmp_path / "log.db", 1)
    for topic in (Topic.CLUSTER, Topic.DECISIONS):
        trim(tmp_path / "log.db", topic, 40)
    async with opened(tmp_path / "log.db") as log:
        await save(log, tmp_path / "saved.db", period)
        async with opened(tmp_path / "saved.db") as saved:
            here, there = await ledger_now(log), await ledger_now(saved)
            assert here.world.pods
            assert (there.world.pods, there.holds) == (here.world.pods, here.holds)
            assert (await verify(saved, Period())).difference is None


async def test_an_empty_log_can_be_exported_and_replayed(tmp_path):
    async with open_embedded(tmp_path / "log.db") as log:
        assert await save(log, tmp_path / "saved.db", Period()) == 0
    async with opened(tmp_path / "saved.db") as saved:
        assert (await verify(saved, Period())).steps == 0


def test_the_file_is_private_stands_alone_and_replaces_nothing(story, tmp_path):
    (folder := tmp_path / "out").mkdir()
    saved = folder / "a b?#.db"
    assert berth("export", saved, "--log", story).returncode == 0
    assert stat.S_IMODE(saved.stat().st_mode) == 0o600
    content = saved.read_bytes()

    again = berth("export", saved, "--log", story)
    assert again.returncode == 2
    assert "exists already" in again.stderr
    assert berth("replay", "--log", saved).stdout == berth("replay", "--log", story).stdout
    assert (list(folder.iterdir()), saved.read_bytes()) == ([saved], content)


async def test_no_stage_can_run_on_an_export(story, tmp_path):
    async with opened(story) as log:
        await save(log, saved := tmp_path / "saved.db", Period())
    content = saved.read_bytes()
    refused = berth("serve", "queue-sorter", "--log", saved)
    assert refused.returncode != 0
    assert "it is an export" in refused.stderr
    assert saved.read_bytes() == content


async def test_a_failure_leaves_nothing_and_a_file_that_appears_meanwhile_is_kept(tmp_path):
    path, spans = tmp_path / "saved.db", {Topic.STATUS: range(1)}

    async def records(meanwhile):
        yield Record(Topic.STATUS, 0, b"{}")
        meanwhile()

    def fail():
        raise LogError("the broker went away")

    with pytest.raises(LogError, match="went away"):
        await write_export(path, spans, records(fail))
    assert not list(tmp_path.iterdir())
    with pytest.raises(LogError, match="File exists"):
        await write_export(path, spans, records(lambda: path.write_text("mine")))
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]
