"""Whatever stands in a field, the input is either read or refused with a message."""

import orjson
import pytest

from berth_cli.flags import BadInput
from berth_testbed.objects import anti_affinity, deployment, node, pod, replica_set, taint
from tests.plan import builders as make

WRONG_VALUES = [None, "", "a/b", -1, 2**40, 1.5, True, [], [None], {}, {"a": []}]
EPHEMERAL = {"name": "tmp", "ephemeral": {"volumeClaimTemplate": {"spec": make.claim("c")["spec"]}}}
RICH = {
    "affinity": anti_affinity({"app": "x"}),
    "host_ports": [80],
    "hostNetwork": True,
    "tolerations": [{"key": "a", "operator": "Exists"}],
    "volumes": [EPHEMERAL],
    "priorityClassName": "system-node-critical",
}
RUNTIME = {"overhead": {"podFixed": {"cpu": 1}}, "scheduling": {"tolerations": [{"key": "a"}]}}
LIMITS = {"limits": [{"type": "Container", "default": {"cpu": 1}}]}
SETTING = [node("n"), pod("p", cpu=None, labels={"app": "x"}), make.claim("c")]
OBJECTS = [
    node("m", taints=[taint("a")]),
    make.changed(pod("x", **RICH), spec={"resources": {"limits": {"cpu": 1}}}),
    make.owned(pod("x", nodeName="n"), "ReplicaSet", "x"),
    deployment("x", **RICH),
    make.owned(replica_set("x"), "Deployment", "x"),
    make.stateful_set("x", claims=["data"]),
    make.daemon_set("x", **RICH),
    make.job("x", {"succeeded": 1, "completedIndexes": "0"}, completions=3, completionMode="Indexed"),
    make.priority_class("x", 1, globalDefault=True, preemptionPolicy="Never"),
    make.api_object("node.k8s.io/v1", "RuntimeClass", "x", **RUNTIME),
    make.api_object("v1", "LimitRange", "x", spec=LIMITS),
    make.storage_class("x", "Immediate"),
    make.claim("x"),
    make.volume("x", node="n"),
    make.budget("x", {"app": "x"}, minAvailable="50%"),
]


def spoilt(value):
    """Copies of the value, each wrong in one place."""
    yield from WRONG_VALUES
    if isinstance(value, dict):
        yield from (value | {name: wrong} for name in value for wrong in spoilt(value[name]))
    elif isinstance(value, list):
        yield from ([wrong, *value[1:]] for item in value[:1] for wrong in spoilt(item))


@pytest.mark.parametrize("original", OBJECTS, ids=lambda obj: obj["kind"])
def test_no_value_causes_a_traceback(original):
    refusals = []
    for document in spoilt(original):
        try:
            make.pods(*SETTING, orjson.loads(orjson.dumps(document)))
        except BadInput as error:
            refusals.append(str(error))
    assert refusals
    assert all(message.startswith("test.yaml: ") for message in refusals)
