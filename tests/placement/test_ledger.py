"""However the Ledger came to a state, its counts are those of that state."""

from dataclasses import is_dataclass, replace

import pytest

from berth.events import KINDS, Facts, OpenHold, Placement, PodRef, Preemption, Victim
from berth.facts.pods import Attachable, shared
from berth.facts.storage import Attachment, CsiNode
from berth.placement.attempt import Attempt
from berth.placement.ledger import Ledger
from berth.placement.trial import Trial
from berth.rules.base import Subject, Unfit
from berth.rules.screening import screen
from tests.placement.generator import NODE_NAMES, Scenario
from tests.rules.builders import DYNAMIC, LOCAL, claim, node, pod, volume
from tests.stages.harness import Stack

SEEDS = range(4)


def change_storage(scenario):
    name, other = scenario.choices(("x", "y", "z"), k=2)
    host = scenario.choice(NODE_NAMES[:6])
    modes = (scenario.choice(("ReadWriteOnce", "ReadWriteOnce", "ReadWriteOncePod")),)
    user = scenario.pod("shop", pod(claims=(name,)).spec, scenario.labels(), node=scenario.choice(("", host)))
    facts = [
        claim(
            name,
            scenario.choice(("local", "dynamic")),
            access_modes=modes,
            volume=scenario.choice(("", other)),
        ),
        volume(name, scenario.choice((None, host)), attachable=Attachable(DYNAMIC.provisioner, other)),
        CsiNode(host, {DYNAMIC.provisioner: scenario.randint(0, 2)}),
        Attachment(name, DYNAMIC.provisioner, host, other),
        user,
    ]
    scenario.stack.put(LOCAL, DYNAMIC, *scenario.sample(facts, 3))
    scenario.stack.delete(
        *scenario.pick(
            scenario.choice(("claims", "volumes", "csi_nodes", "attachments", "budgets", "budgets"))
        )
    )


def after_a_history(seed):
    """A scenario that ends with some decisions not yet carried out."""
    scenario = Scenario(seed, preemption=True)
    for turn in range(25):
        if turn % 2 == 0:
            scenario.add_workload()
        scenario.change_something()
        scenario.change_something()
        change_storage(scenario)
        scenario.stack.binding = turn < 20 and scenario.chance(0.6)
        scenario.stack.run(0.25)
    return scenario


def built_afresh(ledger):
    fresh, world = Ledger(), ledger.world
    objects = {kind: reversed(world.of_kind(kind).values()) for kind in KINDS}
    fresh.apply(Facts.of(objects, epoch=world.epoch, config=world.config), 0)
    for hold in ledger.holds.values():
        fresh.adopt(hold)
    return fresh


def answers(ledger, profile):
    """What the rules say of a twin of each pod, and what the Ledger holds."""
    said = {}
    for key, known in ledger.world.pods.items():
        twin = replace(known, key=f"{key}-twin", node="", nominated="")
        try:
            attempt = Attempt(Subject(twin, profile, ledger), screen(twin, profile, ledger.nodes))
        except Unfit as unfit:
            said[key] = str(unfit)
            continue
        feasible = attempt.feasible().tolist()
        scores = {rule: found.tolist() for rule, found in attempt.scores().items()} if feasible else None
        volumes = [attempt.feasibility.volumes_for(slot) for slot in feasible]
        said[key] = (feasible, scores, volumes, attempt.best(), attempt.feasibility.diagnose()[0].reasons)
    return (
        said,
        dict(ledger.holds),
        {name: set(ledger.nominees[name]) for name in ledger.nominees},
        {uid: set(ledger.evictors[uid]) for uid in ledger.evictors},
        {name: sorted(found.key for found in ledger.occupancy.pods_on(name)) for name in NODE_NAMES},
        ledger.occupancy.usage.pods_below(1)[ledger.nodes.live].tolist(),
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_a_ledger_fed_a_history_equals_one_built_from_the_final_facts(seed):
    scenario = after_a_history(seed)
    ledger = scenario.stack.assigner.ledger
    assert answers(ledger, scenario.profile) == answers(built_afresh(ledger), scenario.profile)


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_a_rolled_back_trial_leaves_nothing_behind(seed):
    scenario = after_a_history(seed)
    ledger = scenario.stack.assigner.ledger
    before = answers(ledger, scenario.profile)
    with Trial(ledger) as trial:
        for known in ledger.world.pods.values():
            name, reference = scenario.choice(NODE_NAMES), PodRef.of(known)
            if known.node and scenario.chance(0.6):
                trial.remove(known, known.node)
                if scenario.chance(0.5):
                    trial.place(known, name)
            elif not known.node:
                preemption = Preemption(reference, name, "", (Victim("shop/victim", "uid-victim"),))
                trial.hold(known, OpenHold(scenario.choice((Placement(reference, name), preemption)), 0))
        assert answers(ledger, scenario.profile) != before
    assert answers(ledger, scenario.profile) == before


def leftovers(thing, path="", seen=None):
    """Paths to the containers with entries that can be reached from an object."""
    seen = set() if seen is None else seen
    if id(thing) in seen or (is_dataclass(thing) and thing.__dataclass_params__.frozen):
        return set()
    seen.add(id(thing))
    if isinstance(thing, dict | set):
        return {path} if thing else set()
    if isinstance(thing, list):
        return {path} if any(thing) else set()
    parts = getattr(thing, "__dict__", {}).items()
    return {found for name, part in parts for found in leftovers(part, f"{path}.{name}", seen)}


@pytest.mark.parametrize("seed", SEEDS[:2])
def test_nothing_leaks_once_everything_is_gone(seed):
    stack = after_a_history(seed).stack
    stack.binding = True
    stack.settle()
    for objects in stack.objects.values():
        stack.delete(*objects.values())
    stack.run(100, tick=20)
    stack.assigner.ledger.occupancy.census.trim(keep=0)
    found = {
        path
        for stage in (stack.sorter, stack.scorer, stack.assigner)
        for path in leftovers(stage, stage.name)
    }
    # Each has a fixed bound: entries by slot or by driver, cached label columns, stale turns, kinds of change.
    bounded = ("_changed_at", "_limited", "_room", "installed", "migrated", "_domains", "_heap", "_latest")
    assert sorted(path for path in found if not path.endswith(bounded)) == []


def test_names_that_only_pending_pods_use_leave_no_columns():
    stack = Stack(node("n"))
    for number in range(20):
        stack.put(pod(extra={f"example.com/{number}": 1}))
        stack.settle().delete(stack.pod("new"))
        stack.settle()
    assert len(stack.assigner.ledger.occupancy.usage.requested) < 5


def test_a_pod_that_is_resized_in_place_is_counted_at_its_new_size():
    stack = Stack(node("n"), pod("old", "n", cpu=1000))
    stack.change("old", spec=shared(replace(stack.pod("old").spec, id="", requests={"cpu": 4000})))
    stack.put(pod(cpu=1))
    assert stack.run().order == []
