"""Facts that say only what a case is about."""

from dataclasses import fields

import pytest

from berth.facts.cluster import Node
from berth.facts.pods import AffinityTerm, Pod, PodQuery, PodSpec, SpreadConstraint, shared
from berth.facts.selectors import NodeTerm, Requirement, selector_of
from berth.facts.storage import Claim, StorageClass, Volume

HOST = "kubernetes.io/hostname"
ZONE = "topology.kubernetes.io/zone"
MIB, GIB = 2**20, 2**30
SPEC_FIELDS = {field.name for field in fields(PodSpec)}

LOCAL = StorageClass("local", "kubernetes.io/no-provisioner", waits_for_consumer=True)
DYNAMIC = StorageClass("dynamic", "csi.example.com", waits_for_consumer=True)


def cases(names, table):
    return pytest.mark.parametrize(names, list(table.values()), ids=list(table))


def node(name, zone=None, *, cpu=4000, memory=8 * GIB, pods=110, extra=(), labels=(), **rest):
    labels = {HOST: name, **({ZONE: zone} if zone else {}), **dict(labels)}
    return Node(
        name, labels=labels, allocatable={"cpu": cpu, "memory": memory, "pods": pods, **dict(extra)}, **rest
    )


def pod(name="new", on="", *, app=None, namespace="shop", cpu=0, memory=0, extra=(), labels=(), **rest):
    """Other arguments are fields of the pod or of its spec."""
    requests = {
        key: amount for key, amount in {"cpu": cpu, "memory": memory, **dict(extra)}.items() if amount
    }
    padded = {"cpu": 100, "memory": 200 * MIB} | requests
    given = {key: rest.pop(key) for key in SPEC_FIELDS & set(rest)}
    spec = shared(PodSpec(requests=requests, padded_requests=padded, scored_requests=padded, **given))
    labels = {**({"app": app} if app else {}), **dict(labels)}
    return Pod(f"{namespace}/{name}", rest.pop("uid", f"uid-{name}"), spec, labels, on, **rest)


def replicas(name, count, **rest):
    return [pod(f"{name}-{number}", **rest) for number in range(count)]


def of_app(app):
    return selector_of({"app": app})


def where(key, operator, *values):
    return NodeTerm((Requirement(key, operator, values),))


def named(*names):
    return tuple(NodeTerm(names=(Requirement("metadata.name", "In", (name,)),)) for name in names)


def spread(key, app="web", max_skew=1, hard=True, **rest):
    return SpreadConstraint(key, max_skew, hard, of_app(app), **rest)


def near(app, key=HOST, weight=None, repels=False, namespaces=("shop",), namespace_selector=None):
    return AffinityTerm(key, PodQuery(of_app(app), namespaces, namespace_selector), repels, weight)


def away_from(app, key=HOST, weight=None, **rest):
    return near(app, key, weight, repels=True, **rest)


def claim(name="data", storage_class="local", request=GIB, access_modes=("ReadWriteOnce",), **rest):
    rest.setdefault("bound", bool(rest.get("volume")))
    return Claim(f"shop/{name}", f"uid-{name}", "", storage_class, request, access_modes, **rest)


def volume(name="pv", on=None, storage_class="local", capacity=GIB, access_modes=("ReadWriteOnce",), **rest):
    rest.setdefault("available", not rest.get("claim"))
    reach = (where(HOST, "In", on),) if on else None
    return Volume(name, "", storage_class, capacity, access_modes, required_nodes=reach, **rest)
