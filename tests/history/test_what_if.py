import json

import pytest

from benchmarks.recording import DEFAULT_CONFIG, START, node, pods, recording
from benchmarks.workloads import ZONES
from berth.config.model import Config, Profile
from berth.history import Period
from berth.log.embedded_read_only import open_embedded_read_only as opened
from berth_cli.flags import BadInput
from berth_cli.replay.what_if import compare
from tests.history.histories import PACKING, PACKING_FILE, berth, record_turmoil


async def compared(path, profile, **period):
    async with opened(path) as log:
        return await compare(log, Period(**period), Config({"any-name": profile}))


@pytest.fixture
async def spread_out(tmp_path):
    """Twelve pods over six nodes, of which three have left by the end, and a new epoch on the way."""
    async with recording(tmp_path / "log.db") as made:
        made.put("nodes", [node(f"n{index}", 4, ZONES[index % 3]) for index in range(6)])
        made.put("pods", pods("web", 12, cpu=1, memory="4Gi"))
        await made.settle()
        made.now += 600
        made.cluster.remove("pods", "default/web-0")
        made.begin_epoch()
        await made.settle()
        made.cluster.remove("pods", "default/web-1")
        made.cluster.remove("pods", "default/web-2")
        await made.settle()
    return tmp_path / "log.db"


async def test_the_recorded_configuration_gives_the_recorded_result(story):
    found = await compared(story, Profile())
    assert found.rerun == found.recorded
    assert (found.recorded.pods_pending, found.recorded.evictions) == (1, 1)
    assert (found.pods_on_another_node, found.newly_pending) == (0, {})


async def test_without_preemption_the_victim_stays_and_the_urgent_pod_waits(story):
    found = await compared(story, Profile(preemption=False))
    assert (found.recorded.evictions, found.rerun.evictions) == (1, 0)
    assert list(found.newly_pending) == ["default/urgent-0"]
    assert "Insufficient cpu" in found.newly_pending["default/urgent-0"]
    assert found.rerun.pods_running == found.recorded.pods_running


async def test_packing_uses_fewer_nodes_and_spreads_less(spread_out, tmp_path):
    (tmp_path / "packing.yaml").write_text(PACKING_FILE)
    arguments = ["replay", "--log", spread_out, "--config", tmp_path / "packing.yaml"]
    found = json.loads(berth(*arguments, "-o", "json").stdout)
    recorded, rerun = found["recorded"], found["rerun"]
    assert (recorded["pods_running"], rerun["pods_running"]) == (9, 9)
    assert (recorded["nodes_used"], rerun["nodes_used"]) == (6, 3)
    assert (recorded["replicas_sharing_a_node"], rerun["replicas_sharing_a_node"]) == (3, 6)
    assert ["Nodes", "used", "6", "3", "-3"] in [
        line.split() for line in berth(*arguments).stdout.splitlines()
    ]


async def test_pods_placed_before_the_period_stay_where_they_were(spread_out):
    found = await compared(spread_out, PACKING, since=START + 300)
    assert (found.rerun, found.pods_on_another_node) == (found.recorded, 0)
    assert (await compared(spread_out, PACKING, until=START + 300)).rerun.pods_running == 12


@pytest.mark.parametrize("seed", range(3))
async def test_no_pod_is_lost_or_made_up_in_any_history(tmp_path, small_scale, seed):
    await record_turmoil(tmp_path / "log.db", seed)
    found = await compared(tmp_path / "log.db", Profile(preemption=False))
    recorded, rerun = found.recorded, found.rerun
    spared = rerun.pods_running + rerun.pods_pending - recorded.pods_running - recorded.pods_pending
    assert rerun.pods_running > 0
    assert 0 <= spared <= recorded.evictions


async def test_profiles_that_match_nothing_recorded_are_refused(story):
    async with opened(story) as log:
        with pytest.raises(BadInput, match=next(iter(DEFAULT_CONFIG.profiles))):
            await compare(log, Period(), Config({"a": Profile(), "b": Profile()}))
