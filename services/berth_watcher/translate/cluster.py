"""Nodes, namespaces, and the objects whose selectors say which pods belong together."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field

from berth.facts.cluster import Budget, Namespace, Node, Owner, Service
from berth.facts.selectors import Taint, selector_of
from berth.manifest.quantity import Quantity, whole_units
from berth.manifest.schema import Int32, Items, Name, Schema, Text
from berth.manifest.selectors import LabelSelector, optional_selector
from berth_watcher.translate.metadata import ApiObject, labels_of
from berth_watcher.translate.requests import in_units


class NodeTaint(Schema):
    key: Name
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
    value: str = ""


class NodeImage(Schema):
    names: Items[Text] = ()
    size_bytes: Annotated[int, Field(ge=-(2**63), lt=2**63)] = 0


class NodeObject(ApiObject):
    class Spec(Schema):
        taints: Items[NodeTaint] = ()
        unschedulable: bool = False

    class Status(Schema):
        allocatable: Mapping[str, Quantity] = {}
        images: Items[NodeImage] = ()

    spec: Spec = Spec()
    status: Status = Status()

    def fact(self, key: str) -> Node:
        allocatable = in_units(self.status.allocatable)
        if pods := self.status.allocatable.get("pods"):
            allocatable["pods"] = whole_units(pods)
        return Node(
            key,
            labels=labels_of(self.metadata),
            taints=tuple(Taint(taint.key, taint.effect, taint.value) for taint in self.spec.taints),
            cordoned=self.spec.unschedulable,
            allocatable=allocatable,
            images={name: image.size_bytes for image in self.status.images for name in image.names},
        )


class NamespaceObject(ApiObject):
    def fact(self, key: str) -> Namespace:
        return Namespace(key, labels_of(self.metadata))


class SelectsByLabels(Schema):
    selector: Mapping[str, Text] = {}


class SelectsByExpressions(Schema):
    selector: LabelSelector | None = None


class ServiceObject(ApiObject):
    spec: SelectsByLabels = SelectsByLabels()

    def fact(self, key: str) -> Service | None:
        return Service(key, selector_of(self.spec.selector)) if self.spec.selector else None


class ReplicationControllerObject(ApiObject):
    spec: SelectsByLabels = SelectsByLabels()

    def fact(self, key: str) -> Owner:
        return Owner(key, selector_of(self.spec.selector))


class SetObject(ApiObject):
    """A ReplicaSet or a StatefulSet."""

    spec: SelectsByExpressions = SelectsByExpressions()

    def fact(self, key: str) -> Owner:
        return Owner(key, optional_selector(self.spec.selector) or ())


class BudgetObject(ApiObject):
    class Status(Schema):
        disruptions_allowed: Int32 = 0
        disrupted_pods: Mapping[str, Any] = {}

    spec: SelectsByExpressions = SelectsByExpressions()
    status: Status = Status()

    def fact(self, key: str) -> Budget:
        return Budget(
            key,
            selector=optional_selector(self.spec.selector),
            disruptions_allowed=self.status.disruptions_allowed,
            disrupted=tuple(sorted(self.status.disrupted_pods)),
        )
