"""Label selectors and node terms as the API spells them, and their canonical facts."""

import re
from collections.abc import Iterable, Mapping
from typing import Literal, Self

from pydantic import model_validator

from berth.facts.selectors import (
    NodePreference,
    NodeTerm,
    Operator,
    Requirement,
    Selector,
    as_int64,
    selector_of,
)
from berth.manifest.schema import Items, Name, Percent, Schema, Text

_LABEL_VALUE = re.compile(r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_DNS_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_LABEL_KEY = re.compile(rf"(?:(?=[^/]{{1,253}}/){_DNS_LABEL}(?:\.{_DNS_LABEL})*/)?{_LABEL_VALUE.pattern}")


def is_label_key(text: str) -> bool:
    return _LABEL_KEY.fullmatch(text) is not None


def canonical(requirements: Iterable[Requirement]) -> Selector:
    """Selectors that differ only in order or repetition come out equal."""
    return tuple(sorted(set(requirements)))


class Expression(Schema):
    key: Name
    operator: Operator
    values: Items[Text] = ()

    def fact(self) -> Requirement:
        return Requirement(self.key, self.operator, tuple(sorted(set(self.values))))

    def suits_operator(self) -> bool:
        if self.operator in ("Gt", "Lt"):
            return len(self.values) == 1 and as_int64(self.values[0]) is not None
        return bool(self.values) == (self.operator in ("In", "NotIn"))

    def is_label_test(self) -> bool:
        values_are_labels = all(not value or _LABEL_VALUE.fullmatch(value) for value in self.values)
        return self.suits_operator() and is_label_key(self.key) and values_are_labels

    def is_name_test(self) -> bool:
        return self.key == "metadata.name" and self.operator in ("In", "NotIn") and len(self.values) == 1


class LabelExpression(Expression):
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        if not self.suits_operator():
            raise ValueError(f"{self.operator} {'takes no' if self.values else 'needs'} values")
        return self


class LabelSelector(Schema):
    match_labels: Mapping[str, Text] = {}
    match_expressions: Items[LabelExpression] = ()

    def fact(self) -> Selector:
        return canonical([*selector_of(self.match_labels), *(each.fact() for each in self.match_expressions)])


def optional_selector(selector: LabelSelector | None) -> Selector | None:
    return None if selector is None else selector.fact()


class NodeSelectorTerm(Schema):
    match_expressions: Items[Expression] = ()
    match_fields: Items[Expression] = ()

    def parses(self) -> bool:
        """The API server stores some terms that kube-scheduler cannot use, such as `Gt` with a word."""
        return all(each.is_label_test() for each in self.match_expressions) and all(
            each.is_name_test() for each in self.match_fields
        )

    def fact(self) -> NodeTerm:
        """A term that does not parse matches no node."""
        if not self.parses():
            return NodeTerm()
        return NodeTerm(
            labels=canonical(each.fact() for each in self.match_expressions),
            names=canonical(each.fact() for each in self.match_fields),
        )


class NodeSelector(Schema):
    node_selector_terms: Items[NodeSelectorTerm] = ()


def optional_terms(selector: NodeSelector | None) -> tuple[NodeTerm, ...] | None:
    return None if selector is None else tuple(term.fact() for term in selector.node_selector_terms)


class PreferredTerm(Schema):
    weight: Percent
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Schema):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: Items[PreferredTerm] = ()

    def required(self) -> tuple[NodeTerm, ...] | None:
        return optional_terms(self.required_during_scheduling_ignored_during_execution)

    def preferred(self) -> tuple[NodePreference, ...]:
        """Those that can add to a score."""
        terms = self.preferred_during_scheduling_ignored_during_execution
        preferences = (NodePreference(term.weight, term.preference.fact()) for term in terms)
        return tuple(each for each in preferences if each.weight and each.term != NodeTerm())

    def unparsable_required(self) -> list[str]:
        selector = self.required_during_scheduling_ignored_during_execution or NodeSelector()
        return [
            f"requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms[{index}]"
            for index, term in enumerate(selector.node_selector_terms)
            if not term.parses()
        ]

    def unparsable_preferred(self) -> list[str]:
        return [
            f"preferredDuringSchedulingIgnoredDuringExecution[{index}].preference"
            for index, term in enumerate(self.preferred_during_scheduling_ignored_during_execution)
            if term.weight and not term.preference.parses()
        ]
