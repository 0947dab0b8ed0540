"""A pod's affinity for nodes and for other pods."""

from collections.abc import Iterator
from typing import Annotated

from pydantic import Field

from berth.facts.pods import AffinityTerm, PodQuery
from berth.manifest.schema import Items, Name, Schema
from berth.manifest.selectors import LabelSelector, NodeAffinity, optional_selector


class PodAffinityTerm(Schema):
    """The API server has already folded `matchLabelKeys` and `mismatchLabelKeys` into the selector."""

    topology_key: Name
    label_selector: LabelSelector | None = None
    namespaces: Items[Name] = ()
    namespace_selector: LabelSelector | None = None

    def fact(self, own_namespace: str, repels: bool, weight: int | None) -> AffinityTerm:
        names_none = not self.namespaces and self.namespace_selector is None
        pods = PodQuery(
            selector=optional_selector(self.label_selector),
            namespaces=(own_namespace,) if names_none else tuple(sorted(set(self.namespaces))),
            namespace_selector=optional_selector(self.namespace_selector),
        )
        return AffinityTerm(self.topology_key, pods, repels, weight)


class WeightedTerm(Schema):
    weight: Annotated[int, Field(ge=1, le=100)]
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Schema):
    required_during_scheduling_ignored_during_execution: Items[PodAffinityTerm] = ()
    preferred_during_scheduling_ignored_during_execution: Items[WeightedTerm] = ()

    def terms(self, own_namespace: str, repels: bool) -> Iterator[AffinityTerm]:
        for term in self.required_during_scheduling_ignored_during_execution:
            yield term.fact(own_namespace, repels, None)
        for weighted in self.preferred_during_scheduling_ignored_during_execution:
            yield weighted.pod_affinity_term.fact(own_namespace, repels, weighted.weight)


class Affinity(Schema):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()

    def pod_terms(self, own_namespace: str) -> tuple[AffinityTerm, ...]:
        return (
            *self.pod_affinity.terms(own_namespace, repels=False),
            *self.pod_anti_affinity.terms(own_namespace, repels=True),
        )
