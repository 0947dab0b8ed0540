import pytest

from berth.events import KINDS
from berth.facts.cluster import Budget, Namespace, Node, Owner, Service
from berth.facts.pods import Attachable
from berth.facts.selectors import NodeTerm, Requirement, Taint, selector_of
from berth.facts.storage import Attachment, Capacity, Claim, CsiDriver, CsiNode, StorageClass, Volume
from berth_watcher.translate.resources import BY_API_KIND, RESOURCES
from tests.translate.builders import read, table

WEB = {"app": "web"}
IN_ZONE = (NodeTerm((Requirement("zone", "In", ("a",)),)),)
BETA_CLASS = {"volume.beta.kubernetes.io/storage-class": "old"}
OBJECTS = {
    "node": (
        "Node",
        {
            "metadata": {"labels": WEB},
            "spec": {"unschedulable": True, "taints": [{"key": "gpu", "effect": "NoSchedule"}]},
            "status": {
                "allocatable": {"cpu": "3.5", "memory": "1Ki", "pods": "110", "hugepages-1Gi": "0"},
                "images": [{"names": ["a:1", "a@sha256:0"], "sizeBytes": 5}, {"names": None}],
            },
        },
        Node(
            "x",
            0,
            WEB,
            (Taint("gpu", "NoSchedule"),),
            True,
            {"cpu": 3500, "memory": 1024, "pods": 110},
            {"a:1": 5, "a@sha256:0": 5},
        ),
    ),
    "bare node": ("Node", {"spec": None}, Node("x")),
    "namespace": ("Namespace", {"metadata": {"labels": WEB}}, Namespace("x", WEB)),
    "service": ("Service", {"spec": {"selector": WEB}}, Service("shop/x", selector_of(WEB))),
    "service with no selector": ("Service", {"spec": {"selector": {}}}, None),
    "replica set": (
        "ReplicaSet",
        {
            "spec": {
                "selector": {"matchLabels": WEB, "matchExpressions": [{"key": "a", "operator": "Exists"}]}
            }
        },
        Owner("ReplicaSet/shop/x", (Requirement("a", "Exists"), *selector_of(WEB))),
    ),
    "stateful set": ("StatefulSet", {}, Owner("StatefulSet/shop/x", ())),
    "replication controller": (
        "ReplicationController",
        {"spec": {"selector": WEB}},
        Owner("ReplicationController/shop/x", selector_of(WEB)),
    ),
    "budget": (
        "PodDisruptionBudget",
        {
            "spec": {"selector": {}},
            "status": {"disruptionsAllowed": 2, "disruptedPods": {"p": "1970-01-01T00:00:00Z"}},
        },
        Budget("shop/x", (), 2, ("p",)),
    ),
    "budget with no selector": ("PodDisruptionBudget", {}, Budget("shop/x", None)),
    "volume": (
        "PersistentVolume",
        {
            "metadata": {"resourceVersion": "3", "labels": WEB},
            "spec": {
                "storageClassName": "fast",
                "capacity": {"storage": "1Ki"},
                "accessModes": ["ReadWriteOnce"],
                "volumeMode": "Block",
                "volumeAttributesClassName": "gold",
                "nodeAffinity": {
                    "required": {
                        "nodeSelectorTerms": [
                            {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a"]}]}
                        ]
                    }
                },
                "claimRef": {"namespace": "shop", "name": "data", "uid": "u"},
                "csi": {"driver": "d", "volumeHandle": "h"},
            },
            "status": {"phase": "Bound"},
        },
        Volume(
            "x",
            "3",
            "fast",
            1024,
            ("ReadWriteOnce",),
            "Block",
            "gold",
            WEB,
            IN_ZONE,
            "shop/data",
            "u",
            attachable=Attachable("d", "h"),
        ),
    ),
    "hand-written regional disk": (
        "PersistentVolume",
        {
            "metadata": {
                "annotations": BETA_CLASS,
                "labels": {"topology.kubernetes.io/zone": "eu-w1-a__eu-w1-b"},
            },
            "spec": {"gcePersistentDisk": {"pdName": "d"}},
        },
        Volume(
            "x",
            "",
            "old",
            labels={"topology.kubernetes.io/zone": "eu-w1-a__eu-w1-b"},
            available=True,
            attachable=Attachable(
                "pd.csi.storage.gke.io", "projects/UNSPECIFIED/regions/eu-w1/disks/d", "kubernetes.io/gce-pd"
            ),
        ),
    ),
    "bound claim": (
        "PersistentVolumeClaim",
        {
            "metadata": {
                "uid": "u",
                "resourceVersion": "3",
                "deletionTimestamp": "1970-01-01T00:00:00Z",
                "ownerReferences": [{"uid": "other"}, {"uid": "pod", "controller": True}],
                "annotations": {
                    "pv.kubernetes.io/bind-completed": "yes",
                    "volume.kubernetes.io/selected-node": "n1",
                    **BETA_CLASS,
                },
            },
            "spec": {
                "storageClassName": "new",
                "volumeName": "v",
                "resources": {"requests": {"storage": 5}},
                "selector": {"matchLabels": WEB},
            },
            "status": {"phase": "Lost"},
        },
        Claim(
            "shop/x",
            "u",
            "3",
            "old",
            5,
            selector=selector_of(WEB),
            volume="v",
            bound=True,
            selected_node="n1",
            lost=True,
            terminating=True,
            controller_uid="pod",
        ),
    ),
    "claim that only names a volume": (
        "PersistentVolumeClaim",
        {"spec": {"volumeName": "v", "storageClassName": "new"}},
        Claim("shop/x", "", "", "new", volume="v"),
    ),
    "storage class": (
        "StorageClass",
        {
            "provisioner": "d",
            "volumeBindingMode": "WaitForFirstConsumer",
            "allowedTopologies": [{"matchLabelExpressions": [{"key": "zone", "values": ["a"]}]}],
        },
        StorageClass("x", "d", True, IN_ZONE),
    ),
    "storage class for anywhere": (
        "StorageClass",
        {"provisioner": "d", "allowedTopologies": []},
        StorageClass("x", "d"),
    ),
    "CSI node": (
        "CSINode",
        {
            "metadata": {"annotations": {"storage.alpha.kubernetes.io/migrated-plugins": "b,a"}},
            "spec": {"drivers": [{"name": "full", "allocatable": {"count": 0}}, {"name": "unlimited"}]},
        },
        CsiNode("x", {"full": 0}, ("a", "b"), ("full", "unlimited")),
    ),
    "CSI driver": ("CSIDriver", {"spec": {"storageCapacity": True}}, CsiDriver("x", True)),
    "capacity": (
        "CSIStorageCapacity",
        {"storageClassName": "c", "nodeTopology": {}, "capacity": "9", "maximumVolumeSize": "0"},
        Capacity("shop/x", "c", (), 0),
    ),
    "unknown capacity": (
        "CSIStorageCapacity",
        {"storageClassName": "c"},
        Capacity("shop/x", "c", None, None),
    ),
    "attachment": (
        "VolumeAttachment",
        {"spec": {"attacher": "d", "nodeName": "n1", "source": {"persistentVolumeName": "v"}}},
        Attachment("x", "d", "n1", "v"),
    ),
    "attachment of an inline volume": (
        "VolumeAttachment",
        {"spec": {"attacher": "d", "nodeName": "n1", "source": {"inlineVolumeSpec": {}}}},
        None,
    ),
}


@pytest.mark.parametrize(("kind", "fields", "expected"), **table(OBJECTS))
def test_fact(kind, fields, expected):
    assert read(kind, **fields) == expected
    if expected:
        assert BY_API_KIND[kind].key({"metadata": {"namespace": "shop", "name": "x"}}) == expected.key


def test_every_kind_of_fact_has_a_source():
    assert {resource.kind for resource in RESOURCES} == set(KINDS)


async def test_a_real_api_server_lists_each_resource(control_plane):
    async with control_plane.client() as client:
        for resource in RESOURCES:
            listing = await client.request("GET", resource.path, query=dict(resource.query))
            assert listing["kind"] == f"{resource.api_kind}List"
