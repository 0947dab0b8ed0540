"""What the API server adds to a new pod, as far as scheduling reads it. No input is changed in place."""

from collections import defaultdict
from typing import NamedTuple

from berth.facts.selectors import Labels
from berth_cli.plan.fields import Fields, Object
from berth_cli.plan.inventory import Inventory
from berth_cli.plan.manifest import blaming
from berth_cli.plan.requests import CONTAINER_FIELDS, limit_range_defaults, with_requests

NODE_TROUBLES = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
AFFINITIES = ("podAffinity", "podAntiAffinity")
LABEL_KEY_OPERATORS = {"matchLabelKeys": "In", "mismatchLabelKeys": "NotIn"}
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


class Priority(NamedTuple):
    value: int
    policy: str = "PreemptLowerPriority"


class Runtime(NamedTuple):
    overhead: Object
    node_selector: Labels
    tolerations: list[Object]


BUILT_IN_PRIORITIES = {
    "system-cluster-critical": Priority(2_000_000_000),
    "system-node-critical": Priority(2_000_001_000),
}


class Admission:
    def __init__(self, inventory: Inventory) -> None:
        self._priorities = dict(BUILT_IN_PRIORITIES)
        global_defaults = []
        for manifest in inventory.of_kind("PriorityClass"):
            with blaming(str(manifest)):
                fields = Fields(manifest.body)
                priority = Priority(
                    fields.integer("value"), fields.text("preemptionPolicy") or Priority(0).policy
                )
                self._priorities[manifest.name] = priority
                if fields.flag("globalDefault"):
                    global_defaults.append(priority)
        self._default_priority = min(global_defaults, default=Priority(0))

        self._runtimes: dict[str, Runtime] = {}
        for manifest in inventory.of_kind("RuntimeClass"):
            with blaming(str(manifest)):
                fields = Fields(manifest.body)
                scheduling = fields.child("scheduling")
                self._runtimes[manifest.name] = Runtime(
                    fields.child("overhead").quantities("podFixed"),
                    scheduling.labels("nodeSelector"),
                    [toleration.values for toleration in scheduling.children("tolerations")],
                )

        self._default_requests: defaultdict[str, Object] = defaultdict(dict)
        for manifest in inventory.of_kind("LimitRange"):
            with blaming(str(manifest)):
                earlier = self._default_requests[manifest.namespace]
                self._default_requests[manifest.namespace] = limit_range_defaults(manifest.spec) | earlier

    def admit(self, pod: Object) -> Object:
        metadata, spec = Fields(pod).child("metadata"), Fields(pod).child("spec")
        admitted = with_requests(spec, self._default_requests[metadata.text("namespace")])
        admitted |= self._priority(spec)
        admitted["tolerations"] = _with_default_tolerations(spec)
        if spec.flag("hostNetwork"):
            for field in CONTAINER_FIELDS:
                containers = Fields(admitted, spec.path).children(field)
                admitted[field] = [_with_host_ports(container) for container in containers]
        if spec.has("affinity"):
            admitted["affinity"] = _with_label_keys(spec.child("affinity"), metadata.labels("labels"))
        if spec.text("runtimeClassName"):
            admitted |= self._runtime(Fields(admitted, spec.path))
        return pod | {"spec": admitted}

    def _priority(self, spec: Fields) -> Object:
        """A pod may state its priority outright, which lets a plan do without the class."""
        name = spec.text("priorityClassName")
        known = self._priorities.get(name)
        if name and not known and not spec.has("priority"):
            raise spec.wrong("priorityClassName", f'the input has no PriorityClass "{name}"')
        value, policy = known or self._default_priority
        stated = spec.integer("priority", value)
        if known and stated != value:
            raise spec.wrong("priority", f'differs from the {value} of PriorityClass "{name}"')
        return {"priority": stated, "preemptionPolicy": spec.text("preemptionPolicy") or policy}

    def _runtime(self, spec: Fields) -> Object:
        name = spec.text("runtimeClassName")
        if not (runtime := self._runtimes.get(name)):
            raise spec.wrong("runtimeClassName", f'the input has no RuntimeClass "{name}"')
        selector = spec.labels("nodeSelector")
        for label, value in runtime.node_selector.items():
            if selector.setdefault(label, value) != value:
                raise spec.wrong(f"nodeSelector.{label}", f'conflicts with RuntimeClass "{name}"')
        return {
            "overhead": runtime.overhead or spec.quantities("overhead"),
            "nodeSelector": selector,
            "tolerations": spec.values["tolerations"] + runtime.tolerations,
        }


def _with_default_tolerations(spec: Fields) -> list[Object]:
    given = spec.children("tolerations")
    covered = {
        toleration.text("key") for toleration in given if toleration.text("effect") in ("", "NoExecute")
    }
    return [toleration.values for toleration in given] + [
        {"key": key, "operator": "Exists", "effect": "NoExecute"}
        for key in NODE_TROUBLES
        if covered.isdisjoint((key, ""))
    ]


def _with_host_ports(container: Fields) -> Object:
    ports = [
        port.values | {"hostPort": port.amount("hostPort") or port.amount("containerPort")}
        for port in container.children("ports")
    ]
    return container.values | {"ports": ports}


def affinity_label_keys(spec: Fields) -> set[str]:
    """The labels whose values `admit` folds into the pod's affinity terms."""
    terms = []
    for field in AFFINITIES:
        affinity = spec.child("affinity").child(field)
        terms += affinity.children(REQUIRED)
        terms += [weighted.child("podAffinityTerm") for weighted in affinity.children(PREFERRED)]
    return {key for term in terms for field in LABEL_KEY_OPERATORS for key in term.texts(field)}


def _with_label_keys(affinity: Fields, labels: Labels) -> Object:
    folded = dict(affinity.values)
    for field in AFFINITIES:
        terms = affinity.child(field)
        folded[field] = {
            REQUIRED: [_fold(term, labels) for term in terms.children(REQUIRED)],
            PREFERRED: [
                weighted.values | {"podAffinityTerm": _fold(weighted.child("podAffinityTerm"), labels)}
                for weighted in terms.children(PREFERRED)
            ],
        }
    return folded


def _fold(term: Fields, labels: Labels) -> Object:
    """Turn `matchLabelKeys` and `mismatchLabelKeys` into requirements on the pod's own values."""
    added = [
        {"key": key, "operator": operator, "values": [labels[key]]}
        for field, operator in LABEL_KEY_OPERATORS.items()
        for key in term.texts(field)
        if key in labels
    ]
    if not (added and term.has("labelSelector")):
        return term.values
    selector = term.child("labelSelector")
    expressions = [expression.values for expression in selector.children("matchExpressions")]
    return term.values | {"labelSelector": selector.values | {"matchExpressions": expressions + added}}
