"""The replicas that each kind of controller would add to those that exist."""

import re
from collections.abc import Container, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from berth.cluster.nodes import NodeTable
from berth.facts.cluster import Node, Owner
from berth.facts.pods import Pod
from berth.facts.selectors import Requirement, Selector, matches, selector_of
from berth.manifest.errors import BadField
from berth.rules import node_affinity, taint_toleration
from berth_cli.plan.admission import NODE_TROUBLES
from berth_cli.plan.fields import Fields, Object
from berth_cli.plan.manifest import Manifest, digest, key_of
from berth_cli.plan.ownership import TEMPLATE_HASH, Ownership
from berth_cli.plan.template import Replica, Template

JOB_ENDINGS = ("Complete", "Failed", "SuccessCriteriaMet", "FailureTarget")
JOB_INDEX = "batch.kubernetes.io/job-completion-index"
DAEMON_TOLERATIONS = ("disk-pressure", "memory-pressure", "pid-pressure", "unschedulable")

_INDEX_RANGES = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10}))?")


class Shortfall(NamedTuple):
    """`size` is known before any replica is made, so that too many can be refused at once."""

    template: Template
    size: int
    replicas: Iterable[Replica]


@dataclass
class Controllers:
    ownership: Ownership
    nodes: Mapping[str, Node]
    # Keys of the pods so far, which grows while replicas are drawn.
    taken: Container[str]
    # The ReplicaSets that Deployments would make.
    replica_sets: list[Owner] = field(default_factory=list)

    def shortfall(self, manifest: Manifest) -> Shortfall | None:
        if manifest.metadata.has("deletionTimestamp"):
            return None
        match manifest.kind:
            case "Deployment":
                return self._deployment(manifest)
            case "ReplicaSet" if self.ownership.is_part_of_deployment(manifest):
                return None
            case "StatefulSet":
                return self._stateful_set(manifest)
            case "DaemonSet":
                return self._daemon_set(manifest)
            case "Job":
                return self._job(manifest)
        members = self.ownership.members(manifest, _selector(manifest))
        return self._top_up(Template(manifest), manifest.spec.amount("replicas", 1), members)

    def _deployment(self, manifest: Manifest) -> Shortfall | None:
        selector = _selector(manifest)
        members = self.ownership.members(manifest, (*selector, Requirement(TEMPLATE_HASH, "Exists")))
        template_hash = self.ownership.newest_template_hash(manifest)
        if members and not template_hash:
            template_hash = members[0].labels.get(TEMPLATE_HASH, "")
        if manifest.spec.flag("paused") and not template_hash:
            return None
        labels = {TEMPLATE_HASH: template_hash or digest(manifest.key)[:8]}
        name = f"{manifest.name}-{labels[TEMPLATE_HASH]}"
        self.replica_sets.append(
            Owner(f"ReplicaSet/{manifest.namespace}/{name}", selector + selector_of(labels))
        )
        template = Template(manifest, labels, replica_set=name)
        return self._top_up(template, manifest.spec.amount("replicas", 1), members)

    def _stateful_set(self, manifest: Manifest) -> Shortfall:
        members = self.ownership.members(manifest, _selector(manifest))
        start, wanted = manifest.spec.child("ordinals").amount("start"), manifest.spec.amount("replicas", 1)
        revision = manifest.status.text("updateRevision") or f"{manifest.name}-{digest(manifest.key)[:8]}"

        def replicas() -> Iterator[Replica]:
            for ordinal in map(str, range(start, start + wanted)):
                name = f"{manifest.name}-{ordinal}"
                if key_of(manifest.namespace, name) not in self.taken:
                    labels = {
                        "statefulset.kubernetes.io/pod-name": name,
                        "apps.kubernetes.io/pod-index": ordinal,
                    }
                    yield Replica(name, labels)

        template = Template(manifest, {"controller-revision-hash": revision})
        return Shortfall(template, max(0, wanted - len(members)), replicas())

    def _daemon_set(self, manifest: Manifest) -> Shortfall:
        served = {
            pod.node or _pinned_node(pod) for pod in self.ownership.members(manifest, _selector(manifest))
        }
        template = Template(manifest, tolerations=_daemon_tolerations(manifest.spec.child("template")))
        pod, table = template.before_admission(), self._node_table
        eligible = (
            table.live & node_affinity.admitted(pod.spec, table) & taint_toleration.admitted(pod.spec, table)
        )
        names = (table.names[slot] for slot in np.flatnonzero(eligible))
        nodes = [node for node in names if node not in served and pod.node in ("", node)]
        replicas = (Replica(self._free_name(manifest, f"{manifest.name}-{node}"), {}, node) for node in nodes)
        return Shortfall(template, len(nodes), replicas)

    def _job(self, manifest: Manifest) -> Shortfall | None:
        spec, status = manifest.spec, manifest.status
        succeeded, parallelism = status.amount("succeeded"), spec.amount("parallelism", 1)
        if spec.flag("suspend") or any(
            condition.text("type") in JOB_ENDINGS and condition.text("status") == "True"
            for condition in status.children("conditions")
        ):
            return None
        # With no `completions`, the first success ends the Job.
        completions = spec.amount("completions", succeeded or parallelism)
        wanted = min(parallelism, completions - succeeded)
        labels = {
            prefix + label: value
            for prefix in ("", "batch.kubernetes.io/")
            for label, value in (("job-name", manifest.name), ("controller-uid", manifest.uid))
            if not spec.flag("manualSelector")
        }
        template = Template(manifest, labels)
        members = self.ownership.members(manifest, _selector(manifest) if spec.has("selector") else None)
        if spec.text("completionMode") != "Indexed":
            return self._top_up(template, wanted, members)
        running = [pod.labels.get(JOB_INDEX, "") for pod in members if not pod.terminating]
        lacking = max(0, wanted - len(running))
        spent = ",".join([status.text("completedIndexes"), status.text("failedIndexes"), *running])
        replicas = (
            Replica(self._free_name(manifest, f"{manifest.name}-{index}"), {JOB_INDEX: str(index)})
            for index in islice(_indexes_outside(spent, completions), lacking)
        )
        return Shortfall(template, lacking, replicas)

    def _top_up(self, template: Template, wanted: int, members: Iterable[Pod]) -> Shortfall:
        lacking = max(0, wanted - sum(not pod.terminating for pod in members))
        names = self._new_names(template.workload, template.owner_name)
        return Shortfall(
            template, lacking, (Replica(name, {}) for _, name in zip(range(lacking), names, strict=False))
        )

    def _free_name(self, manifest: Manifest, name: str) -> str:
        return (
            next(self._new_names(manifest, name)) if key_of(manifest.namespace, name) in self.taken else name
        )

    def _new_names(self, manifest: Manifest, prefix: str) -> Iterator[str]:
        names = (f"{prefix}-new{number}" for number in count(1))
        return (name for name in names if key_of(manifest.namespace, name) not in self.taken)

    @cached_property
    def _node_table(self) -> NodeTable:
        table = NodeTable()
        for slot, name in enumerate(sorted(self.nodes)):
            table.put(replace(self.nodes[name], slot=slot))
        return table


def _selector(workload: Manifest) -> Selector:
    labels = workload.spec.child("template").child("metadata").labels("labels")
    if workload.kind == "ReplicationController":
        selector = selector_of(workload.spec.labels("selector") or labels)
    else:
        selector = workload.spec.selector("selector")
    if not selector:
        raise BadField("spec.selector", "should not be empty")
    if not matches(selector, labels):
        raise BadField("spec.selector", "does not match spec.template.metadata.labels")
    return selector


def _daemon_tolerations(template: Fields) -> list[Object]:
    on_host_network = ("network-unavailable",) if template.child("spec").flag("hostNetwork") else ()
    effects = dict.fromkeys(NODE_TROUBLES, "NoExecute") | {
        f"node.kubernetes.io/{name}": "NoSchedule" for name in DAEMON_TOLERATIONS + on_host_network
    }
    return [{"key": key, "operator": "Exists", "effect": effect} for key, effect in effects.items()]


def _pinned_node(pod: Pod) -> str:
    """The node that a DaemonSet's pending pod is meant for."""
    terms = pod.spec.required_nodes or ()
    return next((node for term in terms for names in term.names for node in names.values), "")


def _indexes_outside(ranges: str, end: int) -> Iterator[int]:
    """The numbers below `end` that a list such as `1,3-5` leaves out."""
    start = 0
    for first, last in sorted((int(a), int(b or a)) for a, b in _INDEX_RANGES.findall(ranges)):
        yield from range(start, min(first, end))
        start = max(start, last + 1)
    yield from range(start, end)
