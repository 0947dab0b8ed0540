"""--drain and --add-nodes: change the nodes of an inventory before it is planned."""

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import count, islice

from berth.facts.selectors import Requirement, Selector, matches
from berth_cli.flags import BadInput
from berth_cli.plan.fields import Object
from berth_cli.plan.inventory import Inventory
from berth_cli.plan.manifest import Manifest, blaming, key_of, translate
from berth_cli.plan.stand_in import HOSTNAME, PodOnNode

MAX_ADDED_NODES = 100_000
CORDON = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}
# Taints that tell of one node's condition, which a new node would not share.
_PASSING_TAINTS = ("node.kubernetes.io/", "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOf")
# `kubectl drain` leaves these controllers' pods, the second being a static pod's mirror.
_STAYING = ("DaemonSet", "Node")
_REQUIREMENT = re.compile(r"\s*(?:(!?)([\w./-]+)|([\w./-]+)\s*(!=|==?)\s*([\w.-]*))\s*")


def change_nodes(inventory: Inventory, drained: Iterable[str], added: Iterable[str]) -> list[PodOnNode]:
    """Returns the pods evicted. Added nodes are never drained, even as copies of nodes that are."""
    emptied = {node.name: node for choice in drained for node in _select_nodes(inventory, choice, "--drain")}
    for request in added:
        _add_nodes(inventory, request)
    return _drain(inventory, list(emptied.values())) if emptied else []


def _select_nodes(inventory: Inventory, choice: str, flag: str) -> list[Manifest]:
    """By name, or by a selector such as `zone=a,tier!=spot,gpu,!arm`."""
    if named := inventory.find("Node", choice):
        return [named]
    selector, chosen = _selector(choice, flag), []
    for node in inventory.of_kind("Node"):
        with blaming(str(node)):
            if matches(selector, node.metadata.labels("labels")):
                chosen.append(node)
    if not chosen:
        raise BadInput(f"{flag} {choice}: no node has that name or those labels")
    return chosen


def _add_nodes(inventory: Inventory, request: str) -> None:
    """`COUNT:NODE` or `COUNT:SELECTOR`. Copies of several nodes are made of each in turn."""
    amount, _, choice = request.partition(":")
    if not (re.fullmatch("[0-9]{1,9}", amount) and choice and 0 < int(amount) <= MAX_ADDED_NODES):
        raise BadInput(
            f"--add-nodes {request}: should be COUNT:NODE or COUNT:SELECTOR, up to {MAX_ADDED_NODES:,}"
        )
    models = sorted(_select_nodes(inventory, choice, "--add-nodes"), key=lambda node: node.name)
    names = ((model, f"{model.name}-new{number}") for number in count(1) for model in models)
    for model, name in islice((pair for pair in names if not inventory.find("Node", pair[1])), int(amount)):
        with blaming(str(model)):
            inventory.add(_fresh_copy(model, name), model.file, "--add-nodes")
        if drivers := inventory.find("CSINode", model.name):
            metadata = {"name": name, "annotations": drivers.metadata.child("annotations").values}
            inventory.add(drivers.body | {"metadata": metadata}, drivers.file, "--add-nodes")


def _drain(inventory: Inventory, nodes: list[Manifest]) -> list[PodOnNode]:
    """Cordon the nodes and evict their pods. One with a controller comes back as pending, under its own name."""
    names, evicted = {node.name for node in nodes}, []
    for node in nodes:
        with blaming(str(node)):
            taints = [taint.values for taint in node.spec.children("taints")]
            spec = node.spec.values | {"unschedulable": True, "taints": [*taints, CORDON]}
        inventory.put(replace(node, body=node.body | {"spec": spec}))
    for pod in list(inventory.of_kind("Pod")):
        with blaming(str(pod)):
            node_name, controller = pod.spec.text("nodeName"), pod.controller
            if node_name not in names or (controller and controller[0] in _STAYING):
                continue
            if (fact := translate("Pod", pod.body)) and not fact.terminating:
                evicted.append(PodOnNode(pod.namespace, pod.name, node_name))
                if controller:
                    _recreate(inventory, pod, fact.spec.ephemeral_volumes)
                else:
                    inventory.remove(pod)
    return evicted


def _recreate(inventory: Inventory, pod: Manifest, ephemeral_volumes: tuple[str, ...]) -> None:
    for volume in ephemeral_volumes:
        if claim := inventory.find("PersistentVolumeClaim", key_of(pod.namespace, f"{pod.name}-{volume}")):
            inventory.remove(claim)
    body = pod.body | {"spec": pod.spec.values | {"nodeName": ""}, "status": {}}
    # Only a pod that is not live is given new claims.
    inventory.put(replace(pod, body=body, live=pod.live and not ephemeral_volumes))


def _fresh_copy(model: Manifest, name: str) -> Object:
    taints = [
        taint for taint in model.spec.children("taints") if not taint.text("key").startswith(_PASSING_TAINTS)
    ]
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": model.metadata.labels("labels") | {HOSTNAME: name}},
        "spec": {"taints": [taint.values for taint in taints]},
        "status": {field: model.status.child(field).values for field in ("capacity", "allocatable")},
    }


def _selector(text: str, flag: str) -> Selector:
    requirements = []
    for part in text.split(","):
        if not (match := _REQUIREMENT.fullmatch(part)):
            raise BadInput(f"{flag} {text}: should be a node's name, or labels such as zone=a,tier!=spot")
        negated, bare_key, key, operator, value = match.groups()
        requirements.append(
            Requirement(bare_key, "DoesNotExist" if negated else "Exists")
            if bare_key
            else Requirement(key, "NotIn" if operator == "!=" else "In", (value,))
        )
    return tuple(requirements)
