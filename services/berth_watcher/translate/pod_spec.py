"""The fields of a pod that decide its PodSpec, and how they do."""

from collections.abc import Iterator, Mapping
from typing import Literal

from berth.facts.pods import PodSpec
from berth.facts.selectors import Toleration, selector_of
from berth.manifest.quantity import Quantity
from berth.manifest.schema import Int32, Items, Schema, Text
from berth.manifest.spread import TopologySpreadConstraint
from berth_watcher.translate.affinity import Affinity
from berth_watcher.translate.containers import Container, Granted, Requirements
from berth_watcher.translate.requests import Amounts, Demand, is_pod_level
from berth_watcher.translate.volume_sources import PodVolume


class TolerationFields(Schema):
    key: str = ""
    operator: Literal["Equal", "Exists", "Gt", "Lt", ""] = ""
    value: str = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] = ""

    @property
    def compares_numbers(self) -> bool:
        return self.operator in ("Gt", "Lt")

    def fact(self) -> Toleration:
        return Toleration(self.key, self.effect, None if self.operator == "Exists" else self.value)


class SpecFields(Schema):
    scheduler_name: str = ""
    priority: Int32 = 0
    preemption_policy: Literal["PreemptLowerPriority", "Never"] = "PreemptLowerPriority"
    scheduling_gates: Items[Schema] = ()
    containers: Items[Container] = ()
    init_containers: Items[Container] = ()
    resources: Requirements = Requirements()
    overhead: Mapping[str, Quantity] = {}
    node_selector: Mapping[str, Text] = {}
    affinity: Affinity = Affinity()
    tolerations: Items[TolerationFields] = ()
    topology_spread_constraints: Items[TopologySpreadConstraint] = ()
    volumes: Items[PodVolume] = ()
    host_network: bool = False
    host_users: bool = True
    resource_claims: Items[Schema] = ()
    workload_ref: Schema | None = None
    scheduling_group: Schema | None = None

    def unsupported(self) -> Iterator[str]:
        if self.resource_claims:
            yield "spec.resourceClaims"
        if self.workload_ref:
            yield "spec.workloadRef"
        if self.scheduling_group:
            yield "spec.schedulingGroup"
        for index, toleration in enumerate(self.tolerations):
            if toleration.compares_numbers:
                yield f"spec.tolerations[{index}].operator"
        for path in self.affinity.node_affinity.unparsable_preferred():
            yield f"spec.affinity.nodeAffinity.{path}"
        # The rest need a node that lists the feature in `status.declaredFeatures`.
        if self.host_network and not self.host_users:
            yield "spec.hostUsers"
        for field, containers in (("initContainers", self.init_containers), ("containers", self.containers)):
            for index, container in enumerate(containers):
                if any(rule.action == "RestartAllContainers" for rule in container.restart_policy_rules):
                    yield f"spec.{field}[{index}].restartPolicyRules"


class ClaimedResources(Schema):
    resources: Mapping[str, Quantity] = {}


class StatusFields(Granted):
    node_allocatable_resource_claim_statuses: Items[ClaimedResources] = ()
    container_statuses: Items[Granted] = ()
    init_container_statuses: Items[Granted] = ()


class PodFields(Schema):
    spec: SpecFields = SpecFields()
    status: StatusFields = StatusFields()

    def fact(self, namespace: str, resize_infeasible: bool, unsupported: tuple[str, ...]) -> PodSpec:
        spec = self.spec
        demand = self._demand(resize_infeasible)
        running = [*(each for each in spec.init_containers if each.keeps_running), *spec.containers]
        claims = (volume.persistent_volume_claim for volume in spec.volumes)
        return PodSpec(
            scheduler=spec.scheduler_name or "default-scheduler",
            priority=spec.priority,
            may_preempt=spec.preemption_policy != "Never",
            gated=bool(spec.scheduling_gates),
            unsupported=(*unsupported, *spec.unsupported()),
            requests=demand.requests(),
            padded_requests=demand.padded_requests(),
            scored_requests=demand.scored_requests(),
            node_selector=selector_of(spec.node_selector),
            required_nodes=spec.affinity.node_affinity.required(),
            preferred_nodes=spec.affinity.node_affinity.preferred(),
            tolerations=tuple(each.fact() for each in spec.tolerations if not each.compares_numbers),
            images=tuple(each.tagged_image for each in (*spec.init_containers, *spec.containers)),
            ports=tuple(dict.fromkeys(port for each in running for port in each.host_ports())),
            spread=tuple(constraint.fact() for constraint in spec.topology_spread_constraints),
            affinity=spec.affinity.pod_terms(namespace),
            claims=tuple(dict.fromkeys(claim.claim_name for claim in claims if claim)),
            ephemeral_volumes=tuple(volume.name for volume in spec.volumes if volume.ephemeral),
            disks=tuple(dict.fromkeys(disk for volume in spec.volumes for disk in volume.disks())),
            inline_attachables=tuple(dict.fromkeys(filter(None, (each.migrated() for each in spec.volumes)))),
        )

    def _demand(self, resize_infeasible: bool) -> Demand:
        spec, status = self.spec, self.status
        granted = {each.name: each for each in (*status.container_statuses, *status.init_container_statuses)}

        def held(container: Container) -> Amounts:
            wanted = container.resources.requests
            grant = granted.get(container.name)
            return grant.held(wanted, resize_infeasible) if grant else wanted

        pod_level = status.held(spec.resources.requests, resize_infeasible)
        return Demand(
            containers=[held(each) for each in spec.containers],
            init_containers=[
                (held(each) if each.keeps_running else each.resources.requests, each.keeps_running)
                for each in spec.init_containers
            ],
            claimed=[claim.resources for claim in status.node_allocatable_resource_claim_statuses],
            pod_level={
                name: pod_level.get(name, 0) for name in spec.resources.requests if is_pod_level(name)
            },
            overhead=spec.overhead,
        )
