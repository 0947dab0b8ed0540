"""The checker that the fault tests rely on does catch each kind of breach, and a stranded pod."""

import pytest

from berth_testbed.objects import ZONE, anti_affinity, node, pod
from tests.e2e.checker import Checker

NODES = [node("a1", cpu=2, zone="a"), node("a2", cpu=2, zone="a")]
WEB = {"app": "web"}
CASES = {
    "too little CPU": ({"cpu": "1500m"}, {"cpu": "501m"}, "a1"),
    "the host port of first": ({"host_ports": [80]}, {"host_ports": [80]}, "a1"),
    "anti-affinity with first": ({"labels": WEB}, {"affinity": anti_affinity(WEB)}, "a1"),
    "anti-affinity": ({"affinity": anti_affinity(WEB, ZONE)}, {"labels": WEB}, "a2"),
}


def stored(name, **options):
    found = pod(name, **options)
    found["metadata"]["uid"] = name
    return found


@pytest.mark.parametrize("obstacle", CASES)
def test_a_bind_is_a_breach_only_while_the_obstacle_is_there(obstacle):
    first_options, options, target = CASES[obstacle]
    checker, first = Checker(NODES), stored("first", nodeName="a1", **first_options)
    second = stored("second", nodeName=target, **options)
    for change, found in [("MODIFIED", first), ("DELETED", first), ("MODIFIED", second), ("DELETED", second)]:
        checker.see(change, found)
    assert checker.breaches == []
    checker.see("MODIFIED", first)
    checker.see("MODIFIED", second)
    (breach,) = checker.breaches
    assert obstacle in breach


def test_only_a_pending_pod_that_fits_is_stranded():
    pods = [stored("resident", cpu=2, nodeName="a1"), stored("fits", cpu=2), stored("oversized", cpu=3)]
    assert Checker(NODES).stranded(pods) == {"fits": "a2"}
