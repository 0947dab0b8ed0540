"""Each plugin's `args`: their fields, their limits, and what they change in a profile."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from berth.config.document import ApiVersion, Duration, Section
from berth.config.model import FitArgs, Profile
from berth.config.plugins import INLINE_STAGES, NO_CAPACITY_SCORING, NO_DEVICE_ALLOCATION
from berth.config.stage_names import check_stage_name
from berth.manifest.schema import Count, Items, Name, Percent, Positive, Schema
from berth.manifest.selectors import NodeAffinity, is_label_key
from berth.manifest.spread import TopologySpreadConstraint

_DEFAULT = Profile()


def _check_qualified(name: str) -> str:
    if not is_label_key(name):
        raise ValueError("should be a qualified name, such as example.com/gpu")
    return name


def _check_group(name: str) -> str:
    if "/" in name or not is_label_key(name):
        raise ValueError("should be the part of a resource's name before the slash, such as example.com")
    return name


def _require_distinct(values: Iterable[Hashable], problem: str) -> None:
    if max(Counter(values).values(), default=1) > 1:
        raise ValueError(problem)


class ShapePoint(Schema):
    utilization: Percent = 0
    score: Annotated[int, Field(ge=0, le=10)] = 0


def _check_shape(shape: tuple[ShapePoint, ...]) -> tuple[ShapePoint, ...]:
    if not shape:
        raise ValueError("needs at least one point")
    if any(left.utilization >= right.utilization for left, right in pairwise(shape)):
        raise ValueError("should be in order of rising utilization")
    return shape


QualifiedName = Annotated[str, AfterValidator(_check_qualified)]
Shape = Annotated[Items[ShapePoint], AfterValidator(_check_shape)]


class Arguments(Section):
    # Why each field that means nothing here does not.
    meaningless: ClassVar[dict[str, str]] = {}

    api_version: ApiVersion | None = None
    kind: str | None = None

    def applied_to(self, profile: Profile) -> Profile:
        return profile


class DefaultPreemptionArgs(Arguments):
    min_candidate_nodes_percentage: Percent = _DEFAULT.min_candidate_nodes_percentage
    min_candidate_nodes_absolute: Count = _DEFAULT.min_candidate_nodes_absolute

    @model_validator(mode="after")
    def _tries_some_node(self) -> Self:
        if not (self.min_candidate_nodes_percentage or self.min_candidate_nodes_absolute):
            raise ValueError("minCandidateNodesPercentage and minCandidateNodesAbsolute cannot both be 0")
        return self

    def applied_to(self, profile: Profile) -> Profile:
        return replace(
            profile,
            min_candidate_nodes_percentage=self.min_candidate_nodes_percentage,
            min_candidate_nodes_absolute=self.min_candidate_nodes_absolute,
        )


class DynamicResourcesArgs(Arguments):
    meaningless = dict.fromkeys(["filterTimeout", "bindingTimeout"], NO_DEVICE_ALLOCATION)

    filter_timeout: Duration | None = None
    binding_timeout: Duration | None = None


class ListedStage(Schema):
    name: Annotated[str, AfterValidator(check_stage_name)]
    weight: Positive = 1


class InlineStagesArgs(Arguments):
    stages: Items[ListedStage]

    @model_validator(mode="after")
    def _names_each_once(self) -> Self:
        _require_distinct((each.name for each in self.stages), "stages lists a name twice")
        return self

    def applied_to(self, profile: Profile) -> Profile:
        weights = {stage.name: stage.weight for stage in self.stages}
        return replace(profile, inline_stages=tuple(weights), weights=profile.weights | weights)


class InterPodAffinityArgs(Arguments):
    hard_pod_affinity_weight: Percent = _DEFAULT.hard_pod_affinity_weight
    ignore_preferred_terms_of_existing_pods: bool = False

    def applied_to(self, profile: Profile) -> Profile:
        return replace(
            profile,
            hard_pod_affinity_weight=self.hard_pod_affinity_weight,
            ignore_preferred_terms_of_existing_pods=self.ignore_preferred_terms_of_existing_pods,
        )


def _check_terms(affinity: NodeAffinity) -> NodeAffinity:
    if unparsable := affinity.unparsable_required() + affinity.unparsable_preferred():
        raise ValueError(f"{unparsable[0]} has an invalid key, or values that do not suit their operator")
    return affinity


class NodeAffinityArgs(Arguments):
    added_affinity: Annotated[NodeAffinity, AfterValidator(_check_terms)] = NodeAffinity()

    def applied_to(self, profile: Profile) -> Profile:
        added = self.added_affinity
        return replace(
            profile, added_required_nodes=added.required(), added_preferred_nodes=added.preferred()
        )


class BalancedResource(Schema):
    name: Name
    weight: Annotated[int, Field(ge=0, le=1)] = 0


class NodeResourcesBalancedAllocationArgs(Arguments):
    resources: Items[BalancedResource] = ()

    @model_validator(mode="after")
    def _names_each_once(self) -> Self:
        _require_distinct((each.name for each in self.resources), "resources lists a name twice")
        return self

    def applied_to(self, profile: Profile) -> Profile:
        names = tuple(resource.name for resource in self.resources)
        return replace(profile, balanced_resources=names or _DEFAULT.balanced_resources)


class WeightedResource(Schema):
    name: Name
    weight: Percent = 0


class CapacityRatio(Schema):
    shape: Shape


class ScoringStrategy(Schema):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"]
    resources: Items[WeightedResource] = ()
    requested_to_capacity_ratio: CapacityRatio | None = None

    @model_validator(mode="after")
    def _has_shape_if_needed(self) -> Self:
        if self.type == "RequestedToCapacityRatio" and self.requested_to_capacity_ratio is None:
            raise ValueError("the type RequestedToCapacityRatio needs requestedToCapacityRatio.shape")
        return self

    def weights(self) -> dict[str, int]:
        """A resource listed twice counts twice."""
        weights: Counter[str] = Counter()
        for resource in self.resources:
            weights[resource.name] += resource.weight or 1
        return dict(weights or _DEFAULT.fit.weights)


class NodeResourcesFitArgs(Arguments):
    ignored_resources: Items[QualifiedName] = ()
    ignored_resource_groups: Items[Annotated[str, AfterValidator(_check_group)]] = ()
    scoring_strategy: ScoringStrategy = ScoringStrategy(type="LeastAllocated")

    def applied_to(self, profile: Profile) -> Profile:
        ratio = self.scoring_strategy.requested_to_capacity_ratio
        fit = FitArgs(
            strategy=self.scoring_strategy.type,
            weights=self.scoring_strategy.weights(),
            shape=tuple((point.utilization, point.score) for point in ratio.shape) if ratio else (),
            ignored_resources=self.ignored_resources,
            ignored_resource_groups=self.ignored_resource_groups,
        )
        return replace(profile, fit=fit)


class DefaultConstraint(TopologySpreadConstraint):
    topology_key: QualifiedName

    @model_validator(mode="after")
    def _has_no_selector(self) -> Self:
        if self.label_selector is not None:
            raise ValueError("takes no labelSelector: each pod's comes from its Services and its owner")
        return self


class PodTopologySpreadArgs(Arguments):
    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: Items[DefaultConstraint] = ()

    @model_validator(mode="after")
    def _lists_distinct_constraints(self) -> Self:
        if self.default_constraints and self.defaulting_type != "List":
            raise ValueError("defaultConstraints needs defaultingType: List")
        _require_distinct(
            ((each.topology_key, each.when_unsatisfiable) for each in self.default_constraints),
            "two defaultConstraints have the same topologyKey and whenUnsatisfiable",
        )
        return self

    def applied_to(self, profile: Profile) -> Profile:
        if self.defaulting_type == "System":
            return profile
        # As in kube-scheduler, the selector found for each pod is not narrowed by `matchLabelKeys`.
        constraints = (replace(each.fact(), match_label_keys=()) for each in self.default_constraints)
        return replace(profile, default_spread=tuple(constraints))


class VolumeBindingArgs(Arguments):
    meaningless = dict.fromkeys(["shape"], NO_CAPACITY_SCORING)

    bind_timeout_seconds: Count = _DEFAULT.volume_timeout_seconds
    shape: Shape | None = None

    def applied_to(self, profile: Profile) -> Profile:
        return replace(profile, volume_timeout_seconds=self.bind_timeout_seconds)


ARGUMENTS: dict[str, type[Arguments]] = {
    "DefaultPreemption": DefaultPreemptionArgs,
    "DynamicResources": DynamicResourcesArgs,
    INLINE_STAGES: InlineStagesArgs,
    "InterPodAffinity": InterPodAffinityArgs,
    "NodeAffinity": NodeAffinityArgs,
    "NodeResourcesBalancedAllocation": NodeResourcesBalancedAllocationArgs,
    "NodeResourcesFit": NodeResourcesFitArgs,
    "PodTopologySpread": PodTopologySpreadArgs,
    "VolumeBinding": VolumeBindingArgs,
}
