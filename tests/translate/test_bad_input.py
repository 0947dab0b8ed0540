from copy import deepcopy

import pytest

from berth.manifest.errors import BadField
from berth_watcher.translate.pods import read_pod, unreadable_pod
from berth_watcher.translate.resources import BY_API_KIND
from tests.translate.builders import container, read, table
from tests.translate.test_pods import FIELDS, METADATA, REQUIRED, STATUS, attracted, expression, requiring
from tests.translate.test_requests import RESIZES
from tests.translate.test_resources import OBJECTS

BAD_PODS = {
    "spec.containers[1].resources.requests.cpu": (
        {"spec": {"containers": [container(), container(cpu="lots")]}},
        "should be a quantity",
    ),
    "spec": ({"spec": []}, "should be a mapping"),
    "spec.containers": ({"spec": {"containers": {}}}, "should be a list"),
    "spec.priority": ({"spec": {"priority": True}}, "should be a whole number"),
    "spec.nodeSelector.gpu": ({"spec": {"nodeSelector": {"gpu": True}}}, "quote it"),
    "spec.tolerations[0].operator": ({"spec": {"tolerations": [{"operator": "exists"}]}}, "'Exists'"),
    "spec.volumes[1].persistentVolumeClaim.claimName": (
        {"spec": {"volumes": [{"emptyDir": {}}, {"persistentVolumeClaim": {}}]}},
        "is required",
    ),
    f"spec.affinity.nodeAffinity.{REQUIRED}.nodeSelectorTerms[0].matchExpressions[0].operator": (
        {"spec": requiring({"matchExpressions": [expression("a", "Equals", "b")]})},
        "'In'",
    ),
    f"spec.affinity.podAffinity.{REQUIRED}[0].labelSelector.matchExpressions[0]": (
        {"spec": attracted(labelSelector={"matchExpressions": [expression("a", "In")]})},
        "In needs values",
    ),
    "metadata.name": ({"metadata": {"name": ""}}, "should not be empty"),
    "metadata.namespace": ({"metadata": {"namespace": "a/b"}}, "should match"),
    "metadata.labels.version": ({"metadata": {"labels": {"version": 1.0}}}, "quote it"),
    "status.startTime": ({"status": {"startTime": "2025-01-31"}}, "should be a time"),
}


@pytest.mark.parametrize("field", BAD_PODS)
def test_bad_field_is_named(field):
    fields, problem = BAD_PODS[field]
    with pytest.raises(BadField, match=problem) as caught:
        read("Pod", **fields)
    assert caught.value.field == field


def spoiled(value):
    """Every copy of the value with one part of it replaced by something odd, or removed."""
    yield from (None, True, -1, 10**30, 1.5, "", "odd", [], [None], {}, {"odd": []})
    if isinstance(value, dict):
        for key, child in value.items():
            yield {name: kept for name, kept in value.items() if name != key}
            yield from (value | {key: variant} for variant in spoiled(child))
    elif isinstance(value, list):
        for index, child in enumerate(value):
            yield from ([*value[:index], variant, *value[index + 1 :]] for variant in spoiled(child))


SAMPLES = {
    **{name: (kind, fields) for name, (kind, fields, _) in OBJECTS.items()},
    **{name: ("Pod", {"spec": spec}) for name, (spec, _, _) in FIELDS.items()},
    **{
        name: ("Pod", {"spec": {"nodeName": "n", **spec}, "status": status})
        for name, (spec, status, _) in RESIZES.items()
    },
    "pending pod": ("Pod", {"metadata": METADATA, "status": STATUS}),
}


@pytest.mark.parametrize(("kind", "fields"), **table(SAMPLES))
def test_any_damage_gives_a_fact_or_a_bad_field(kind, fields):
    refused = []
    for obj in spoiled(fields | {"metadata": {"name": "x", **fields.get("metadata", {})}}):
        try:
            BY_API_KIND[kind].read(obj)
        except BadField as error:
            refused.append((obj, error))
    assert refused
    for obj, error in refused:
        if kind == "Pod" and error.field not in ("", "metadata", "metadata.name"):
            assert error.field in unreadable_pod(obj, error).spec.unsupported


def salvage(**spec):
    obj = {"metadata": {"name": "x", "uid": "u", "resourceVersion": "7"}, "spec": spec}
    before = deepcopy(obj)
    with pytest.raises(BadField) as caught:
        read_pod(obj)
    pod = unreadable_pod(obj, caught.value)
    assert obj == before
    return pod


def test_unreadable_pending_pod_stays_with_its_scheduler():
    pod = salvage(schedulerName="berth", tolerations=[{"operator": "Near"}])
    assert (pod.key, pod.uid, pod.version, pod.node) == ("default/x", "u", "7", "")
    assert (pod.spec.scheduler, pod.spec.unsupported) == ("berth", ("spec.tolerations[0].operator",))


def test_unreadable_bound_pod_holds_all_that_can_be_read():
    spread = {"topologyKey": "zone", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    pod = salvage(
        nodeName="n1",
        containers=[container(cpu="lots", memory=5), "odd", container(cpu=1)],
        topologySpreadConstraints=[{"topologyKey": 1}, spread],
    )
    assert (pod.node, pod.spec.requests) == ("n1", {"cpu": 1000, "memory": 5})
    assert [constraint.topology_key for constraint in pod.spec.spread] == ["zone"]
