"""The checker must object to each kind of bad bind, or its silence would mean nothing."""

import pytest

from tests.simulation import objects
from tests.simulation.api_server import ApiServer
from tests.simulation.objects import HOSTNAME, ZONE, pod
from tests.simulation.pod_checker import PodChecker

# The pods there already, each with its node, then the pod that is bound to n1.
CASES = {
    "it is full": ([("n1", {"cpu": 2})], {}),
    "has the same host port": ([("n1", {"port": 80})], {"port": 80}),
    "anti-affinity keeps it": ([("n1", {"repels": ("plain", HOSTNAME)})], {}),
    "anti-affinity keeps it from other-0": ([("n2", {})], {"repels": ("plain", ZONE)}),
    "has too many of its kind": ([("n2", {})], {"spread": True}),
    "has no volume there": ([], {"claim": "data"}),
    "has its claim": ([("n2", {"claim": "data"})], {"claim": "data"}),
}


@pytest.mark.parametrize("objection", CASES)
def test_a_bad_bind_is_named(objection):
    residents, options = CASES[objection]
    api = ApiServer(network=None)
    for name, zone in (("n1", "a"), ("n2", "a"), ("n3", "b")):
        api.create("nodes", objects.node(name, cpu=2, zone=zone))
    api.create("persistentvolumeclaims", objects.claim("data", "local", "ReadWriteOncePod"))
    checker = PodChecker(api)
    for number, (node, resident) in enumerate(residents):
        api.create("pods", pod(f"other-{number}", nodeName=node, **resident))
    breaches = checker.breaches("pods", pod("new", **options), pod("new", nodeName="n1", **options))
    assert any(objection in breach for breach in breaches)
