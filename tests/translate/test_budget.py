"""No object can outgrow a record, and a pod past a limit still takes what it took."""

import pytest

from berth.cluster.world import World
from berth.events import Facts
from berth.facts.pods import AffinityTerm, HostPort, Pod, PodQuery
from berth.facts.selectors import selector_of
from berth.log.interface import MAX_RECORD_BYTES
from berth.manifest.errors import BadField
from berth_watcher.translate.spec_cache import SpecCache
from tests.rules.builders import HOST, ZONE, node
from tests.stages.harness import Stack
from tests.translate.builders import container, read, spec_of, table
from tests.translate.test_pods import REQUIRED, attracted, expression, requiring


def names(count):
    return [f"n{number}" for number in range(count)]


def repelled(*terms):
    return {"affinity": {"podAntiAffinity": {REQUIRED: list(terms)}}}


def term(key=HOST, **labels):
    return {"topologyKey": key, "labelSelector": {"matchLabels": labels}}


def rbd(count, image="i" * 4500):
    return {"volumes": [{"rbd": {"monitors": names(count), "image": image}}]}


def record_size(pod):
    return len(Facts.of({"pods": [pod]}).model_dump_json().encode())


SPREAD = {"topologyKey": ZONE, "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
LIMITS = {
    "terms in spec.affinity": (128, lambda n: repelled(*(term(app=name) for name in names(n)))),
    "namespaces in spec.affinity": (4096, lambda n: attracted(namespaces=names(n))),
    "spec.topologySpreadConstraints": (32, lambda n: {"topologySpreadConstraints": [SPREAD] * n}),
    "nodeAffinity": (5000, lambda n: requiring(*[{"matchExpressions": [expression("a", "Exists")]}] * n)),
    "spec.nodeSelector": (64, lambda n: {"nodeSelector": dict.fromkeys(names(n), "")}),
    "spec.tolerations": (1024, lambda n: {"tolerations": [{"key": name} for name in names(n)]}),
    "resources": (64, lambda n: {"containers": [container(**{f"a.io/{name}": 1 for name in names(n)})]}),
    "host ports": (2048, lambda n: {"containers": [{"ports": [{"hostPort": i + 1} for i in range(n)]}]}),
    "claims": (256, lambda n: {"volumes": [{"persistentVolumeClaim": {"claimName": x}} for x in names(n)]}),
    "inline disks": (256, rbd),
}


@pytest.mark.parametrize("what", LIMITS)
def test_a_limit_may_be_reached_and_is_named_once_passed(what):
    limit, build = LIMITS[what]
    assert spec_of(**build(limit)).unsupported == ()
    (excess,) = spec_of(**build(limit + 1)).unsupported
    assert excess.startswith(f"more than {limit:,} ")
    assert what in excess


def test_a_pod_may_list_every_host_of_a_large_cluster():
    hosts = [f"ip-10-0-{name}.eu-central-1.compute.internal" for name in names(5000)]
    assert spec_of(**requiring({"matchExpressions": [expression(HOST, "In", *hosts)]})).unsupported == ()


def test_a_pending_pod_over_budget_waits_and_says_why():
    stack = Stack(node("n"), read("Pod", {"uid": "u"}, spec=rbd(2000))).run()
    assert stack.order == []
    assert "more than 256 inline disks in spec.volumes" in stack.pod("x").waiting.message


# Each character takes six bytes in JSON.
LONG = "\x01" * 1_400_000
OWNER = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": LONG, "controller": True}
HUGE = {
    "monitors times image": {"spec": rbd(2000)},
    "image": {"spec": {"containers": [{"image": LONG}]}},
    "scheduler": {"spec": {"schedulerName": LONG}},
    "host address": {"spec": {"containers": [{"ports": [{"hostPort": 1, "hostIP": LONG}]}]}},
    "disk": {"spec": {"volumes": [{"gcePersistentDisk": {"pdName": LONG}}]}},
    "selector": {"spec": repelled(term(app=LONG))},
    "owner": {"metadata": {"ownerReferences": [OWNER]}},
    "labels": {"metadata": {"labels": dict.fromkeys(names(20_000), "v" * 63)}},
    "condition": {
        "status": {
            "conditions": [{"type": "PodScheduled", "status": "False", "reason": LONG, "message": LONG}]
        }
    },
}


@pytest.mark.parametrize("fields", **table(HUGE))
def test_no_part_of_a_pod_can_fill_a_record(fields):
    assert record_size(read("Pod", **fields)) < MAX_RECORD_BYTES // 8


def test_too_many_labels_are_named():
    pod = read("Pod", {"labels": dict.fromkeys(names(1025), "")})
    assert pod.spec.unsupported == ("more than 1,024 labels in metadata.labels",)


def test_long_images_still_tell_disks_apart():
    one, same, other = (spec_of(**rbd(1, "i" * 4500 + end)).disks for end in "aab")
    assert one == same != other


def test_a_bound_pod_over_budget_keeps_what_it_takes():
    app = container(cpu=1, memory=5) | {"ports": [{"hostPort": 80}]}
    small = {"nodeName": "n", "priority": 7, "containers": [app], **repelled(term(app="a"), term(app="b"))}
    spec = spec_of(**small, **rbd(2000))
    assert (spec.priority, spec.requests, spec.ports) == (7, {"cpu": 1000, "memory": 5}, (HostPort(80),))
    assert spec.affinity == spec_of(**small).affinity


def test_anti_affinity_over_budget_is_merged_by_topology_key():
    terms = [term(key, team="a", app=name) for key in (HOST, ZONE) for name in names(100)]
    query = PodQuery(selector_of({"team": "a"}), ("shop",))
    assert spec_of(nodeName="n", **repelled(*terms)).affinity == (
        AffinityTerm(HOST, query, repels=True),
        AffinityTerm(ZONE, query, repels=True),
    )


@pytest.mark.parametrize("where", [{"namespaces": names(5000)}, {"namespaceSelector": {}}])
def test_merged_anti_affinity_repels_no_fewer_pods(where):
    terms = [*(term(key, app="a") for key in names(200)), term(app="a"), term(app="b") | where]
    spec = spec_of(nodeName="n", **repelled(*terms))
    (merged,) = (found for found in spec.affinity if found.topology_key == HOST)
    for key, app in (("shop/x", "a"), ("n7/x", "b")):
        assert World().selects(merged.pods, Pod(key, "", spec, {"app": app}))


@pytest.mark.parametrize(
    ("kind", "fields"),
    [
        ("Node", {"status": {"images": [{"names": [LONG]}]}}),
        ("PersistentVolume", {"spec": {"csi": {"driver": "d", "volumeHandle": LONG}}}),
        ("Service", {"spec": {"selector": dict.fromkeys(names(100_000), "")}}),
    ],
)
def test_any_other_fact_that_could_fill_a_record_is_refused(kind, fields):
    with pytest.raises(BadField, match="more than 4,194,304 bytes"):
        read(kind, **fields)


def test_the_spec_cache_keeps_only_the_specs_in_use():
    cache = SpecCache()
    specs = [cache.spec({"spec": {"containers": [{"image": name}]}}, "", False, ()) for name in names(20)]
    assert len(cache) == 20
    del specs[3:]
    assert len(cache) == 3
