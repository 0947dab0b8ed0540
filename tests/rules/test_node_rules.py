"""The rules that look at nodes alone."""

import pytest

from berth.facts.selectors import NodePreference, NodeTerm, Taint, Toleration, selector_of
from berth.rules.base import Unfit
from tests.rules.asking import refusals, scores
from tests.rules.builders import MIB, ZONE, cases, named, node, pod, where


@cases(
    ("tolerations", "refused"),
    {
        "a cordon keeps an ordinary pod out": ((), True),
        "tolerating the cordon admits the pod": ((Toleration("node.kubernetes.io/unschedulable"),), False),
        "tolerating another taint does not": ((Toleration("gpu"),), True),
    },
)
def test_node_unschedulable(tolerations, refused):
    found = refusals(pod(tolerations=tolerations), [node("open"), node("shut", cordoned=True)])
    assert found == ({"shut": "node(s) were unschedulable"} if refused else {})


@cases(
    ("tolerations", "refused"),
    {
        "only a preference can be ignored": ((), ["gpu", "sick"]),
        "key and value": ((Toleration("gpu", value="yes"),), ["sick"]),
        "another value": ((Toleration("gpu", value="no"),), ["gpu", "sick"]),
        "another effect": ((Toleration("gpu", "NoExecute"),), ["gpu", "sick"]),
        "any key with one effect": ((Toleration(effect="NoExecute"),), ["gpu"]),
        "everything": ((Toleration(),), []),
    },
)
def test_taint_toleration(tolerations, refused):
    taints = [
        Taint("gpu", "NoSchedule", "yes"),
        Taint("sick", "NoExecute"),
        Taint("spot", "PreferNoSchedule"),
    ]
    found = refusals(pod(tolerations=tolerations), [node(taint.key, taints=(taint,)) for taint in taints])
    assert found == dict.fromkeys(refused, "node(s) had untolerated taint(s)")


@cases(
    ("tolerations", "expected"),
    {
        "each untolerated preference costs": ((), [100, 67, 0]),
        "a tolerated one does not": ((Toleration("a"),), [100, 100, 0]),
        "with none left all nodes are best": ((Toleration(),), [100, 100, 100]),
    },
)
def test_taint_score(tolerations, expected):
    nodes = [
        node(f"n{keys}", taints=tuple(Taint(key, "PreferNoSchedule") for key in keys))
        for keys in ("", "a", "abc")
    ]
    assert scores("TaintToleration", pod(tolerations=tolerations), nodes) == expected


NODES = [node("a", "east", labels={"cores": "8"}), node("b", "west", labels={"cores": "many"}), node("c")]
EAST, WEST = where(ZONE, "In", "east"), where(ZONE, "In", "west")


@cases(
    ("candidate", "refused"),
    {
        "a node selector": (pod(node_selector=selector_of({ZONE: "east"})), "bc"),
        "any one term will do": (pod(required_nodes=(EAST, WEST)), "c"),
        "selector and terms must both hold": (pod(node_selector=EAST.labels, required_nodes=(WEST,)), "abc"),
        "NotIn holds without the label": (pod(required_nodes=(where(ZONE, "NotIn", "east"),)), "a"),
        "DoesNotExist": (pod(required_nodes=(where(ZONE, "DoesNotExist"),)), "ab"),
        "Gt needs an integer": (pod(required_nodes=(where("cores", "Gt", "7"),)), "bc"),
        "Lt is strict": (pod(required_nodes=(where("cores", "Lt", "8"),)), "abc"),
        "an empty term matches nothing": (pod(required_nodes=(NodeTerm(),)), "abc"),
    },
)
def test_node_affinity(candidate, refused):
    assert refusals(candidate, NODES) == dict.fromkeys(
        refused, "node(s) didn't match Pod's node affinity/selector"
    )


def test_added_affinity_speaks_first():
    assert refusals(pod(required_nodes=(EAST,)), NODES, added_required_nodes=(EAST, WEST)) == {
        "b": "node(s) didn't match Pod's node affinity/selector",
        "c": "node(s) didn't match scheduler-enforced node affinity",
    }


def test_pinning_by_name_speaks_before_every_filter():
    found = refusals(pod(required_nodes=named("a")), [node("a"), node("b", cordoned=True)])
    assert found == {"b": "node(s) didn't satisfy plugin(s) [NodeAffinity]"}


def test_a_pod_pinned_to_two_nodes_at_once_fits_nowhere():
    one, other = named("a", "b")
    with pytest.raises(Unfit, match="pod affinity terms conflict"):
        refusals(pod(required_nodes=(NodeTerm(names=one.names + other.names),)), NODES)


def test_preferred_nodes_score_by_their_share_of_the_highest_weight():
    candidate = pod(preferred_nodes=(NodePreference(10, EAST),))
    assert scores("NodeAffinity", candidate, NODES) == [100, 0, 0]
    assert scores("NodeAffinity", candidate, NODES, added_preferred_nodes=(NodePreference(30, WEST),)) == [
        33,
        100,
        0,
    ]


@cases(
    ("images", "expected"),
    {
        "an image on half the nodes counts half": (("big:1",), [48, 0]),
        "a small image is worth nothing": (("tiny:1",), [0, 0]),
        "another container raises the bar": (("big:1", "absent:1"), [24, 0]),
        "the score is capped": (("huge:1",), [100, 0]),
    },
)
def test_image_locality(images, expected):
    nodes = [node("a", images={"big:1": 1000 * MIB, "tiny:1": 40 * MIB, "huge:1": 9000 * MIB}), node("b")]
    assert scores("ImageLocality", pod(images=images), nodes) == expected
