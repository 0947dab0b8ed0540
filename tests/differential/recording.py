"""Run a scenario past kube-scheduler, noting in order each object the API server returned and each verdict.

Berth plays no part here. Upstream breaks ties at random, so only a recording repeats a run exactly.
"""

import asyncio
from dataclasses import dataclass, field
from typing import NamedTuple

from berth_testbed import ControlPlane
from berth_testbed.client import concurrently
from berth_watcher.translate.resources import RESOURCES
from tests.differential.dice import NAMESPACES, manifest
from tests.differential.random_pods import owner_reference
from tests.differential.random_storage import SELECTED_NODE
from tests.differential.scenario import PRIORITIES, Scenario
from tests.differential.upstream import Upstream, Verdict

# Without these, a pod may state its priority and overhead, and a deleted volume goes at once.
_ADMISSION_OFF = (
    "--disable-admission-plugins=Priority,RuntimeClass,StorageObjectInUseProtection,LimitRanger,ResourceQuota"
)
_LINGER = "example.com/linger"
_SENTINEL = manifest(
    "v1",
    "Pod",
    "sentinel",
    "default",
    spec={"nodeName": "nowhere", "containers": [{"name": "c", "image": "c"}]},
)


class Seen(NamedTuple):
    obj: dict
    gone: bool = False


class Decision(NamedTuple):
    pod: dict
    verdict: Verdict
    # The pod is a replica of the last one, and nothing else has happened since.
    follows: bool


@dataclass
class Recording:
    seed: int
    config: str = ""
    steps: list = field(default_factory=list)


def key_of(obj):
    metadata = obj["metadata"]
    return f"{metadata.get('namespace', '')}/{metadata['name']}".lstrip("/")


def control_plane():
    return ControlPlane(
        api_server_args=[
            _ADMISSION_OFF,
            "--enable-priority-and-fairness=false",
            "--delete-collection-workers=8",
        ]
    )


async def record(plane, seeds):
    async with plane.client() as api:
        await api.create_all(manifest("v1", "Namespace", name) for name in NAMESPACES)
        for seed in seeds:
            yield await _Recorder(api, seed).run(plane)


class _Recorder:
    def __init__(self, api, seed):
        self._api, self._scenario, self._recording = api, Scenario(seed), Recording(seed)
        self._dice = self._scenario.dice
        self._live = {}
        self._touches = 0
        self._awaiting_volumes = set()
        self._bound_pods_changed = False

    async def run(self, plane):
        await self._populate()
        # Its informers list everything first, so a new scheduler cannot be behind on any kind.
        with Upstream(plane, self._scenario.profiles) as self._upstream:
            self._recording.config = self._upstream.config
            await self._upstream.logged("Add event for scheduled pod", pod=key_of(_SENTINEL))
            for pod, *_ in self._scenario.arrivals:
                if "status" in pod:
                    self._see(await self._patch(pod, {"status": pod["status"]}, "status"))
            for replicas in self._scenario.arrivals:
                await self._arrive(replicas)
                await self._churn()
        await self._clear()
        return self._recording

    async def _populate(self):
        objects = [*self._scenario.objects, _SENTINEL]
        created = await concurrently(self._create, [obj for obj in objects if "owner" not in obj])
        uids = {key_of(obj): obj["metadata"]["uid"] for obj in created if obj["kind"] == "Pod"}
        for claim in (obj for obj in objects if "owner" in obj):
            owner = claim.pop("owner")
            reference = owner_reference("Pod", owner, uids[f"{claim['metadata']['namespace']}/{owner}"])
            claim["metadata"]["ownerReferences"] = [reference]
            created.append(await self._create(claim))
        for name in NAMESPACES:
            team = {"metadata": {"labels": {"team": self._dice.pick("a", "a", "b", None)}}}
            created.append(await self._api.patch("Namespace", name, team))
        # Kinds are watched apart, so Berth may hear of them in any order.
        self._dice.shuffle(created)
        self._see(*created)

    async def _create(self, obj):
        terminating = obj.pop("terminating", False)
        if terminating and obj["kind"] != "Pod":
            obj["metadata"]["finalizers"] = [_LINGER]
        created = await self._api.create(obj)
        if "status" in obj and obj["kind"] != "Node" and "schedulingGates" not in obj["spec"]:
            created = await self._patch(obj, {"status": obj["status"]}, "status")
        return await self._delete(obj, grace_seconds=3600) if terminating else created

    async def _arrive(self, replicas):
        placed = []
        for wanted in replicas:
            if self._bound_pods_changed:
                await self._catch_up(_SENTINEL, "Update event for scheduled pod")
                self._bound_pods_changed = False
            if "schedulingGates" in wanted["spec"]:
                pod = await self._patch(wanted, {"spec": {"schedulingGates": None}})
            else:
                pod = await self._api.create(wanted)
            verdict = await self._upstream.verdict(key_of(pod))
            self._recording.steps.append(Decision(pod, verdict, follows=bool(placed)))
            self._live["Pod", key_of(pod)] = pod
            if verdict.waits_for_volumes:
                self._awaiting_volumes.add(verdict.node)
                await self._read_volume_choices(pod, verdict)
            elif verdict.node:
                placed.append(await self._start(pod))
            else:
                self._see(*placed)
                placed = []
                await self._read_rejection(pod, verdict)
        self._see(*placed)

    async def _start(self, pod):
        """Upstream ranks victims of one priority by their start, and else at random."""
        if pod["spec"]["priority"] in PRIORITIES[:-1]:
            return await self._patch(pod, {"status": {"startTime": self._scenario.start_time()}}, "status")
        return await self._get(pod)

    async def _read_volume_choices(self, pod, verdict):
        namespace, name = pod["metadata"]["namespace"], pod["metadata"]["name"]
        names = [
            f"{name}-{volume['name']}"
            if "ephemeral" in volume
            else volume["persistentVolumeClaim"]["claimName"]
            for volume in pod["spec"]["volumes"]
            if volume.keys() & {"ephemeral", "persistentVolumeClaim"}
        ]
        async with asyncio.timeout(60):
            while True:
                claims = [
                    await self._api.get("PersistentVolumeClaim", name, namespace=namespace) for name in names
                ]
                volumes = await self._api.list("PersistentVolume")
                promised = {
                    key_of({"metadata": volume["spec"]["claimRef"]}): key_of(volume)
                    for volume in volumes
                    if "uid" in volume["spec"].get("claimRef", ())
                }
                unbound = [claim for claim in claims if "volumeName" not in claim["spec"]]
                verdict.volumes = {
                    key_of(claim): "" if selected else promised[key_of(claim)]
                    for claim in unbound
                    if (selected := SELECTED_NODE in claim["metadata"].get("annotations", {}))
                    or key_of(claim) in promised
                }
                if len(verdict.volumes) == len(unbound):
                    break
        self._see(*claims, *volumes)

    async def _read_rejection(self, pod, verdict):
        async with asyncio.timeout(60):
            while not any(
                each.get("reason") in ("Unschedulable", "SchedulerError")
                for each in pod["status"].get("conditions", ())
            ):
                pod = await self._get(pod)
        self._see(pod)
        if verdict.victims:
            verdict.nominated = pod["status"].get("nominatedNodeName", "")
            # Others may have lost their nominations.
            self._see(*await self._api.list("Pod", fieldSelector="spec.nodeName="))
            # The victims go at once, since Berth deliberately counts a preempted pod's room as free.
            for key in verdict.victims.get(verdict.nominated, ()):
                await self._remove(self._live["Pod", key])
            if self._dice.chance(0.6):
                await self._remove(pod)

    async def _churn(self):
        dice = self._dice
        bound = [
            pod
            for pod in self._all("Pod")
            if pod["spec"].get("nodeName") not in (None, "nowhere")
            and "deletionTimestamp" not in pod["metadata"]
            if pod["status"]["phase"] != "Succeeded"
        ]
        if bound and dice.chance(len(bound) / len(self._scenario.nodes) / 5):
            await self._remove(dice.choice(bound))
        elif bound and dice.wants("terminating pods", 0.03):
            self._see(await self._delete(dice.choice(bound), grace_seconds=3600))
        elif bound and dice.chance(0.05):
            labels = {"tier": dice.pick("front", "back", None)}
            self._see(await self._patch(dice.choice(bound), {"metadata": {"labels": labels}}))
        elif dice.chance(0.08):
            await self._change_node(dice.pick(*self._scenario.nodes[1:], "not-yet-a-node"))

    async def _change_node(self, name):
        if name in self._awaiting_volumes:
            # Upstream would find the volume out of reach, and drop its pod unannounced.
            return
        old, new = self._live.get(("Node", name)), self._scenario.node(name)
        if old is None:
            self._see(await self._api.create(new))
        elif not old["status"].get("images") and self._dice.chance(0.5):
            await self._remove(old)
        else:
            labels = dict.fromkeys(old["metadata"].get("labels", ())) | new["metadata"]["labels"]
            self._see(await self._patch(old, {"metadata": {"labels": labels}, "spec": new["spec"]}))
        await self._catch_up(self._live["Node", self._scenario.nodes[0]], "Update event for node")

    async def _catch_up(self, obj, message):
        """Upstream takes a kind's events in order, so once it logs this one it has applied all before."""
        self._touches += 1
        await self._patch(obj, {"metadata": {"annotations": {"touch": str(self._touches)}}})
        await self._upstream.logged(message, **{obj["kind"].lower(): key_of(obj)})

    async def _clear(self):
        for obj in self._live.values():
            if _LINGER in obj["metadata"].get("finalizers", ()):
                await self._patch(obj, {"metadata": {"finalizers": None}})
        collections = {
            resource.path.replace(f"/{resource.plural}", f"/namespaces/{namespace}/{resource.plural}")
            if namespace
            else resource.path
            for resource in RESOURCES
            if resource.api_kind != "Namespace"
            for namespace in (NAMESPACES if resource.namespaced else [""])
        }
        options = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
        await concurrently(lambda path: self._api.request("DELETE", path, options), collections)
        await self._delete(_SENTINEL)

    def _all(self, kind):
        return [obj for (of_kind, _), obj in self._live.items() if of_kind == kind]

    def _see(self, *objects):
        for obj in objects:
            if self._live.get((obj["kind"], key_of(obj))) != obj:
                self._live[obj["kind"], key_of(obj)] = obj
                self._recording.steps.append(Seen(obj))

    async def _remove(self, obj):
        await self._delete(obj)
        del self._live[obj["kind"], key_of(obj)]
        self._recording.steps.append(Seen(obj, gone=True))

    async def _get(self, pod):
        return await self._api.get("Pod", pod["metadata"]["name"], namespace=pod["metadata"]["namespace"])

    async def _delete(self, obj, grace_seconds=0):
        self._bound_pods_changed |= obj["kind"] == "Pod"
        name, namespace = obj["metadata"]["name"], obj["metadata"].get("namespace", "")
        return await self._api.delete(obj["kind"], name, namespace=namespace, grace_seconds=grace_seconds)

    async def _patch(self, obj, patch, subresource=""):
        self._bound_pods_changed |= obj["kind"] == "Pod"
        name, namespace = obj["metadata"]["name"], obj["metadata"].get("namespace", "")
        return await self._api.patch(obj["kind"], name, patch, namespace=namespace, subresource=subresource)
