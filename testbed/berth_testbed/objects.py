"""Builders of Kubernetes objects as plain dicts, which hide whatever a test is not about."""

from collections.abc import Mapping, Sequence
from typing import Any

Object = dict[str, Any]
Labels = Mapping[str, str]

HOSTNAME = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
IMAGE = "registry.k8s.io/pause:3.10"


def node(
    name: str,
    *,
    cpu: str | int = 4,
    memory: str | int = "16Gi",
    pods: int = 110,
    resources: Mapping[str, str | int] | None = None,
    zone: str | None = None,
    labels: Labels | None = None,
    taints: Sequence[Object] = (),
    unschedulable: bool = False,
    images: Mapping[str, int] | None = None,
) -> Object:
    """A ready node. `resources` are further allocatable ones, and `images` maps names to sizes in bytes."""
    allocatable = _quantities({"cpu": cpu, "memory": memory, "pods": pods, **(resources or {})})
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": _present({HOSTNAME: name, ZONE: zone}) | dict(labels or {})},
        "spec": _present({"taints": list(taints), "unschedulable": unschedulable}),
        "status": _present(
            {
                "capacity": dict(allocatable),
                "allocatable": allocatable,
                "conditions": [{"type": "Ready", "status": "True"}],
                "images": [{"names": [image], "sizeBytes": size} for image, size in (images or {}).items()],
            }
        ),
    }


def pod(
    name: str,
    *,
    namespace: str = "default",
    cpu: str | int | None = "100m",
    memory: str | int | None = "128Mi",
    resources: Mapping[str, str | int] | None = None,
    labels: Labels | None = None,
    image: str = IMAGE,
    host_ports: Sequence[int] = (),
    owner: Object | None = None,
    **spec: Any,
) -> Object:
    """A pod of one container. Other keywords are fields of its spec, such as `nodeName` or `affinity`.

    `resources` are further requests, set as limits too because the API server demands it of extended ones.
    """
    limits = _quantities(resources or {})
    requests = _quantities({"cpu": cpu, "memory": memory}) | limits
    container = {
        "name": "main",
        "image": image,
        "resources": _present({"requests": requests, "limits": limits}),
        "ports": [{"containerPort": port, "hostPort": port} for port in host_ports],
    }
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": dict(labels or {}),
        "ownerReferences": owner and [_controller_reference(owner)],
    }
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": _present(metadata),
        "spec": {"containers": [_present(container)], **spec},
    }


def deployment(name: str, *, replicas: int = 1, labels: Labels | None = None, **pod_options: Any) -> Object:
    """A Deployment of `pod(**pod_options)`, labelled `app: <name>` unless `labels` are given."""
    labels = labels or {"app": name}
    template = pod(name, **pod_options)
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": template["metadata"],
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": dict(labels)},
            "template": {"metadata": {"labels": dict(labels)}, "spec": template["spec"]},
        },
    }


def replica_set(name: str, **deployment_options: Any) -> Object:
    return deployment(name, **deployment_options) | {"kind": "ReplicaSet"}


def namespace(name: str, *, labels: Labels | None = None) -> Object:
    return {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": dict(labels or {})}}


def taint(key: str, value: str = "", effect: str = "NoSchedule") -> Object:
    return _present({"key": key, "value": value, "effect": effect})


def term(labels: Labels, topology_key: str = HOSTNAME) -> Object:
    """A pod affinity term that selects pods with these labels."""
    return {"labelSelector": {"matchLabels": dict(labels)}, "topologyKey": topology_key}


def anti_affinity(labels: Labels, topology_key: str = HOSTNAME) -> Object:
    """A pod's `affinity` that forbids sharing a domain with pods that have these labels."""
    return {
        "podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term(labels, topology_key)]}
    }


def spread(labels: Labels, topology_key: str = ZONE, *, max_skew: int = 1, hard: bool = True) -> Object:
    """One of a pod's `topologySpreadConstraints`."""
    when_unsatisfiable = "DoNotSchedule" if hard else "ScheduleAnyway"
    return term(labels, topology_key) | {"maxSkew": max_skew, "whenUnsatisfiable": when_unsatisfiable}


def _controller_reference(owner: Object) -> Object:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
    }


def _quantities(amounts: Mapping[str, str | int | None]) -> dict[str, str]:
    return {resource: str(amount) for resource, amount in amounts.items() if amount is not None}


def _present(fields: Object) -> Object:
    """Leave out empty fields, as the API server does."""
    return {key: value for key, value in fields.items() if value}
