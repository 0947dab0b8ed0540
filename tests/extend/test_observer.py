"""Observers under the real runner, on the embedded log."""

import asyncio
from contextlib import asynccontextmanager, nullcontext, suppress

import pytest

from berth import clock
from berth.events import Decisions, Gap, Outcomes, Topic
from berth.extend import Observer
from berth.extend.service import service_for
from berth.log.embedded import open_embedded, set_history_size
from berth.runner.outlet import Outlet
from berth_testbed import eventually


class Notes(Observer):
    name = "notes"
    topics = [Topic.DECISIONS, Topic.OUTCOMES]

    def __init__(self, fail_once_at=None):
        self.seen, self._fail_at = [], fail_once_at

    async def observe(self, seen):
        self.seen.append(seen)
        if seen.offset == self._fail_at:
            self._fail_at = None
            raise OSError("the disk is full")

    def offsets(self, topic=Topic.DECISIONS):
        return [each.offset for each in self.seen if each.topic is topic]


@pytest.fixture
async def log(tmp_path):
    async with open_embedded(tmp_path / "log.db") as log:
        yield log


@asynccontextmanager
async def running(observer, log):
    service = service_for(observer)
    task = asyncio.create_task(service.run(lambda: nullcontext(log)))
    try:
        yield service
    finally:
        task.cancel()
        with suppress(asyncio.CancelledError):
            await task


async def assigner(log):
    outlet = Outlet(log, "replica-assigner", Topic.DECISIONS)
    await outlet.open_term()
    return outlet


async def decide(outlet, count=1):
    for _ in range(count):
        event = Decisions(epoch="e", cluster_offset=0, time=0, valid_until=0)
        await outlet.publish([event], outlet.latest.offset)


async def report(log):
    await Outlet(log, "binder", Topic.OUTCOMES).publish([Outcomes(outcomes=())], 0)


async def test_only_fenced_valid_events_arrive_with_the_time_they_were_written(log):
    before, old = clock.now(), await assigner(log)
    await decide(old)
    new = await assigner(log)
    await decide(old)
    await log.append(Topic.DECISIONS, [b"garbage"])
    await decide(new)
    written, notes = clock.now(), Notes()
    spans = [await log.span(topic) for topic in Topic]
    async with running(notes, log):
        await eventually(lambda: 5 in notes.offsets())
    assert notes.offsets() == [1, 5]
    assert all(before <= each.time <= written for each in notes.seen)
    assert [await log.span(topic) for topic in Topic] == spans


async def test_a_standby_goes_on_in_every_topic_where_the_last_copy_finished(log):
    outlet, first, second = await assigner(log), Notes(), Notes()
    await decide(outlet, 2)
    await report(log)
    stop_first = asyncio.Event()

    async def run_first():
        async with running(first, log):
            await stop_first.wait()

    task = asyncio.create_task(run_first())
    await eventually(lambda: len(first.seen) == 3)
    async with running(second, log) as standby:
        await eventually(lambda: standby.health.ready)
        assert not standby.health.active
        stop_first.set()
        await task
        await decide(outlet)
        await report(log)
        await eventually(lambda: len(second.seen) >= 2)
    assert (second.offsets(), second.offsets(Topic.OUTCOMES)) == ([3], [1])


async def test_an_event_whose_call_raised_comes_again(log):
    await decide(await assigner(log), 3)
    notes = Notes(fail_once_at=2)
    async with running(notes, log):
        await eventually(lambda: 3 in notes.offsets())
    assert notes.offsets() == [1, 2, 2, 3]


async def test_records_trimmed_during_an_absence_show_as_a_gap(log, tmp_path):
    outlet, before, after = await assigner(log), Notes(), Notes()
    await decide(outlet)
    async with running(before, log):
        await eventually(lambda: before.seen)
    await set_history_size(tmp_path / "log.db", 2000 * len(Topic))
    await decide(outlet, 50)
    held = await log.span(Topic.DECISIONS)
    async with running(after, log):
        await eventually(lambda: held[-1] in after.offsets())
    assert after.seen[0].event == Gap(topic=Topic.DECISIONS)
    assert after.offsets()[1:] == list(held)


async def test_a_call_that_hangs_fails_the_liveness_probe(log, monkeypatch):
    class Stuck(Notes):
        async def observe(self, seen):
            self.seen.append(seen)
            await asyncio.Event().wait()

    await report(log)
    stuck = Stuck()
    async with running(stuck, log) as service:
        await eventually(lambda: stuck.seen)
        assert service.health.alive
        later, service.health.progress_at = clock.now() + 100, 0
        monkeypatch.setattr(clock, "now", lambda: later)
        await eventually(lambda: service.health.progress_at)
        assert not service.health.alive
