"""A node that has migrated an in-tree plugin to CSI reads a volume's zone from the driver's own label."""

from dataclasses import replace

from berth.facts.selectors import NodeTerm, Requirement
from berth.facts.storage import Volume

_ZONE, _REGION = "topology.kubernetes.io/zone", "topology.kubernetes.io/region"
_BETA_ZONE, _BETA_REGION = (
    "failure-domain.beta.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region",
)
_DRIVER_ZONE_LABELS = {
    "kubernetes.io/aws-ebs": "topology.ebs.csi.aws.com/zone",
    "kubernetes.io/cinder": "topology.cinder.csi.openstack.org/zone",
    "kubernetes.io/gce-pd": "topology.gke.io/zone",
}


def migrated(volume: Volume, plugin: str) -> Volume:
    """The volume with the node affinity that such a node holds it to."""
    driver_label = _DRIVER_ZONE_LABELS.get(plugin)
    terms = volume.required_nodes or (NodeTerm(),)
    required = {requirement.key for term in terms for requirement in term.labels}
    # The affinity's zone outranks the label's, and the current name outranks the beta one.
    zone = next(
        (key for keys in (required, volume.labels) for key in (_ZONE, _BETA_ZONE) if key in keys), None
    )
    if driver_label is None or zone is None:
        return volume
    names_zones = any(each.key == zone and each.values for term in terms for each in term.labels)
    renamed = {zone: driver_label} if names_zones else {}
    if zone == _BETA_ZONE:
        renamed[_BETA_REGION] = _REGION
    listed = () if names_zones else tuple(filter(None, volume.labels.get(zone, "").split("__")))
    added = (Requirement(driver_label, "In", listed),) if listed else ()
    if not (added or volume.required_nodes):
        return volume
    translated = (
        NodeTerm(
            (*(replace(each, key=renamed.get(each.key, each.key)) for each in term.labels), *added),
            term.names,
        )
        for term in terms
    )
    return replace(volume, required_nodes=tuple(translated))
