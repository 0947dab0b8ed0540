"""The runner at work, with the real stages on the simulator."""

import pytest

from berth.events import DeadLetter, Topic
from berth_cli.live.stack import STAGES
from tests.runner.records import GARBAGE
from tests.simulation.faults import caught_in_flight, is_bind
from tests.simulation.objects import node
from tests.simulation.scripting import add_pod, deploy, events, node_of, remove_pod, scripted

ASSIGNER = "replica-assigner"
OFTEN = {
    "berth_watcher.stage.SNAPSHOT_AFTER_RECORDS": 20,
    "berth_replica_assigner.stage._CHECKPOINT_EVERY_RECORDS": 10,
}


async def schedules(sim, name="probe", within=10):
    add_pod(sim, name)
    return await sim.until(lambda: node_of(sim, name), within)


@scripted(settings=OFTEN)
async def test_start_up_does_not_read_more_as_history_grows(sim):
    await deploy(sim, node("n1"))

    async def records_to_start_after(pods):
        for _ in range(pods):
            assert await schedules(sim)
            remove_pod(sim, "probe")
        for host in list(sim.hosts):
            await sim.stop(host)
        before = sim.broker.records_served
        await deploy(sim)
        return sim.broker.records_served - before

    young, old = await records_to_start_after(60), await records_to_start_after(400)
    assert old < 1.5 * young


@scripted(settings=OFTEN)
async def test_all_that_start_up_needs_is_kept_from_trimming(sim):
    await deploy(sim, node("n1"))
    for _ in range(40):
        assert await schedules(sim)
        remove_pod(sim, "probe")
    for host in list(sim.hosts):
        await sim.stop(host)
    for topic in (Topic.CLUSTER, Topic.SNAPSHOTS, Topic.DECISIONS):
        assert sim.broker.topics[topic].needed_from > 0
        sim.broker.trim(topic, sim.broker.topics[topic].needed_from)
    add_pod(sim, "late")
    await deploy(sim)
    assert node_of(sim, "late") == "n1"
    assert sum(bool(getattr(event, "epoch", None)) for event in events(sim, Topic.CLUSTER)) == 1
    assert not any(getattr(event, "withdrawals", ()) for event in events(sim, Topic.DECISIONS))


@pytest.mark.parametrize("topic", [Topic.CLUSTER, Topic.BATCHES, Topic.CANDIDATES, Topic.DECISIONS])
@scripted
async def test_garbage_becomes_a_dead_letter_and_stops_nothing(sim, topic):
    await deploy(sim, node("n1"))
    [offset] = sim.broker.store(topic, [GARBAGE])
    assert await schedules(sim, within=1)
    await sim.wait(2)
    letter = DeadLetter(topic=topic, offset=offset, problem="the record: json_invalid")
    assert set(events(sim, Topic.DEAD_LETTERS)) == {letter}
    assert not any("rebuilding" in line for line in sim.story)


@scripted
async def test_a_flood_of_garbage_does_not_become_a_flood_of_dead_letters(sim):
    await deploy(sim, node("n1"))
    sim.broker.store(Topic.CANDIDATES, [GARBAGE] * 2000)
    assert await schedules(sim)
    await sim.wait(2)
    assert 0 < len(events(sim, Topic.DEAD_LETTERS)) <= 200


@pytest.mark.parametrize("topic", [Topic.CLUSTER, Topic.BATCHES, Topic.DECISIONS])
@scripted
async def test_a_writer_notices_that_its_own_record_was_damaged(sim, topic):
    await deploy(sim, node("n1"))
    damaged = []

    def damage_one(call):
        if (call.verb, call.target) == ("append", topic) and not damaged:
            damaged.append(call)
            call.body = [GARBAGE]

    with sim.network.meddling(damage_one):
        assert await schedules(sim)
    assert any("is not what this copy wrote" in line for line in sim.story)


@pytest.mark.parametrize("topic", [Topic.CLUSTER, Topic.BATCHES, Topic.DECISIONS])
@scripted
async def test_a_writer_notices_that_a_repeat_of_its_opening_has_fenced_it(sim, topic):
    await deploy(sim, node("n1"))
    sim.broker.store(topic, [sim.broker.topics[topic].records[0].value])
    assert await schedules(sim)


@pytest.mark.parametrize("stage", STAGES)
@scripted
async def test_a_clean_stop_hands_over_without_waiting_for_a_session_to_expire(sim, stage):
    hosts = await deploy(sim, node("n1"))
    sim.start(stage)
    await sim.wait(2)
    await sim.stop(hosts[stage])
    await sim.wait(1)
    assert await schedules(sim, within=1)


@scripted
async def test_a_binder_saves_its_progress_on_a_clean_stop(sim):
    hosts = await deploy(sim, node("n1"))
    binds = []
    with sim.network.meddling(lambda call: is_bind(call) and binds.append(call.target.split("/")[-2])):
        add_pod(sim, "done")
        assert await sim.until(lambda: node_of(sim, "done"), every=0.01)
        add_pod(sim, "unfinished")
        assert await caught_in_flight(sim, is_bind, 30)
        await sim.stop(hosts["binder"])
        sim.start("binder")
        assert await sim.until(lambda: node_of(sim, "unfinished"), 3)
    assert binds == ["done", "unfinished", "unfinished"]


@scripted(settings={"berth.runner.intake._MAX_RESUME_POINTS": 2})
async def test_a_binder_with_more_records_than_it_can_track_still_skips_nothing(sim):
    hosts = await deploy(sim, node("n1", cpu=10))
    for name, seconds in (("slow", 5), ("quick", 0), ("brief", 0), ("unfinished", 30)):
        add_pod(sim, name)
        assert await caught_in_flight(sim, is_bind, seconds)
    await sim.wait(7)
    await sim.stop(hosts["binder"])
    sim.start("binder")
    assert await sim.until(lambda: node_of(sim, "unfinished"), 3)


@scripted
async def test_the_assigner_waits_and_says_so_while_the_watcher_is_silent(sim):
    hosts = await deploy(sim, node("n1"))
    hosts["filter-scorer"].freeze()
    add_pod(sim, "web")
    await sim.wait(1)
    hosts["watcher"].stall()
    await sim.wait(12)
    hosts["filter-scorer"].thaw()
    await sim.wait(6)
    assert (
        str(hosts[ASSIGNER].health(ASSIGNER)) == f"{ASSIGNER}: waiting: the watcher is silent or far behind"
    )
    reports = [report for report in events(sim, Topic.STATUS) if report.stage == ASSIGNER]
    assert reports[-1].waiting_for == "the watcher is silent or far behind"
    assert node_of(sim, "web") is None
    hosts["watcher"].resume()
    assert await sim.until(lambda: node_of(sim, "web"), 10)


@scripted
async def test_health_follows_a_copy_from_start_to_takeover(sim):
    hosts = await deploy(sim, node("n1"))
    health = sim.start(ASSIGNER).health(ASSIGNER)
    assert (str(health), health.ready) == (f"{ASSIGNER}: starting", False)
    await sim.wait(70)
    assert (str(health), health.ready, health.alive) == (f"{ASSIGNER}: standing by", True, True)
    await sim.stop(hosts[ASSIGNER])
    await sim.wait(2)
    assert str(health) == f"{ASSIGNER}: active"


@scripted
async def test_a_copy_that_cannot_reach_the_log_is_unready_then_unhealthy_then_recovers(sim):
    health = (await deploy(sim, node("n1")))[ASSIGNER].health(ASSIGNER)

    def cut_off(call):
        call.dropped = call.verb in ("read", "append")

    with sim.network.meddling(cut_off):
        await sim.wait(10)
        assert (health.ready, health.alive) == (False, True)
        assert "no answer" in str(health)
        await sim.wait(60)
        assert "no progress" in str(health)
    assert await schedules(sim)
    assert health.ready
    assert health.alive


@scripted
async def test_a_copy_whose_reads_have_silently_stopped_rebuilds(sim):
    host = (await deploy(sim, node("n1")))[ASSIGNER]
    sim.broker.held_back[host, Topic.CLUSTER] = sim.time + 60
    assert await sim.until(lambda: any("none is arriving" in line for line in sim.story), 45)
