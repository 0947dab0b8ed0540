from dataclasses import replace

import pytest

from berth.events import Facts
from berth.facts.pods import (
    AffinityTerm,
    Attachable,
    Disk,
    HostPort,
    Pod,
    PodQuery,
    SpreadConstraint,
    Waiting,
)
from berth.facts.selectors import NodePreference, NodeTerm, Requirement, Toleration, selector_of
from berth_watcher.translate.excerpt import excerpt
from tests.translate.builders import container, read, sidecar, spec_of, table

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
WEB = {"matchLabels": {"app": "web"}}
IS_WEB = selector_of({"app": "web"})


def expression(key, operator, *values):
    return {"key": key, "operator": operator, "values": list(values)}


def requiring(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": list(terms)}}}}


def preferring(*terms):
    preferences = [{"weight": weight, "preference": {"matchExpressions": tests}} for weight, tests in terms]
    return {"affinity": {"nodeAffinity": {PREFERRED: preferences}}}


def attracted(**term):
    return {"affinity": {"podAffinity": {REQUIRED: [{"topologyKey": "zone", **term}]}}}


FIELDS = {
    "scheduler": ({"schedulerName": "berth"}, "scheduler", "berth"),
    "priority": ({"priority": -5}, "priority", -5),
    "never preempts": ({"preemptionPolicy": "Never"}, "may_preempt", False),
    "gated": ({"schedulingGates": [{"name": "quota"}]}, "gated", True),
    "node selector": (
        {"nodeSelector": {"b": "2", "a": None}},
        "node_selector",
        selector_of({"a": "", "b": "2"}),
    ),
    "no required terms": (requiring(), "required_nodes", ()),
    "required terms are canonical": (
        requiring(
            {"matchExpressions": [expression("z", "In", "b", "a", "b"), expression("k", "Gt", "3")]},
            {"matchFields": [expression("metadata.name", "In", "n1")]},
        ),
        "required_nodes",
        (
            NodeTerm((Requirement("k", "Gt", ("3",)), Requirement("z", "In", ("a", "b")))),
            NodeTerm(names=(Requirement("metadata.name", "In", ("n1",)),)),
        ),
    ),
    "preferences that cannot score are dropped": (
        preferring((0, [expression("a", "Exists")]), (5, []), (7, [expression("b", "Exists")])),
        "preferred_nodes",
        (NodePreference(7, NodeTerm((Requirement("b", "Exists"),))),),
    ),
    "tolerations": (
        {
            "tolerations": [
                {"operator": "Exists"},
                {"key": "a"},
                {"key": "a", "value": "b", "effect": "NoExecute"},
            ]
        },
        "tolerations",
        (Toleration(), Toleration("a", "", ""), Toleration("a", "NoExecute", "b")),
    ),
    "images": (
        {"initContainers": [{"image": "host:5000/a"}], "containers": [{"image": "b@sha256:0"}] * 2},
        "images",
        ("host:5000/a:latest", "b@sha256:0", "b@sha256:0"),
    ),
    "ports of containers and sidecars": (
        {
            "initContainers": [
                {"ports": [{"hostPort": 1}]},
                sidecar() | {"ports": [{"hostPort": 2, "protocol": "UDP", "hostIP": "10.0.0.1"}]},
            ],
            "containers": [{"ports": [{"containerPort": 80}, {"hostPort": 3}]}],
        },
        "ports",
        (HostPort(2, "UDP", "10.0.0.1"), HostPort(3)),
    ),
    "spread": (
        {
            "topologySpreadConstraints": [
                {"topologyKey": "host", "maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"},
                {
                    "topologyKey": "zone",
                    "maxSkew": 2,
                    "whenUnsatisfiable": "DoNotSchedule",
                    "labelSelector": {},
                    "matchLabelKeys": ["hash"],
                    "minDomains": 3,
                    "nodeAffinityPolicy": "Ignore",
                    "nodeTaintsPolicy": "Honor",
                },
            ]
        },
        "spread",
        (
            SpreadConstraint("host", 1, False),
            SpreadConstraint("zone", 2, True, (), ("hash",), 3, False, True),
        ),
    ),
    "a term defaults to the pod's namespace": (
        attracted(labelSelector=WEB, matchLabelKeys=["hash"]),
        "affinity",
        (AffinityTerm("zone", PodQuery(IS_WEB, ("shop",))),),
    ),
    "but not when it selects namespaces": (
        attracted(namespaceSelector={}),
        "affinity",
        (AffinityTerm("zone", PodQuery(None, (), ())),),
    ),
    "preferred anti-affinity": (
        {
            "affinity": {
                "podAntiAffinity": {
                    PREFERRED: [
                        {"weight": 9, "podAffinityTerm": {"topologyKey": "z", "namespaces": ["b", "a"]}}
                    ]
                }
            }
        },
        "affinity",
        (AffinityTerm("z", PodQuery(None, ("a", "b")), repels=True, weight=9),),
    ),
    "claims": ({"volumes": [{"persistentVolumeClaim": {"claimName": "data"}}] * 2}, "claims", ("data",)),
    "ephemeral volumes": ({"volumes": [{"name": "tmp", "ephemeral": {}}]}, "ephemeral_volumes", ("tmp",)),
    "disks": (
        {
            "volumes": [
                {"awsElasticBlockStore": {"volumeID": "v", "readOnly": True}},
                {"gcePersistentDisk": {"pdName": "v", "readOnly": True}},
                {"iscsi": {"iqn": "v"}},
                {"rbd": {"monitors": ["m1", "m2"], "image": "v", "readOnly": True}},
            ]
        },
        "disks",
        (
            Disk("ebs:v"),
            Disk("gce:v", True),
            Disk("iscsi:v"),
            Disk("rbd:m1/rbd/v", True),
            Disk("rbd:m2/rbd/v", True),
        ),
    ),
    "in-tree volumes attach, inline CSI volumes do not": (
        {
            "volumes": [
                {"awsElasticBlockStore": {"volumeID": "aws://zone/vol-1"}},
                {"azureDisk": {"diskURI": "uri"}},
                {"cinder": {"volumeID": "c"}},
                {"portworxVolume": {"volumeID": "p"}},
                {"csi": {"driver": "secrets"}},
            ]
        },
        "inline_attachables",
        (
            Attachable("ebs.csi.aws.com", "vol-1", "kubernetes.io/aws-ebs"),
            Attachable("disk.csi.azure.com", "uri", "kubernetes.io/azure-disk"),
            Attachable("cinder.csi.openstack.org", "c", "kubernetes.io/cinder"),
            Attachable("pxd.portworx.com", "p", "kubernetes.io/portworx-volume"),
        ),
    ),
}


@pytest.mark.parametrize(("spec", "field", "expected"), **table(FIELDS))
def test_spec_field(spec, field, expected):
    assert getattr(spec_of(**spec), field) == expected


def test_every_spec_survives_the_log():
    pods = [read("Pod", spec=spec) for spec, _, _ in FIELDS.values()]
    assert list(Facts.model_validate_json(Facts.of({"pods": pods}).model_dump_json()).pods) == pods


UNPARSABLE = [
    expression("a", "NotIn"),
    expression("a", "DoesNotExist", "x"),
    expression("a", "Gt", "many"),
    expression("a", "Gt", "-1"),
    expression("a", "Lt", "1", "2"),
    expression("a", "NotIn", "not a label"),
    expression("not/a/key", "DoesNotExist"),
]


@pytest.mark.parametrize("test", UNPARSABLE, ids=str)
def test_unparsable_node_term(test):
    required = spec_of(**requiring({"matchExpressions": [test, expression("b", "Exists")]}))
    assert (required.required_nodes, required.unsupported) == ((NodeTerm(),), ())
    assert spec_of(**preferring((1, [test]))).unsupported == (
        f"spec.affinity.nodeAffinity.{PREFERRED}[0].preference",
    )


def replica(name, **spec):
    app = container(cpu=1) | {"env": [{"name": "TOKEN", "value": name}], "args": [name]}
    app["volumeMounts"] = [{"name": f"kube-api-access-{name}"}]
    volumes = [{"name": f"kube-api-access-{name}", "projected": {}}]
    return {"containers": [app], "volumes": volumes, "hostname": name, **attracted(labelSelector=WEB), **spec}


def test_alike_pods_share_one_spec():
    running = {"containerStatuses": [{"name": "app", "resources": {"requests": {"cpu": "1"}}}]}
    pending = spec_of(**replica("a"))
    assert spec_of(running, **replica("b", nodeName="n1")) is pending
    assert spec_of(**replica("c", containers=[container(cpu="1000m")], tolerations=None)) is pending


def test_alike_pods_are_worked_out_once():
    assert excerpt({"spec": replica("a")}, bound=False) == excerpt({"spec": replica("b")}, bound=False)


def test_own_namespace_is_not_shared_across_namespaces():
    assert read("Pod", {"namespace": "blog"}, spec=replica("a")).spec.affinity[0].pods.namespaces == ("blog",)
    assert read("Pod", spec=replica("a")).spec.affinity[0].pods.namespaces == ("shop",)


def owned_by(api_version, kind, controller=True):
    return {
        "ownerReferences": [
            {"apiVersion": api_version, "kind": kind, "name": "web", "controller": controller}
        ]
    }


METADATA = {
    "uid": "u",
    "resourceVersion": "7",
    "generation": 2,
    "creationTimestamp": "1970-01-01T00:01:00Z",
    "labels": {"app": "web"},
    "annotations": {"note": "private"},
    **owned_by("apps/v1", "ReplicaSet"),
}
STATUS = {
    "nominatedNodeName": "n2",
    "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable", "message": "full"}],
}


def test_pending_pod():
    pod = read("Pod", METADATA, status=STATUS)
    assert pod == Pod(
        "shop/x",
        "u",
        pod.spec,
        {"app": "web"},
        controller="ReplicaSet/web",
        version="7",
        generation=2,
        created=60,
        owner="ReplicaSet/shop/web",
        nominated="n2",
        waiting=Waiting("Unschedulable", "full"),
    )


def test_bound_pod_keeps_nothing_that_churns():
    pod = read(
        "Pod", METADATA, spec={"nodeName": "n1"}, status=STATUS | {"startTime": "1970-01-01T01:00:09+01:00"}
    )
    assert pod == Pod("shop/x", "u", pod.spec, {"app": "web"}, "n1", started=9, controller="ReplicaSet/web")


@pytest.mark.parametrize(
    ("deleted", "reason", "preempted"),
    [
        (True, "PreemptionByScheduler", True),
        (True, "EvictionByEvictionAPI", False),
        (False, "PreemptionByScheduler", False),
    ],
)
def test_preempted(deleted, reason, preempted):
    metadata = {"deletionTimestamp": "1970-01-01T00:00:00Z" if deleted else None}
    status = {"conditions": [{"type": "DisruptionTarget", "status": "True", "reason": reason}]}
    pod = read("Pod", metadata, spec={"nodeName": "n1"}, status=status)
    assert pod == replace(pod, terminating=deleted, preempted=preempted)


@pytest.mark.parametrize(
    ("metadata", "owner"),
    [
        (owned_by("apps/v1", "StatefulSet"), "StatefulSet/shop/web"),
        (owned_by("v1", "ReplicationController"), "ReplicationController/shop/web"),
        (owned_by("apps/v1", "ReplicaSet", controller=False), ""),
        (owned_by("apps.kruise.io/v1beta1", "StatefulSet"), ""),
        (owned_by("batch/v1", "Job"), ""),
    ],
)
def test_owner(metadata, owner):
    assert read("Pod", metadata).owner == owner


@pytest.mark.parametrize("node", ["", "n1"])
@pytest.mark.parametrize(
    ("metadata", "controller"),
    [
        (owned_by("batch/v1", "Job"), "Job/web"),
        (owned_by("apps.kruise.io/v1beta1", "StatefulSet"), "StatefulSet/web"),
        (owned_by("apps/v1", "ReplicaSet", controller=False), ""),
        ({}, ""),
    ],
)
def test_controller_of_any_kind_pending_or_bound(metadata, controller, node):
    assert read("Pod", metadata, spec={"nodeName": node}).controller == controller


@pytest.mark.parametrize("phase", ["Succeeded", "Failed"])
def test_finished_pod_is_no_fact(phase):
    assert read("Pod", status={"phase": phase}) is None
