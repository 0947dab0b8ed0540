"""`berth run --shadow` beside the real kube-scheduler, with an account that can only list and watch."""

import asyncio
import random

import orjson
import pytest

from berth_testbed import eventually
from berth_testbed.objects import ZONE, anti_affinity, node, pod, spread
from berth_testbed.stack import BERTH

PODS = 150
PACKING = {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}


async def reader_kubeconfig(plane, api):
    rbac, named = "rbac.authorization.k8s.io/v1", {"metadata": {"name": "reader"}}
    account = {"kind": "ServiceAccount", "name": "reader", "namespace": "default"}
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list", "watch"]}]
    await api.create(
        {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "reader", "namespace": "default"}}
    )
    await api.create({"apiVersion": rbac, "kind": "ClusterRole", "rules": rules} | named)
    binding = {"subjects": [account], "roleRef": {"kind": "ClusterRole", "name": "reader"}}
    await api.create({"apiVersion": rbac, "kind": "ClusterRoleBinding"} | binding | named)
    return plane.kubeconfig_for(await api.service_account_token("reader"))


def workload(chance):
    for number in range(PODS):
        labels = {"app": f"app-{number % 15}"}
        rules = [
            {},
            {"affinity": anti_affinity(labels)},
            {"topologySpreadConstraints": [spread(labels, ZONE)]},
        ]
        yield pod(f"p{number}", cpu=f"{chance.choice([100, 250, 700])}m", labels=labels, **rules[number % 3])


@pytest.mark.parametrize("packing", [False, True], ids=["default profile", "bin packing"])
async def test_the_shadow_agrees_only_with_a_scheduler_that_ranks_alike(fresh_control_plane, packing):
    plane, chance = fresh_control_plane, random.Random(1)
    async with plane.client() as api:
        await api.create_all(node(f"n{i}", cpu=chance.choice([8, 16]), zone=f"z{i % 3}") for i in range(18))
        command = ["run", "--shadow", "-o", "json", "--kubeconfig", await reader_kubeconfig(plane, api)]
        shadow = plane.spawn("shadow", [BERTH, *command])
        await eventually(lambda: "following" in shadow.output(), 90)
        profile = {"pluginConfig": [PACKING] if packing else []}
        plane.kube_scheduler({"percentageOfNodesToScore": 100, "profiles": [profile]})

        async def all_bound():
            return not await api.list("Pod", fieldSelector="spec.nodeName=")

        # A scheduler that is still starting would list the pods, and so queue them by name, not by arrival.
        first, *rest = workload(chance)
        await api.create(first)
        await eventually(all_bound, 90)
        # All at once, so that binds overtake each other.
        await api.create_all(rest)
        await eventually(all_bound, 90)
        # The shadow takes events in order, so once it has refused this pod it has judged every bind.
        await api.create(pod("last", resourceClaims=[{"name": "gpu", "resourceClaimName": "gpu"}]))
        await eventually(lambda: "would refuse" in shadow.output(), 90)
    await asyncio.to_thread(shadow.stop)

    output = shadow.output()
    card = orjson.loads(output[output.index("{\n") :])
    assert card["agreed"] + sum(card["disagreed"].values()) == PODS
    assert card["refused"] == {"Pod default/last": ["spec.resourceClaims"]}
    if packing:
        assert card["disagreed"]["NodeResourcesFit"] > PODS / 4
    else:
        assert card["examples"] == []
