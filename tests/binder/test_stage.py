"""The binder as a state machine: what it starts, when, and what it reports."""

import pytest

from berth.events import (
    Decisions,
    Gap,
    OpenHold,
    Placement,
    PodRef,
    Preemption,
    Rejection,
    Topic,
    Withdrawal,
)
from berth.log.interface import LANES
from berth_binder.backlog import CONCURRENCY
from berth_binder.jobs import Announcement, Surrender
from berth_binder.pace import Pace
from berth_binder.stage import Binder

NOW = 1000.0


def ref(name, version="1"):
    return PodRef(f"default/{name}", f"uid-{name}", version, "berth")


def place(*names, version="1"):
    return {"placements": tuple(Placement(ref(name, version), "n1") for name in names)}


def reject(*names):
    return {"rejections": (Rejection({}, "Unschedulable", "no room", tuple(map(ref, names))),)}


def withdraw(name):
    return {"withdrawals": (Withdrawal(ref(name), "starting afresh"),)}


def feed(binder, offset, **fields):
    record = {"epoch": "e", "cluster_offset": 0, "time": NOW, "valid_until": NOW + 1000} | fields
    binder.handle(Decisions(**record), offset, NOW)


def take_all(binder, now=NOW):
    return list(iter(lambda: binder.take(now), None))


def finish(binder, job):
    binder.backlog.finish(job, job.outcome("bound"))


def reported(binder, now=NOW):
    return [(o.decisions_offset, o.result) for record in binder.step(now) for o in record.outcomes]


def binder_of(lanes):
    binder = Binder()
    binder.lanes = frozenset(lanes)
    return binder


@pytest.fixture
def binder():
    return binder_of(range(LANES))


def test_binders_share_the_pods_by_lane():
    shares = []
    for lanes in (range(8), range(8, LANES)):
        binder = binder_of(lanes)
        feed(binder, 0, **place(*range(40)))
        shares.append([job.pod.key for job in take_all(binder)])
    assert all(shares)
    assert sorted(shares[0] + shares[1]) == sorted(ref(name).key for name in range(40))


def test_only_the_first_records_checkpoint_is_work(binder):
    binder.handle(Gap(topic=Topic.DECISIONS), 4, NOW)
    holds = (OpenHold(Placement(ref("a"), "n1"), NOW), OpenHold(Preemption(ref("b"), "n1", ""), NOW - 61))
    feed(binder, 5, checkpoint=holds)
    feed(binder, 6, checkpoint=(OpenHold(Placement(ref("c"), "n1"), NOW),))
    assert [type(job.decision) for job in take_all(binder)] == [Surrender, Placement]
    assert binder.oldest_unfinished() == 5


def test_a_later_decision_replaces_a_queued_one(binder):
    feed(binder, 1, **reject("a"))
    feed(binder, 2, **place("a"))
    assert [job.offset for job in take_all(binder, NOW) + take_all(binder, NOW + 5)] == [2]
    assert (reported(binder), binder.oldest_unfinished()) == ([(1, "superseded")], 2)


def test_two_jobs_for_one_pod_never_run_at_once(binder):
    feed(binder, 1, **place("a"))
    first = binder.take(NOW)
    feed(binder, 2, **place("a", version="2"))
    assert binder.take(NOW) is None
    finish(binder, first)
    assert binder.take(NOW).offset == 2


@pytest.mark.parametrize("running", [False, True])
@pytest.mark.parametrize(("version", "survivor"), [("1", 1), ("2", 2)])
def test_a_withdrawal_yields_only_to_a_later_version(binder, running, version, survivor):
    feed(binder, 1, **withdraw("a"))
    job = binder.take(NOW) if running else None
    feed(binder, 2, **place("a", version=version))
    if job:
        binder.retry(job, "forbidden", NOW)
    assert [job.offset for job in take_all(binder, NOW + 1)] == [survivor]
    assert binder.oldest_unfinished() == survivor


def test_progress_stops_at_the_oldest_unfinished_job(binder):
    feed(binder, 1, **place("a", "b"))
    feed(binder, 2, **place("c"))
    a, b, c = take_all(binder)
    progress = []
    for job in (c, a, b):
        finish(binder, job)
        progress.append(binder.oldest_unfinished())
    assert progress == [1, 1, None]


def test_a_failing_withdrawal_backs_off_without_a_place_and_says_so(binder):
    feed(binder, 1, **withdraw("a"))
    job = binder.take(NOW)
    feed(binder, 2, **place(*range(100)))
    binder.retry(job, 'cannot patch resource "pods/status"', NOW)
    others = take_all(binder)
    assert len(others) == CONCURRENCY
    assert job not in others
    assert 'default/a: cannot patch resource "pods/status"' in binder.waiting_for(NOW)
    finish(binder, others[0])
    assert binder.take(NOW + 1) is job
    finish(binder, job)
    assert binder.waiting_for(NOW + 1) == ""


def test_binds_wait_for_validity_but_withdrawals_and_announcements_do_not(binder):
    feed(binder, 1, valid_until=NOW, **place("a"), **withdraw("b"), **reject("c"))
    jobs = take_all(binder) + take_all(binder, NOW + 1)
    assert [type(job.decision) for job in jobs] == [Withdrawal, Announcement]
    assert "1 decision(s) held back" in binder.waiting_for(NOW)
    feed(binder, 2)
    assert binder.waiting_for(NOW) == ""
    assert type(binder.take(NOW + 1).decision) is Placement


@pytest.mark.parametrize("valid_until", [0, NOW + 1000])
@pytest.mark.parametrize(("epoch", "age", "cause"), [("e", 61, "within 60 s"), ("next", 0, "afresh")])
def test_an_old_decision_is_given_up(binder, valid_until, epoch, age, cause):
    feed(binder, 1, **place("a"))
    feed(binder, 2, epoch=epoch, valid_until=valid_until)
    assert cause in binder.take(NOW + age).decision.message


def test_announcements_only_trickle_through_a_burst_and_its_gaps(binder):
    feed(binder, 0, **reject(*(f"waiting-{n}" for n in range(500))))
    announced = []
    for tick in range(41):
        if tick % 4 == 0 and tick < 30:
            feed(binder, tick, **place(*range(200)))
        jobs = []
        while started := take_all(binder, NOW + tick / 10):
            jobs += started
            for job in started:
                finish(binder, job)
        announced.append(sum(isinstance(job.decision, Announcement) for job in jobs))
    assert 5 <= sum(announced[:30]) <= 15
    assert sum(announced) == 500


def test_a_few_binds_a_second_leave_the_line_clear():
    pace = Pace()
    for tick in range(100):
        pace.give_way(NOW + tick / 20, crowded=False)
        assert pace.admits(NOW + tick / 20 + 0.01)


def test_outcomes_are_batched(binder):
    feed(binder, 1, **place("a", "b", "c"))
    a, b, c = take_all(binder)
    finish(binder, a)
    assert len(reported(binder)) == 1
    finish(binder, b)
    finish(binder, c)
    assert binder.step(NOW + 0.1) == []
    assert [len(record.outcomes) for record in binder.step(NOW + 0.3)] == [2]
