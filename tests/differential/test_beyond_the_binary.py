"""What kube-scheduler 1.34 cannot check: a field that came after it."""

import pytest

from berth.config.model import Config, Profile
from berth.placement.trial import Trial
from berth.rules.screening import screen
from berth_replica_assigner.replicas import plan_replicas
from berth_testbed.objects import node, pod
from tests.differential.dice import manifest
from tests.differential.random_storage import DRIVER, STORAGE
from tests.differential.replay import Berth


def csi_node(*drivers):
    return manifest(STORAGE, "CSINode", "a", spec={"drivers": [{"name": name} for name in drivers]})


@pytest.mark.parametrize(
    ("required", "history", "fits"),
    [
        (True, [], False),
        (True, [csi_node("another.example.com")], False),
        (True, [csi_node(), csi_node(DRIVER)], True),
        (True, [csi_node(DRIVER), csi_node()], False),
        (False, [], True),
    ],
)
def test_a_driver_can_insist_on_being_installed(required, history, fits):
    berth, user = Berth(Config({"default-scheduler": Profile()})), pod("user")
    user["spec"]["volumes"] = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    for obj in (
        node("a"),
        manifest(STORAGE, "CSIDriver", DRIVER, spec={"preventPodSchedulingIfMissing": required}),
        manifest(
            STORAGE, "StorageClass", "disk", provisioner=DRIVER, volumeBindingMode="WaitForFirstConsumer"
        ),
        manifest("v1", "PersistentVolumeClaim", "data", "default", spec={"storageClassName": "disk"}),
        user,
        *history,
    ):
        berth.see(obj)
    ledger = berth.ledger
    fact = ledger.world.pods["default/user"]

    effects = plan_replicas([fact], screen(fact, Profile(), ledger.nodes), Trial(ledger), 0, 10**9)

    assert bool(effects.placements) == fits
    if not fits:
        assert f"1 {DRIVER} CSI driver is not installed on the node." in effects.rejections[0].message
