import asyncio
from dataclasses import replace

import pytest

from berth.events import Gap, Topic
from berth.kube.client import open_api
from berth_testbed import eventually
from berth_testbed.objects import node, pod
from berth_watcher.lease import Leases, NotOurs, lease_names, release
from tests.watcher.harness import serving, unique, watching


@pytest.fixture
async def api(control_plane):
    async with open_api(control_plane.kubeconfig, None) as api:
        yield api


@pytest.fixture
def name():
    return unique("lease")


async def spec(admin, lease):
    return (await admin.get("Lease", lease, namespace="kube-system"))["spec"]


async def overwrite(admin, lease, **fields):
    await admin.patch("Lease", lease, {"spec": fields}, namespace="kube-system")


async def run_once(plane, config, log):
    async with watching(plane.kubeconfig, config, log) as running:
        await running.vouching()
    return running.world.epoch


def test_each_scheduler_name_has_its_lease():
    config = replace(serving("default-scheduler", "batch"), lease_name="mine")
    assert lease_names(config) == ["berth-batch", "kube-scheduler", "mine"]
    assert lease_names(replace(serving("default-scheduler"), lease_name="kube-scheduler")) == [
        "kube-scheduler"
    ]


async def test_any_scheduler_name_gives_a_distinct_lease_that_the_server_accepts(api, name):
    config = serving(*(name + odd for odd in ("_A", "_a", "-a", "..", "é", "x" * 300)))
    assert len(lease_names(config)) == 6
    await Leases(api, "berth", config, "").acquire(resume=False)


async def test_a_second_stack_waits_says_why_and_takes_over_on_release(control_plane, admin, api, name):
    wider = serving(f"a-{name}", name)
    held = await run_once(control_plane, serving(name), [])
    async with watching(control_plane.kubeconfig, wider, stack="second") as second:
        await second.waiting_for(f"the Lease kube-system/berth-{name} is held by berth/berth/{held.id}")
        assert second.log == []
        assert await admin.list("Lease", fieldSelector=f"metadata.name=berth-a-{name}") == []
        await release(api, "berth", serving(name), held.id)
        await second.vouching()
        assert not second.world.epoch.first

    await release(api, "berth", serving(name), held.id)
    assert (await spec(admin, f"berth-{name}"))["holderIdentity"] == f"berth/second/{second.world.epoch.id}"


async def test_stacks_that_each_hold_what_the_other_lacks_do_not_deadlock(admin, api, name):
    config = serving(f"a-{name}", f"b-{name}")
    contenders = []
    for stack in "ab":
        half = Leases(api, stack, serving(f"{stack}-{name}"), "")
        await half.acquire(resume=False)
        await overwrite(admin, f"berth-{stack}-{name}", leaseDurationSeconds=1)
        contenders.append(Leases(api, stack, config, half.epoch_id))
    for leases in contenders:
        with pytest.raises(NotOurs):
            await leases.acquire(resume=True)
    await asyncio.sleep(1)
    outcomes = await asyncio.gather(
        *(each.acquire(resume=True) for each in contenders), return_exceptions=True
    )
    assert outcomes.count(None) == 1


async def test_an_epoch_survives_a_restart_and_a_release(control_plane, admin, api, name):
    config, log = serving(name), []
    epoch = await run_once(control_plane, config, log)
    assert await run_once(control_plane, config, log) == epoch
    await release(api, "berth", config, epoch.id)
    assert (await spec(admin, f"berth-{name}"))["holderIdentity"] == ""
    assert await run_once(control_plane, config, log) == epoch
    assert await run_once(control_plane, config, log) == epoch
    assert (await spec(admin, f"berth-{name}"))["holderIdentity"] == f"berth/berth/{epoch.id}"


INTERRUPTIONS = {
    "held and released by another": lambda admin, lease: overwrite(
        admin, lease, holderIdentity="", leaseTransitions=1
    ),
    "deleted": lambda admin, lease: admin.delete("Lease", lease, namespace="kube-system"),
}


@pytest.mark.parametrize("interrupt", INTERRUPTIONS.values(), ids=list(INTERRUPTIONS))
async def test_an_epoch_ends_if_the_lease_was_not_ours_throughout(control_plane, admin, name, interrupt):
    config, log = serving(name), []
    before = await run_once(control_plane, config, log)
    await interrupt(admin, f"berth-{name}")
    after = await run_once(control_plane, config, log)
    assert (before.first, after.first) == (True, False)
    assert after.id != before.id


async def test_a_gap_in_the_log_begins_an_epoch_without_waiting_for_the_old_one(control_plane, name):
    config, log = serving(name), []
    before = await run_once(control_plane, config, log)
    async with watching(control_plane.kubeconfig, config, [*log, Gap(topic=Topic.CLUSTER)]) as running:
        await eventually(lambda: running.world.epoch or running.watcher.waiting_for(0))
        assert running.world.epoch.id != before.id
        assert not running.world.epoch.first


async def test_losing_the_lease_ends_trust_until_it_expires_and_all_is_listed_again(
    control_plane, admin, name
):
    async with watching(control_plane.kubeconfig, serving(name)) as running:
        await running.vouching()
        before = running.world.epoch
        await overwrite(admin, f"berth-{name}", holderIdentity="usurper", leaseDurationSeconds=1)
        await eventually(lambda: running.world.epoch != before)
        await running.vouching()
        assert "default" in running.world.namespaces
    last_of_old_epoch = running.log[[bool(record.epoch) for record in running.log].index(True, 1) - 1]
    assert last_of_old_epoch.valid_until == 0
    assert "held by usurper" in last_of_old_epoch.doubt


async def test_the_real_kube_scheduler_waits_for_berth_and_takes_over_on_release(fresh_control_plane):
    plane, config, log = fresh_control_plane, serving("default-scheduler"), []
    async with plane.client() as admin, open_api(plane.kubeconfig, None) as api:
        await admin.create_all([node("n"), pod("p")])

        async def bound():
            return "nodeName" in (await admin.get("Pod", "p"))["spec"]

        async with watching(plane.kubeconfig, config, log) as running:
            await running.vouching()
            rival = plane.kube_scheduler({"leaderElection": {"leaderElect": True, "retryPeriod": "200ms"}})
            await eventually(lambda: "to acquire leader lease" in rival.output())
            await asyncio.sleep(0.5)  # Several of its attempts.
            assert not await bound()
        await release(api, "berth", config, running.world.epoch.id)
        await eventually(bound)
        rival_holder = (await spec(admin, "kube-scheduler"))["holderIdentity"]

        async with watching(plane.kubeconfig, config, log) as returned:
            await returned.waiting_for(f"held by {rival_holder}")
            await asyncio.to_thread(rival.stop)
            await returned.vouching()
            assert returned.world.epoch.id != running.world.epoch.id
