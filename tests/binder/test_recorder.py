"""Events are valid, folded, bounded and out of the way."""

import asyncio

import pytest
from prometheus_client import REGISTRY

from berth import clock
from berth.events import PodRef
from berth.kube.interface import Reply, Unreachable
from berth_binder import recorder
from berth_binder.recorder import Recorder
from berth_testbed.waiting import eventually


def ref(namespace, name="a", scheduler="berth"):
    return PodRef(f"{namespace}/{name}", f"uid-{name}", "1", scheduler)


def dropped():
    return REGISTRY.get_sample_value("berth_dropped_events_total")


class Sink:
    def __init__(self, status=201):
        self.status = status
        self.names = []

    async def request(self, method, path, body):
        self.names.append(body["regarding"]["name"])
        await asyncio.sleep(0)
        return Reply(self.status, b"")


async def test_the_longest_names_and_notes_are_accepted(rig):
    for last in "xy":
        rig.recorder.failed(
            ref(rig.namespace, "a" * 235 + "-" * 17 + last, "s" * 62 + ".s" * 90), "a" + "é" * 900
        )
    assert [event["note"] for event in await rig.events()] == ["a" + "é" * 509 + " ..."] * 2


async def test_repeats_join_one_series_before_and_after_it_is_sent(rig):
    for expected in (2, 4):
        for _ in range(2):
            rig.recorder.failed(ref(rig.namespace), "no room")
        assert [event["series"]["count"] for event in await rig.events()] == [expected]
    rig.recorder.failed(ref(rig.namespace), "still no room")
    assert [event["note"] for event in await rig.events()] == ["no room", "still no room"]


@pytest.mark.parametrize("applied", [False, True])
async def test_an_unanswered_event_is_stored_once(rig, applied):
    async def no_answer(send):
        if applied:
            await send()
        raise Unreachable

    before = dropped()
    rig.wire.faults = [no_answer]
    rig.recorder.scheduled(ref(rig.namespace), "n1")
    assert (await rig.reasons(), dropped()) == (["Scheduled"], before)


async def test_a_full_queue_drops_the_oldest(monkeypatch):
    monkeypatch.setattr(recorder, "MAX_QUEUED", 2)
    sink, before = Sink(), dropped()
    events = Recorder(sink)
    for name in "abc":
        events.scheduled(ref("default", name), "n1")
    await events.drain(30)
    assert (sink.names, dropped()) == (["b", "c"], before + 1)


@pytest.mark.parametrize("status", [403, 503], ids=["refused", "out of time"])
async def test_what_cannot_be_sent_is_counted(status):
    events, before = Recorder(Sink(status)), dropped()
    events.scheduled(ref("default"), "n1")
    await events.drain(0.1)
    assert dropped() == before + 1


async def test_events_trickle_during_a_burst_and_flow_after_it(monkeypatch):
    now, sink = 1000.0, Sink()
    monkeypatch.setattr(clock, "now", lambda: now)
    events = Recorder(sink)
    events.pace.give_way(now, crowded=True)
    for name in range(100):
        events.scheduled(ref("default", name), "n1")
    async with asyncio.TaskGroup() as tasks:
        running = tasks.create_task(events.run())
        await asyncio.sleep(0.1)
        assert sink.names == []
        now += 0.3
        await eventually(lambda: len(sink.names) == 1)
        now += 0.3
        await eventually(lambda: len(sink.names) == 100)
        running.cancel()
