"""The four rules about volumes."""

from dataclasses import replace

import pytest

from berth.facts.pods import Attachable, Disk
from berth.facts.selectors import selector_of
from berth.facts.storage import Attachment, Capacity, CsiDriver, CsiNode, StorageClass
from berth.rules.base import Unfit
from tests.rules.asking import attempt_for, refusals
from tests.rules.builders import DYNAMIC, GIB, LOCAL, ZONE, cases, claim, node, pod, volume, where

BASE = [node("a", "east"), node("b", "west"), LOCAL, DYNAMIC]
USER = pod(claims=("data",))
IMMEDIATE = "pod has unbound immediate PersistentVolumeClaims"
NO_VOLUME = "node(s) didn't find available persistent volumes to bind"
NO_SPACE = "node(s) did not have enough free storage"
EAST = where(ZONE, "In", "east")
DRIVER = DYNAMIC.provisioner


@cases(
    ("candidate", "facts", "message"),
    {
        "no claim": (USER, [], 'persistentvolumeclaim "data" not found'),
        "a lost claim": (
            USER,
            [claim(volume="pv", lost=True)],
            'persistentvolumeclaim "data" bound to non-existent persistentvolume "pv"',
        ),
        "a claim being deleted": (
            USER,
            [claim(terminating=True)],
            'persistentvolumeclaim "data" is being deleted',
        ),
        "an unknown class": (USER, [claim(storage_class="other")], IMMEDIATE),
        "an immediate class": (USER, [claim(storage_class="now"), StorageClass("now", DRIVER)], IMMEDIATE),
        "a binding under way": (USER, [claim(volume="pv", bound=False), volume()], IMMEDIATE),
        "no volume": (USER, [claim(volume="pv")], 'persistentvolume "pv" not found'),
        "no ephemeral claim yet": (
            pod(ephemeral_volumes=("tmp",)),
            [],
            'waiting for ephemeral volume controller to create the persistentvolumeclaim "new-tmp"',
        ),
        "another pod's ephemeral claim": (
            pod(ephemeral_volumes=("tmp",)),
            [claim("new-tmp", controller_uid="other")],
            "PVC shop/new-tmp was not created for pod shop/new (pod is not owner)",
        ),
    },
)
def test_claims_that_no_node_can_help(candidate, facts, message):
    with pytest.raises(Unfit) as unfit:
        refusals(candidate, BASE + facts)
    assert str(unfit.value) == message


@cases(
    ("facts", "refused", "reason"),
    {
        "a bound volume": (
            [claim(volume="pv"), volume(on="a")],
            "b",
            "node(s) didn't match PersistentVolume's node affinity",
        ),
        "a free volume": ([claim(), volume(on="a")], "b", NO_VOLUME),
        "too small": ([claim(request=2 * GIB), volume()], "ab", NO_VOLUME),
        "another class": ([claim(), volume(storage_class="other")], "ab", NO_VOLUME),
        "another mode": ([claim(), volume(mode="Block")], "ab", NO_VOLUME),
        "too few access modes": ([claim(access_modes=("ReadWriteMany",)), volume()], "ab", NO_VOLUME),
        "not selected": ([claim(selector=selector_of({"fast": "yes"})), volume()], "ab", NO_VOLUME),
        "being deleted": ([claim(), volume(terminating=True)], "ab", NO_VOLUME),
        "promised to another claim": ([claim(), volume(claim="shop/other")], "ab", NO_VOLUME),
        "a promised volume is the only choice": (
            [claim(), volume("mine", "a", claim="shop/data"), volume()],
            "b",
            NO_VOLUME,
        ),
        "provisioning": ([claim(storage_class="dynamic")], "", ""),
        "provisioning under way": ([claim(storage_class="dynamic", selected_node="b")], "a", NO_VOLUME),
        "allowed topologies": (
            [claim(storage_class="east"), replace(DYNAMIC, key="east", allowed_nodes=(EAST,))],
            "b",
            NO_VOLUME,
        ),
        "reported capacity": (
            [
                claim(storage_class="dynamic"),
                CsiDriver(DRIVER, True),
                Capacity("x", "dynamic", EAST.labels, GIB),
                Capacity("y", "dynamic", (), GIB - 1),
            ],
            "b",
            NO_SPACE,
        ),
    },
)
def test_volume_binding(facts, refused, reason):
    assert refusals(USER, BASE + facts) == dict.fromkeys(refused, reason)


def test_each_claim_gets_the_smallest_volume_left():
    facts = [claim("large", request=2 * GIB), claim("small"), volume("only", "b", capacity=9 * GIB)]
    facts += [volume(f"pv-{size}", "a", capacity=size * GIB) for size in (4, 3, 2)]
    candidate = pod(claims=("large", "small"))
    assert refusals(candidate, BASE + facts) == {"b": NO_VOLUME}
    choices = attempt_for(candidate, BASE + facts).feasibility.volumes_for(0)
    assert {choice.claim: choice.volume for choice in choices} == {"shop/small": "pv-2", "shop/large": "pv-3"}


@cases(
    ("labels", "refused"),
    {
        "one zone": ({ZONE: "east"}, "b"),
        "several zones": ({ZONE: "east__west"}, ""),
        "the beta label": ({"failure-domain.beta.kubernetes.io/zone": "west"}, "a"),
        "a region that nodes do not name": ({"topology.kubernetes.io/region": "eu"}, "ab"),
    },
)
def test_volume_zone(labels, refused):
    found = refusals(USER, [*BASE, node("unlabelled"), claim(volume="pv"), volume(labels=labels)])
    assert found == dict.fromkeys(refused, "node(s) had no available volume zone")


@cases(
    ("taken", "wanted", "refused"),
    {
        "the same disk": (Disk("d"), Disk("d"), "a"),
        "another disk": (Disk("d"), Disk("e"), ""),
        "both read only": (Disk("d", True), Disk("d", True), ""),
        "one writes": (Disk("d"), Disk("d", True), "a"),
    },
)
def test_inline_disks(taken, wanted, refused):
    found = refusals(pod(disks=(wanted,)), [*BASE, pod("old", "a", disks=(taken,))])
    assert found == dict.fromkeys(refused, "node(s) had no available disk")


@cases(
    ("mode", "refused"),
    {"one pod only": ("ReadWriteOncePod", "ab"), "one node is not checked": ("ReadWriteOnce", "")},
)
def test_a_claim_in_use(mode, refused):
    found = refusals(
        USER, [*BASE, claim(volume="pv", access_modes=(mode,)), volume(), pod("old", "a", claims=("data",))]
    )
    assert (
        "".join(name for name, why in found.items() if "ReadWriteOncePod" in why) == "".join(found) == refused
    )


def attached(name, plugin=""):
    return [claim(name, volume=name), volume(name, attachable=Attachable(DRIVER, name, plugin))]


OLD_USER = pod("old", "a", claims=("old",))


@cases(
    ("facts", "refused"),
    {
        "room for one": (attached("data"), ""),
        "another pod has it": ([*attached("data"), *attached("old"), OLD_USER], "a"),
        "a shared volume counts once": ([*attached("data"), pod("old", "a", claims=("data",))], ""),
        "an attachment that lingers": (
            [*attached("data"), *attached("old"), Attachment("x", DRIVER, "a", "old")],
            "a",
        ),
        "a volume yet to be made": ([claim(storage_class="dynamic"), *attached("old"), OLD_USER], "a"),
        "an in-tree volume": ([*attached("data", "ebs"), *attached("old"), OLD_USER], "a"),
    },
)
def test_node_volume_limits(facts, refused):
    found = refusals(USER, [*BASE, CsiNode("a", {DRIVER: 1}), *facts])
    assert found == dict.fromkeys(refused, "node(s) exceed max volume count")


def test_a_volume_reached_both_inline_and_through_a_claim_counts_once():
    claimed, backing = attached("data")
    inline = replace(backing.attachable, in_tree_plugin="kubernetes.io/aws-ebs")
    user = pod(claims=("data",), inline_attachables=(inline,))
    assert refusals(user, [*BASE, CsiNode("a", {DRIVER: 1}), claimed, backing]) == {}
