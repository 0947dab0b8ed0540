"""Berth and the real kube-scheduler pass its Lease back and forth while pods keep coming."""

import asyncio
import itertools
from bisect import bisect
from collections import Counter

from berth_testbed import eventually
from berth_testbed.objects import deployment, node, pod, spread
from berth_testbed.stack import Stack
from tests.e2e.helpers import (
    act_as_kubelets,
    bound_by_berth,
    changes,
    claim,
    in_background,
    present_version,
    says,
    storage_class,
    volume,
)
from tests.e2e.scenario import PATIENCE, all_bound, node_of

NODES = ("a1", "a2", "b1", "b2", "c1", "c2")
BERTH, INCUMBENT = "berth", "kube-scheduler"


class History:
    """Binds and the Lease's holders by resourceVersion, which one etcd hands out in one order."""

    def __init__(self, api, since):
        self.api, self.since = api, since
        self.binds = {}
        self.holders = []

    async def follow_pods(self):
        async for _, found in changes(self.api, "Pod", self.since):
            if node_of(found):
                bind = (version(found), BERTH if bound_by_berth(found) else INCUMBENT)
                self.binds.setdefault(found["metadata"]["uid"], bind)

    async def follow_lease(self):
        only = {"namespace": "kube-system", "fieldSelector": "metadata.name=kube-scheduler"}
        async for _, lease in changes(self.api, "Lease", self.since, **only):
            if holder := lease["spec"].get("holderIdentity"):
                self.holders.append((version(lease), BERTH if holder.startswith("berth/") else INCUMBENT))

    async def more_binds_by(self, scheduler):
        def count():
            return sum(by == scheduler for _, by in self.binds.values())

        wanted = count() + 10
        await eventually(lambda: count() >= wanted, PATIENCE)

    def holder_at(self, moment):
        return self.holders[bisect(self.holders, (moment,)) - 1][1]


def version(found):
    return int(found["metadata"]["resourceVersion"])


async def keep_creating_pods(api):
    for number in itertools.count():
        await api.create(pod(f"load-{number}", cpu="1m", memory="1Mi", labels={"app": "load"}))
        await asyncio.sleep(0.1)


async def roll_out_a_deployment(api):
    """Each revision must be even on its own, whatever is left of the other."""
    evenly = spread({"app": "web"}) | {"matchLabelKeys": ["pod-template-hash"]}
    await api.create(deployment("web", replicas=6, topologySpreadConstraints=[evenly]))
    await all_bound(api, "app=web", 6)
    await api.patch("Deployment", "web", {"spec": {"template": {"metadata": {"labels": {"revision": "2"}}}}})
    await all_bound(api, "app=web,revision=2", 6)
    replicas = await all_bound(api, "app=web", 6)
    assert Counter(node_of(replica)[0] for replica in replicas) == {"a": 2, "b": 2, "c": 2}


async def run_a_stateful_set(api):
    zones = {"disk-1": "a", "disk-2": "c", "disk-3": "c"}
    await api.create_all([storage_class("zonal"), *(volume(name, "zonal", zones[name]) for name in zones)])
    database = deployment("db", replicas=3) | {"kind": "StatefulSet"}
    database["spec"]["volumeClaimTemplates"] = [claim("data", "zonal")]
    await api.create(database)
    for replica in await all_bound(api, "app=db", 3):
        data = await api.get("PersistentVolumeClaim", f"data-{replica['metadata']['name']}")
        assert node_of(replica)[0] == zones.pop(data["spec"]["volumeName"])


async def run_a_daemon_set(api):
    agent = deployment("agent", host_ports=[9100]) | {"kind": "DaemonSet"}
    del agent["spec"]["replicas"]
    await api.create(agent)
    assert sorted(map(node_of, await all_bound(api, "app=agent", len(NODES)))) == list(NODES)


async def run_a_job(api):
    """Only one of its pods fits at a time, so each needs the room of one that has completed."""
    one_node = {"kubernetes.io/hostname": "b1"}
    template = deployment("report", cpu=5, nodeSelector=one_node, restartPolicy="Never")["spec"]["template"]
    spec = {"completions": 3, "parallelism": 3, "template": template}
    await api.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "report"}, "spec": spec})
    await all_bound(api, "app=report", 3)


async def test_berth_takes_over_from_kube_scheduler_and_hands_back(fresh_control_plane, kafka):
    plane = fresh_control_plane
    plane.controller_manager()
    election = {"leaderElection": {"leaderElect": True, "retryPeriod": "500ms"}}
    async with plane.client() as api:
        await api.create_all(node(name, cpu=8, pods=1000, zone=name[0]) for name in NODES)
        since = await present_version(api)
        history = History(api, since)

        async def take_over(stack, incumbent):
            """Returns a kube-scheduler that stands by for the Lease."""
            await says(stack.running("watcher")[0], "the Lease kube-system/kube-scheduler is held by")
            await history.more_binds_by(INCUMBENT)
            await asyncio.to_thread(incumbent.stop)
            await history.more_binds_by(BERTH)
            successor = plane.kube_scheduler(election)
            await eventually(lambda: "attempting to acquire leader lease" in successor.output(), PATIENCE)
            return successor

        async def hand_back(stack):
            await history.more_binds_by(BERTH)
            await asyncio.to_thread(stack.stop)
            await history.more_binds_by(INCUMBENT)

        async with in_background(history.follow_pods()), in_background(history.follow_lease()):
            async with in_background(keep_creating_pods(api)), in_background(act_as_kubelets(api, since)):
                incumbent = plane.kube_scheduler(election)
                await history.more_binds_by(INCUMBENT)
                with Stack(plane, kafka) as stack:
                    incumbent = await take_over(stack, incumbent)
                    workloads = (roll_out_a_deployment, run_a_stateful_set, run_a_daemon_set, run_a_job)
                    await asyncio.gather(*(run(api) for run in workloads))
                    assert all(map(bound_by_berth, await api.list("Pod", labelSelector="app!=load")))
                    await hand_back(stack)
                with Stack(plane) as embedded:
                    await take_over(embedded, incumbent)
                    await hand_back(embedded)

            everyone = {found["metadata"]["uid"] for found in await api.list("Pod")}
            await eventually(lambda: everyone <= history.binds.keys(), PATIENCE)

    binds = sorted(history.binds.values())
    turns = [by for by, _ in itertools.groupby(by for _, by in binds)]
    assert turns == [INCUMBENT, BERTH, INCUMBENT, BERTH, INCUMBENT]
    assert [(moment, by) for moment, by in binds if history.holder_at(moment) != by] == []
