"""Hand-written pods must come out as a real API server would store them."""

from copy import deepcopy
from dataclasses import asdict

import pytest

from berth_cli.flags import BadInput
from berth_cli.plan.manifest import translate
from berth_testbed import eventually
from berth_testbed.objects import namespace, node, pod, term
from tests.plan.builders import api_object, changed, facts, live, pods, priority_class

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
KEYED = term({"app": "web"}) | {"matchLabelKeys": ["track", "absent"], "mismatchLabelKeys": ["tenant"]}


def container(name="main", **resources):
    return {"name": name, "image": "pause", "resources": resources}


def limit_range(name, **limit):
    body = api_object("v1", "LimitRange", name, spec={"limits": [{"type": "Container", **limit}]})
    return changed(body, metadata={"namespace": name})


SETTING = [
    priority_class("plan-high", 1000),
    priority_class("plan-polite", 500, preemptionPolicy="Never"),
    priority_class("plan-usual", 7, globalDefault=True),
    api_object(
        "node.k8s.io/v1",
        "RuntimeClass",
        "sandbox",
        handler="kata",
        overhead={"podFixed": {"cpu": "250m", "memory": "120Mi"}},
        scheduling={"nodeSelector": {"kata": "yes"}, "tolerations": [{"key": "kata", "operator": "Exists"}]},
    ),
    limit_range("ranged", defaultRequest={"cpu": "200m"}, default={"cpu": "2", "memory": "1Gi"}),
    limit_range("bounded", min={"cpu": "50m", "memory": "1Mi"}, max={"memory": "2Gi"}),
]
POD_LIMITS = {"limits": {"cpu": "4", "memory": "4Gi"}}
SPECS = {
    "plain": {},
    "limits": {"containers": [container(requests={"cpu": "1"}, limits={"cpu": "2", "memory": "1Gi"})]},
    "zero-request": {"containers": [container(requests={"cpu": "0"}, limits={"cpu": "2"})]},
    "extended": {"containers": [container(limits={"example.com/gpu": 2})]},
    "init": {"initContainers": [container("init", limits={"cpu": "2"})]},
    "sidecar": {"initContainers": [container("init", limits={"cpu": "1"}) | {"restartPolicy": "Always"}]},
    "pod-limits": {"containers": [container()], "resources": POD_LIMITS},
    "pod-and-container-limits": {"containers": [container(limits={"cpu": "1"})], "resources": POD_LIMITS},
    "pod-requests": {"containers": [container()], "resources": {"requests": {"cpu": "3"}}},
    "ranged": {"namespace": "ranged", "containers": [container()], "initContainers": [container("init")]},
    "ranged-limit": {"namespace": "ranged", "containers": [container(limits={"cpu": "1"})]},
    "ranged-pod-limits": {"namespace": "ranged", "containers": [container()], "resources": POD_LIMITS},
    "bounded": {"namespace": "bounded", "containers": [container()]},
    "class": {"priorityClassName": "plan-high"},
    "polite": {"priorityClassName": "plan-polite"},
    "cluster-critical": {"priorityClassName": "system-cluster-critical"},
    "node-critical": {"priorityClassName": "system-node-critical"},
    "runtime": {"runtimeClassName": "sandbox", "nodeSelector": {"disk": "ssd"}},
    "host-network": {"hostNetwork": True, "containers": [container() | {"ports": [{"containerPort": 80}]}]},
    "pod-network": {"containers": [container() | {"ports": [{"containerPort": 80}]}]},
    "tolerates-all": {"tolerations": [{"operator": "Exists"}]},
    "tolerates-one": {"tolerations": [{"key": "node.kubernetes.io/not-ready", "value": "x"}]},
    "label-keys": {
        "labels": {"track": "canary", "tenant": "a"},
        "affinity": {
            "podAntiAffinity": {REQUIRED: [KEYED]},
            "podAffinity": {PREFERRED: [{"weight": 1, "podAffinityTerm": KEYED}]},
        },
    },
}


def comparable(spec):
    return asdict(spec) | {"id": "", "tolerations": set(spec.tolerations)}


async def test_defaults_equal_those_of_a_real_api_server(fresh_control_plane):
    written = [pod(name, **options) for name, options in SPECS.items()]
    untouched = deepcopy(written)
    planned = {fact.name: comparable(fact.spec) for fact in pods(*SETTING, *written).values()}
    assert written == untouched
    async with fresh_control_plane.client() as client:
        await client.create_all([namespace("ranged"), namespace("bounded")])
        await client.create_all(SETTING)

        # Admission reads classes from a cache, which fills a moment later.
        async def stored_as_planned():
            stored = [
                await client.request(
                    "POST",
                    f"/api/v1/namespaces/{body['metadata']['namespace']}/pods",
                    body,
                    query={"dryRun": "All"},
                )
                for body in written
            ]
            assert planned == {
                body["metadata"]["name"]: comparable(translate("Pod", body).spec) for body in stored
            }
            return True

        await eventually(stored_as_planned)


def test_a_pod_from_a_cluster_is_not_defaulted_again():
    stored = live(pod("p", namespace="ranged", containers=[container()], priorityClassName="gone"))
    spec = pods(*SETTING, stored)["ranged/p"].spec
    assert (spec.requests, spec.priority, spec.tolerations) == ({}, 0, ())


def test_a_stated_priority_needs_no_class_but_may_not_contradict_one():
    assert pods(pod("p", priority=5, priorityClassName="absent"))["p"].spec.priority == 5
    with pytest.raises(BadInput, match=r"spec\.priority: differs from the 1000"):
        pods(*SETTING, pod("p", priority=5, priorityClassName="plan-high"))


def test_a_selector_may_not_contradict_the_runtime_class():
    with pytest.raises(BadInput, match=r"spec\.nodeSelector\.kata: conflicts"):
        pods(*SETTING, pod("p", runtimeClassName="sandbox", nodeSelector={"kata": "no"}))


def test_namespaces_carry_their_name_even_if_only_mentioned():
    namespaces = facts("namespaces", namespace("given", labels={"team": "a"}), pod("p", namespace="implied"))
    assert {name: fact.labels for name, fact in namespaces.items()} == {
        "given": {"team": "a", "kubernetes.io/metadata.name": "given"},
        "implied": {"kubernetes.io/metadata.name": "implied"},
    }


def test_allocatable_defaults_to_capacity():
    sized = node("n") | {"status": {"capacity": {"cpu": 2, "pods": 10}}}
    assert facts("nodes", sized)["n"].allocatable == {"cpu": 2000, "pods": 10}
