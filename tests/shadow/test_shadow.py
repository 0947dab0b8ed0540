from dataclasses import replace

from berth.config.model import Config, Profile
from berth.events import Epoch, Facts
from berth.facts.cluster import Node
from berth.facts.pods import Pod, PodSpec, shared
from berth_shadow.shadow import Shadow


def pod(name, cpu, **spec):
    requests = {"cpu": cpu}
    spec = PodSpec(requests=requests, padded_requests=requests, scored_requests=requests, **spec)
    return Pod(f"default/{name}", name, shared(spec), version="1")


def shadow_of(pods, binds):
    """Nodes `big` and `small`, the pods pending, then each bind at its time."""
    shadow, config = Shadow(), Config({"default-scheduler": Profile()})
    nodes = [Node(name, slot, allocatable={"cpu": cpu, "pods": 9}) for slot, (name, cpu) in enumerate(NODES)]
    shadow.see(Facts.of({"nodes": nodes}, epoch=Epoch("e", "c", 0), config=config), 0)
    for pending in pods:
        shadow.see(Facts.of({"pods": [pending]}), 0)
    for pending, node, at in binds:
        shadow.see(Facts.of({"pods": [replace(pending, node=node, version="")]}), at)
    while shadow.step(1000):
        pass
    return shadow.scorecard


NODES = [("big", 4000), ("small", 3000)]
FIRST, SECOND = pod("first", 2000), pod("second", 2000)


def test_binds_that_land_out_of_order_are_judged_in_the_order_decided():
    card = shadow_of([FIRST, SECOND], [(SECOND, "small", 5.0), (FIRST, "big", 5.01)])
    assert (card.agreed, card.disagreed) == (2, {})


def test_binds_far_apart_are_not_reordered():
    card = shadow_of([FIRST, SECOND], [(SECOND, "small", 5), (FIRST, "big", 9)])
    assert (card.agreed, card.disagreed) == (1, {"NodeResourcesFit": 1})
    assert card.examples[0].detail.startswith("big scores 17 more")


def test_no_order_excuses_packing_one_node():
    card = shadow_of([FIRST, SECOND], [(FIRST, "big", 5), (SECOND, "big", 5)])
    assert (card.agreed, card.disagreed) == (1, {"NodeResourcesFit": 1})


def test_a_node_that_a_filter_refuses_is_named_with_the_reason():
    huge = pod("huge", 3500)
    [example] = shadow_of([huge], [(huge, "small", 5)]).examples
    assert (example.rule, example.detail) == ("NodeResourcesFit", "Insufficient cpu")


def test_other_schedulers_and_unsupported_pods_are_not_judged():
    foreign = pod("foreign", 1, scheduler="volcano")
    claiming = replace(pod("gpu-0", 1, unsupported=("spec.resourceClaims",)), controller="Job/gpu")
    card = shadow_of([foreign, claiming], [(foreign, "small", 5), (claiming, "small", 5)])
    assert (card.agreed, card.disagreed) == (0, {})
    assert card.refused == {"Job default/gpu": ("spec.resourceClaims",)}
