from dataclasses import replace

from berth.rules.csi_migration import migrated
from tests.rules.builders import ZONE, cases, volume, where

DRIVER_ZONE = "topology.ebs.csi.aws.com/zone"


@cases(
    ("term", "labels", "expected"),
    {
        "named zones move to the driver's label": (where(ZONE, "In", "a"), {}, where(DRIVER_ZONE, "In", "a")),
        "a zone key without values stays": (where(ZONE, "Exists"), {}, where(ZONE, "Exists")),
        "the volume's label stands in": (None, {ZONE: "a__b"}, where(DRIVER_ZONE, "In", "a", "b")),
    },
)
def test_a_migrated_volume_is_held_to(term, labels, expected):
    in_tree = replace(volume(labels=labels), required_nodes=(term,) if term else None)
    assert migrated(in_tree, "kubernetes.io/aws-ebs").required_nodes == (expected,)
