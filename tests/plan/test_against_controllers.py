"""Expansion must make the pods and claims that the real controllers make."""

from collections import Counter
from dataclasses import replace

from berth.facts.pods import shared
from berth_cli.plan.manifest import translate
from berth_testbed import eventually
from berth_testbed.objects import deployment, node, taint
from tests.plan.builders import changed, daemon_set, facts, job, pods, stateful_set, storage_class

# Their values are hashes or uids, so only their presence is compared.
OPAQUE = (
    "pod-template-hash",
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
    "controller-revision-hash",
)
# A DaemonSet's rollout uses these, and a plan makes none.
ROLLOUT = ("pod-template-generation", "controller-revision-hash")

SETTING = [
    node("open"),
    node("tainted", taints=[taint("x")]),
    node("cordoned", unschedulable=True),
    storage_class("disk"),
]
WORKLOADS = [
    deployment("web", replicas=3),
    changed(stateful_set("db", replicas=2, claims=["data"]), spec={"podManagementPolicy": "Parallel"}),
    daemon_set("agent", hostNetwork=True),
    job("queue", parallelism=2),
    job("indexed", parallelism=2, completions=5, completionMode="Indexed"),
]


def likeness(pod):
    ignored = ROLLOUT if pod.labels["app"] == "agent" else ()
    labels = {key: "" if key in OPAQUE else value for key, value in pod.labels.items() if key not in ignored}
    spec = shared(replace(pod.spec, id="", tolerations=tuple(sorted(set(pod.spec.tolerations), key=str))))
    return frozenset(labels.items()), spec.id, pod.owner.partition("/")[0]


async def test_expansion_equals_that_of_the_real_controllers(fresh_control_plane):
    planned = Counter(map(likeness, pods(*SETTING, *WORKLOADS).values()))
    async with fresh_control_plane.client() as client:
        await client.create_all(SETTING)
        await client.create_all(WORKLOADS)
        fresh_control_plane.controller_manager()

        async def made_as_planned():
            assert Counter(likeness(translate("Pod", body)) for body in await client.list("Pod")) == planned
            return True

        await eventually(made_as_planned)
        kinds = ("Node", "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "Pod")
        dump = [body for kind in kinds for body in await client.list(kind)]
        claims = [
            translate("PersistentVolumeClaim", body) for body in await client.list("PersistentVolumeClaim")
        ]

    assert set(pods(*dump)) == {body["metadata"]["name"] for body in dump if body["kind"] == "Pod"}
    planned_claims = facts("claims", *SETTING, *WORKLOADS).values()
    assert [replace(claim, uid="", version="") for claim in planned_claims] == [
        replace(claim, uid="", version="") for claim in claims
    ]
