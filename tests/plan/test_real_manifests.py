"""Manifests as upstream projects publish them, on nodes where a broken constraint would show."""

import pytest

from berth.manifest.documents import load_documents
from berth_cli.plan import plan_objects
from berth_testbed.objects import node, pod, taint

LINUX = {"kubernetes.io/os": "linux"}
WINDOWS = node("windows", cpu=64, memory="256Gi", zone="a", labels={"kubernetes.io/os": "windows"})


def linux(name, labels=None, **options):
    """In the zone that its name begins with."""
    return node(name, zone=name[0], labels=LINUX | (labels or {}), **options)


@pytest.fixture
def plan_on(shared_dir):
    def plan(file, *objects):
        documents = load_documents((shared_dir / "data" / "manifests" / file).read_bytes())
        return plan_objects([*objects, *documents])

    return plan


def nodes_of(plan, prefix=""):
    return sorted(placement.node for placement in plan.placements if placement.name.startswith(prefix))


def test_argo_cd(plan_on):
    plan = plan_on("argo-cd-ha.yaml", *map(linux, ["a1", "a2", "b1"]))
    assert (len(plan.placements), plan.pending) == (14, [])
    for workload in ("argocd-redis-ha-server", "argocd-redis-ha-haproxy"):
        assert nodes_of(plan, workload) == ["a1", "a2", "b1"]
    for workload in ("argocd-server", "argocd-repo-server"):
        assert [name[0] for name in nodes_of(plan, workload)] == ["a", "b"]


def test_argo_cd_needs_three_nodes(plan_on):
    plan = plan_on("argo-cd-ha.yaml", linux("a1"), linux("b1"))
    assert [pending.name[:22] for pending in plan.pending] == [
        "argocd-redis-ha-haprox",
        "argocd-redis-ha-server",
    ]
    assert all(
        "2 node(s) didn't match pod anti-affinity rules" in pending.message for pending in plan.pending
    )


def test_online_boutique(plan_on):
    plan = plan_on("online-boutique.yaml", *(linux(name, cpu="700m") for name in ("a1", "b1", "c1")))
    assert (len(plan.placements), plan.pending) == (12, [])
    used = [sum(p.spec.requests["cpu"] for p in plan.pods.values() if p.node == name) for name in plan.nodes]
    assert sum(used) == 1570
    assert max(used) <= 700


def test_ingress_nginx(plan_on):
    control_plane = linux("a-control", taints=[taint("node-role.kubernetes.io/control-plane")])
    port_taken = pod("web", host_ports=[443], nodeName="b1")
    plan = plan_on("ingress-nginx-kind.yaml", WINDOWS, control_plane, linux("b1", cpu=64), port_taken)
    assert nodes_of(plan, "ingress-nginx-controller") == ["a-control"]
    assert nodes_of(plan, "ingress-nginx-admission") == ["b1", "b1"]


def test_aws_ebs_csi_driver(plan_on):
    fargate = linux("a-fargate", {"eks.amazonaws.com/compute-type": "fargate"})
    nodes = [WINDOWS, fargate, linux("a1"), linux("b1"), linux("c-tainted", taints=[taint("gpu")])]
    plan = plan_on("aws-ebs-csi-driver.yaml", *nodes)
    assert nodes_of(plan, "ebs-csi-node") == ["a1", "b1", "c-tainted"]
    assert nodes_of(plan, "ebs-csi-controller") == ["a1", "b1"]
    assert [placement.name[:12] for placement in plan.placements[:3]] == ["ebs-csi-node"] * 3


def test_coredns(plan_on):
    twin = pod("twin", namespace="kube-system", labels={"k8s-app": "kube-dns"}, nodeName="a1")
    critical_only = linux("b1", taints=[taint("CriticalAddonsOnly")])
    plan = plan_on("coredns-kops.yaml", WINDOWS, linux("a1"), linux("a2", cpu=64), critical_only, twin)
    assert nodes_of(plan) == ["b1"]


def test_two_spread_constraints(plan_on):
    nodes = [node(name, labels={"zone": name[0], "node": name}) for name in ("a1", "a2", "b1")]
    nodes += [node("b2", cpu="100m", labels={"zone": "b", "node": "b2"}), node("unlabelled", cpu=64)]
    peers = [pod(name, labels={"foo": "bar"}, nodeName=name) for name in ("a1", "a2", "b1")]
    assert nodes_of(plan_on("docs-two-spread-constraints.yaml", *nodes, *peers)) == ["b2"]


def test_pod_affinity(plan_on):
    levels = [("S1", "a1"), ("S2", "a1"), ("S1", "b1")]
    peers = [pod(f"{level}-{name}", labels={"security": level}, nodeName=name) for level, name in levels]
    nodes = [linux("a1", cpu=64), linux("b1"), linux("c1", cpu=64)]
    assert nodes_of(plan_on("docs-pod-affinity.yaml", *nodes, *peers)) == ["b1"]
    assert "didn't match pod affinity rules" in plan_on("docs-pod-affinity.yaml", *nodes).pending[0].message
