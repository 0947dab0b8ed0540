import pytest

from tests.translate.builders import container, sidecar, spec_of, table

MI = 2**20
REQUESTS = {
    "containers add up": ({"containers": [container(cpu=1), container(cpu="250m")]}, {"cpu": 1250}),
    "the largest init container counts, resource by resource": (
        {
            "initContainers": [container(cpu=2), container(memory=5)],
            "containers": [container(cpu=1, memory=9)],
        },
        {"cpu": 2000, "memory": 9},
    ),
    "a sidecar runs beside a later init container": (
        {"initContainers": [sidecar(cpu=1), container(cpu=2)], "containers": [container(cpu=1)]},
        {"cpu": 3000},
    ),
    "but not beside an earlier one": (
        {"initContainers": [container(cpu=3), sidecar(cpu=1)], "containers": [container(cpu=1)]},
        {"cpu": 3000},
    ),
    "a sidecar runs beside the app": (
        {"initContainers": [sidecar(cpu=1)], "containers": [container(cpu=1)]},
        {"cpu": 2000},
    ),
    "ephemeral containers add nothing": ({"ephemeralContainers": [container(cpu=1)]}, {}),
    "limits are not requests": ({"containers": [{"resources": {"limits": {"cpu": 1}}}]}, {}),
    "pod-level requests replace, and overhead is added": (
        {
            "containers": [container(cpu=1, memory=7)],
            "resources": {"requests": {"cpu": 4, "hugepages-2Mi": "2Mi", "example.com/gpu": 1}},
            "overhead": {"cpu": "10m"},
        },
        {"cpu": 4010, "memory": 7, "hugepages-2Mi": 2 * MI},
    ),
    "rounding happens once": ({"containers": [container(memory="400m")] * 2}, {"memory": 1}),
    "zero is left out": ({"containers": [container(cpu=0, memory=None)]}, {}),
    "only tracked resources are kept": (
        {"containers": [container(**{"example.com/gpu": 2, "ephemeral-storage": "1k", "pods": 1, "gpu": 1})]},
        {"example.com/gpu": 2, "ephemeral-storage": 1000},
    ),
    "sums are capped": (
        {"containers": [container(cpu="7Ei", memory=10**30)] * 2},
        {"cpu": 2**63 - 1, "memory": 2**63 - 1},
    ),
}


@pytest.mark.parametrize(("spec", "expected"), **table(REQUESTS))
def test_requests(spec, expected):
    assert spec_of(**spec).requests == expected


PADDED = {
    "each container is padded": ({"containers": [container(), container(cpu=1)]}, (1100, 400), (1100, 400)),
    "init containers too": (
        {"initContainers": [container()], "containers": [container(cpu="1m", memory="1Mi")]},
        (100, 200),
        (100, 200),
    ),
    "an explicit zero stays": ({"containers": [container(cpu=0)]}, (0, 200), (0, 200)),
    "pod-level requests count only once placed": (
        {"resources": {"requests": {"cpu": 2}}},
        (2000, 200),
        (100, 200),
    ),
    "with them, a resource named anywhere is not padded": (
        {"resources": {"requests": {"cpu": 2}}, "containers": [container(memory="1Mi"), container()]},
        (2000, 1),
        (200, 201),
    ),
}


@pytest.mark.parametrize(("spec", "padded", "scored"), **table(PADDED))
def test_padding(spec, padded, scored):
    fact = spec_of(**spec)
    found = [
        (each.get("cpu", 0), each["memory"] // MI) for each in (fact.padded_requests, fact.scored_requests)
    ]
    assert found == [padded, scored]


def granted(actual, allocated, name="app"):
    return {
        "name": name,
        "resources": {"requests": {"cpu": actual}},
        "allocatedResources": {"cpu": allocated},
    }


INFEASIBLE = [{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]
RESIZES = {
    "growing holds the new size": ({}, {"containerStatuses": [granted(1, 1)]}, 2000),
    "shrinking holds the old size": ({}, {"containerStatuses": [granted(3, 2)]}, 3000),
    "an allocation counts": ({}, {"containerStatuses": [granted(1, 4)]}, 4000),
    "an infeasible size does not": (
        {},
        {"containerStatuses": [granted(1, 1)], "conditions": INFEASIBLE},
        1000,
    ),
    "a status without resources is ignored": (
        {},
        {"containerStatuses": [{"name": "app", "allocatedResources": {"cpu": 9}}]},
        2000,
    ),
    "sidecars resize": (
        {"initContainers": [sidecar(cpu=1)]},
        {"initContainerStatuses": [granted(3, 3, "proxy")]},
        5000,
    ),
    "other init containers do not": (
        {"initContainers": [container("setup", cpu=1)]},
        {"initContainerStatuses": [granted(9, 9, "setup")]},
        2000,
    ),
    "whole pods resize": ({"resources": {"requests": {"cpu": 3}}}, granted(5, 4), 5000),
    "CPU that comes with devices counts": (
        {},
        {"nodeAllocatableResourceClaimStatuses": [{"resources": {"cpu": 4}}]},
        6000,
    ),
    "a pending pod asks for its spec": ({"nodeName": ""}, {"containerStatuses": [granted(3, 3)]}, 2000),
}


@pytest.mark.parametrize(("spec", "status", "cpu"), **table(RESIZES))
def test_resize(spec, status, cpu):
    assert spec_of(status, **{"nodeName": "n1", "containers": [container(cpu=2)], **spec}).requests == {
        "cpu": cpu
    }
