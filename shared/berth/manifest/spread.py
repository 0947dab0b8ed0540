"""A topology spread constraint, as a pod or a scheduler configuration spells it."""

from typing import Literal

from berth.facts.pods import SpreadConstraint
from berth.manifest.schema import Items, Name, Positive, Schema
from berth.manifest.selectors import LabelSelector, optional_selector


class TopologySpreadConstraint(Schema):
    topology_key: Name
    max_skew: Positive
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    match_label_keys: Items[Name] = ()
    min_domains: Positive = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"

    def fact(self) -> SpreadConstraint:
        return SpreadConstraint(
            topology_key=self.topology_key,
            max_skew=self.max_skew,
            hard=self.when_unsatisfiable == "DoNotSchedule",
            selector=optional_selector(self.label_selector),
            match_label_keys=tuple(sorted(set(self.match_label_keys))),
            min_domains=self.min_domains,
            honors_affinity=self.node_affinity_policy == "Honor",
            honors_taints=self.node_taints_policy == "Honor",
        )
