import random

import pytest

from berth.cluster.world import World
from berth.config.model import Config, Profile
from berth.events import KINDS, Epoch, Facts, Gap, Topic
from berth.facts.cluster import Node
from berth.facts.pods import Pod, PodSpec, Waiting, shared
from berth_watcher.stage import Watcher

CONFIG = Config(profiles={"berth": Profile()})
EPOCH = Epoch("one", "cluster", 0)
SPEC = shared(PodSpec(scheduler="berth"))


def pod(name, spec=SPEC, **fields):
    return Pod(f"default/{name}", f"uid-{name}", spec, **fields)


def see(watcher, *facts):
    for fact in facts:
        watcher.observe("pods" if isinstance(fact, Pod) else "nodes", fact.key, fact)


def publish(watcher):
    records = []
    while step := watcher.step(0):
        records += step
    return records


def fed(records, config=CONFIG):
    standby = Watcher(config)
    for offset, record in enumerate(records):
        standby.handle(Facts.model_validate_json(record.model_dump_json()), offset, 0)
    return standby


def content(world):
    heading = (world.epoch, world.config, world.valid_until, world.doubt)
    return heading, {kind: world.of_kind(kind) for kind in KINDS}


def slots(watcher):
    return {key: node.slot for key, node in watcher.world.nodes.items()}


@pytest.fixture
def watcher():
    watcher = Watcher(CONFIG)
    watcher.begin(EPOCH)
    assert publish(watcher) == [Facts(epoch=EPOCH, config=CONFIG)]
    return watcher


def test_without_an_epoch_it_publishes_nothing_but_says_why():
    watcher = Watcher(CONFIG)
    watcher.vouch(0, "someone else holds the Lease")
    assert publish(watcher) == []
    assert watcher.waiting_for(0) == "someone else holds the Lease"


def test_only_differences_are_published(watcher):
    see(watcher, Node("a"), Node("b"), pod("same"), pod("changed"), pod("gone"))
    publish(watcher)
    see(watcher, Node("a"), Node("b"), pod("same"), pod("changed", node="a"), pod("brief"))
    watcher.observe("pods", "default/gone", None)
    watcher.observe("pods", "default/brief", None)
    assert publish(watcher) == [
        Facts.of({"pods": [pod("changed", node="a")]}, removed={"pods": ("default/gone",)})
    ]


def test_a_pod_observed_again_keeps_its_place(watcher):
    see(watcher, pod("z", version="1"), pod("a"), pod("z", version="2"))
    [record] = publish(watcher)
    assert record.pods == (pod("z", version="2"), pod("a"))


def test_a_vouch_follows_what_came_before_it_and_waits_for_nothing_later(watcher):
    see(watcher, *(pod(f"early-{n}") for n in range(700)))
    watcher.vouch(10)
    see(watcher, *(pod(f"late-{n}") for n in range(700)))
    watcher.vouch(12)
    assert [(len(r.pods), r.valid_until) for r in publish(watcher)] == [(500, None), (500, 10), (400, 12)]


def test_a_doubt_overtakes_the_backlog_and_cancels_waiting_vouches(watcher):
    see(watcher, *(pod(f"p{n}") for n in range(700)))
    watcher.vouch(10)
    watcher.vouch(0, "lost")
    assert [(r.valid_until, r.doubt) for r in publish(watcher)] == [(0, "lost"), (None, "")]


def test_a_new_epoch_forgets_the_old_one(watcher):
    see(watcher, Node("a"), Node("b"))
    publish(watcher)
    see(watcher, Node("unpublished"))
    watcher.vouch(10)
    watcher.begin(second := Epoch("two", "cluster", 1))
    see(watcher, Node("b"))
    assert publish(watcher) == [Facts(epoch=second, config=CONFIG, nodes=(Node("b", slot=0),))]
    assert slots(watcher) == {"b": 0}


def test_a_successor_publishes_its_config_only_if_it_differs():
    history = [Facts(epoch=EPOCH, config=CONFIG)]
    other = Config(profiles={"berth": Profile(preemption=False)})
    assert publish(fed(history)) == []
    assert publish(fed(history, other)) == [Facts(config=other)]


def test_a_gap_voids_the_world_but_not_whose_log_it_is():
    standby = fed([Facts(epoch=EPOCH, config=CONFIG, nodes=(Node("a"),))])
    standby.handle(Gap(topic=Topic.CLUSTER), 5, 0)
    assert content(standby.world) == content(World())
    assert (standby.in_epoch, standby.epoch) == (False, EPOCH)


def test_a_freed_slot_is_reused_lowest_first_and_only_in_a_later_record(watcher):
    see(watcher, Node("a"), Node("b"), Node("c"))
    publish(watcher)
    watcher.observe("nodes", "b", None)
    watcher.observe("nodes", "a", None)
    see(watcher, Node("d"), Node("c", cordoned=True))
    publish(watcher)
    see(watcher, Node("e"), Node("f"), Node("g"))
    publish(watcher)
    assert slots(watcher) == {"c": 2, "d": 3, "e": 0, "f": 1, "g": 4}


BULKY = {
    "nodes with many images": lambda n: Node(f"n{n}", images={f"{i:0120}": i for i in range(100)}),
    "pods with distinct specs": lambda n: pod(n, shared(PodSpec(images=(f"{n:05000}",)))),
    "pods with many labels": lambda n: pod(n, labels={f"{i:060}": "x" * 60 for i in range(50)}),
    "pods with long messages": lambda n: pod(n, waiting=Waiting("Unschedulable", "x" * 5000)),
}


@pytest.mark.parametrize("make", BULKY.values(), ids=list(BULKY))
def test_records_stay_small(watcher, make):
    see(watcher, *map(make, range(500)))
    watcher.snapshot(0)
    for records in (publish(watcher), watcher.snapshot(3600)):
        assert sum(len(r.nodes) + len(r.pods) for r in records) == 500
        assert max(len(r.model_dump_json()) for r in records) < 2**19


@pytest.mark.parametrize("seed", range(5))
def test_the_log_and_a_snapshot_both_equal_what_was_observed_across_takeovers(seed):
    rng = random.Random(seed)
    watcher = Watcher(CONFIG)
    watcher.begin(EPOCH)
    log, cordoned = [], {}
    for turn in range(12):
        for _ in range(400):
            key = f"n{rng.randrange(900)}"
            cordoned[key] = rng.choice([None, True, False])
            watcher.observe(
                "nodes", key, None if cordoned[key] is None else Node(key, cordoned=cordoned[key])
            )
        watcher.vouch(turn + 1)
        before = slots(watcher)
        log += publish(watcher)
        after = slots(watcher)
        assert len(set(after.values())) == len(after)
        assert all(after[key] == before[key] for key in before.keys() & after.keys())
        if rng.random() < 0.3:
            watcher = fed(log)
    assert {key: node.cordoned for key, node in watcher.world.nodes.items()} == {
        key: state for key, state in cordoned.items() if state is not None
    }
    snapshot = watcher.snapshot(0) or watcher.snapshot(3600)
    assert content(fed(log).world) == content(fed(snapshot).world) == content(watcher.world)


def test_a_snapshot_is_due_once_more_was_published_than_it_would_hold(watcher):
    see(watcher, *(pod(n) for n in range(6000)))
    publish(watcher)
    assert watcher.snapshot(0) == []
    see(watcher, pod(0, node="a"))
    publish(watcher)
    assert sum(len(part.pods) for part in watcher.snapshot(0)) == 6000
    assert watcher.snapshot(0) == []


def test_records_from_before_a_restart_count_towards_a_snapshot():
    successor = fed([Facts(epoch=EPOCH, config=CONFIG), *[Facts(valid_until=1)] * 2998])
    assert successor.snapshot(0) == []
    successor.vouch(2)
    publish(successor)
    assert successor.snapshot(0) == [Facts(epoch=EPOCH, config=CONFIG, valid_until=2)]
