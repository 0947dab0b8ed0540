"""Pods to facts. This runs for every pod and every watch event, so a spec is worked out only once."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import reduce
from itertools import islice
from operator import getitem
from typing import Any, Final, Required, TypeVar

from pydantic import TypeAdapter, ValidationError, with_config
from typing_extensions import TypedDict

from berth.facts.pods import Pod, Waiting, shared
from berth.manifest.errors import BadField
from berth.manifest.schema import Text
from berth_watcher.translate.budget import MAX_LABELS, MAX_MESSAGE_CHARACTERS, MAX_NAME_CHARACTERS
from berth_watcher.translate.excerpt import Json, excerpt
from berth_watcher.translate.metadata import (
    STRICT,
    Metadata,
    Timestamp,
    annotations_of,
    checked,
    controller_of,
    is_terminating,
    labels_of,
    namespace_of,
    namespaced_key,
)
from berth_watcher.translate.pod_spec import PodFields
from berth_watcher.translate.spec_cache import SpecCache

T = TypeVar("T")

FINISHED_PHASES = ("Succeeded", "Failed")

_SPREAD_OWNERS = {("apps/v1", "ReplicaSet"), ("apps/v1", "StatefulSet"), ("v1", "ReplicationController")}
_VOLCANO_GROUP: Final = "scheduling.k8s.io/group-name"
_COSCHEDULING_GROUP = "scheduling.x-k8s.io/pod-group"


class _Condition(TypedDict, total=False):
    type: Text
    status: Text
    reason: Text
    message: Text


class _Status(TypedDict, total=False):
    phase: Text
    startTime: Timestamp | None
    nominatedNodeName: Text
    conditions: list[_Condition] | None


class _Assignment(TypedDict, total=False):
    nodeName: Text


@with_config(STRICT)
class _Particulars(TypedDict, total=False):
    """What tells a pod from others with the same spec."""

    metadata: Required[Metadata]
    spec: _Assignment | None
    status: _Status | None


_PARTICULARS = TypeAdapter(_Particulars)
_SPECS = SpecCache()


def read_pod(obj: Json) -> Pod | None:
    """None for a pod that has finished."""
    particulars = checked(_PARTICULARS, obj)
    if (particulars.get("status") or {}).get("phase") in FINISHED_PHASES:
        return None
    return _pod(obj, particulars)


def unreadable_pod(obj: Json, error: BadField) -> Pod:
    """The pod without the fields that cannot be read, and with `error`'s field named as unsupported.

    So a pending pod stays pending, and a bound one still holds what room it is known to take.
    The pod must have a name, as any from an API server does.
    """
    readable = deepcopy(obj)
    particulars = _prune(readable, _PARTICULARS.validate_python)
    _prune(readable, PodFields.model_validate)
    pod = _pod(readable, particulars)
    spec = replace(pod.spec, id="", unsupported=(error.field[:MAX_NAME_CHARACTERS], *pod.spec.unsupported))
    return replace(pod, spec=shared(spec))


def _prune(obj: Any, validate: Callable[[Json], T]) -> T:
    """Removes bad values, and whatever cannot do without them, until the object is valid."""
    while True:
        try:
            return validate(obj)
        except ValidationError as error:
            paths = {
                each["loc"][:-1] if each["type"] == "missing" else each["loc"] for each in error.errors()
            }
            # From the back, so that removing a value moves none that is still to go.
            for *parents, last in sorted(paths, reverse=True):
                del reduce(getitem, parents, obj)[last]


def _pod(obj: Json, particulars: _Particulars) -> Pod:
    metadata = particulars["metadata"]
    status = particulars.get("status") or {}
    node = (particulars.get("spec") or {}).get("nodeName", "")
    conditions = {condition.get("type"): condition for condition in status.get("conditions") or ()}
    resize = conditions.get("PodResizePending")
    spec = _SPECS.spec(
        excerpt(obj, bound=bool(node)),
        namespace_of(metadata),
        resize is not None and resize.get("reason") == "Infeasible",
        _unsupported(metadata),
    )
    key, uid, labels = namespaced_key(metadata), metadata.get("uid", ""), labels_of(metadata)
    if len(labels) > MAX_LABELS:
        labels = dict(islice(labels.items(), MAX_LABELS))
    terminating = is_terminating(metadata)
    preempted = terminating and _is_preemption(conditions.get("DisruptionTarget"))
    started = status.get("startTime")
    reference = controller_of(metadata)
    controller = (
        f"{reference.get('kind', '')}/{reference.get('name', '')}"[:MAX_NAME_CHARACTERS] if reference else ""
    )
    if node:
        return Pod(key, uid, spec, labels, node, terminating, preempted, started, controller)
    return Pod(
        key,
        uid,
        spec,
        labels,
        terminating=terminating,
        preempted=preempted,
        started=started,
        controller=controller,
        version=metadata.get("resourceVersion", ""),
        generation=metadata.get("generation") or 0,
        created=metadata.get("creationTimestamp") or 0,
        owner=_owner(metadata),
        nominated=status.get("nominatedNodeName", ""),
        waiting=_waiting(conditions.get("PodScheduled")),
    )


def _unsupported(metadata: Metadata) -> tuple[str, ...]:
    """Fields that make the pod one of a gang, or that are past a limit."""
    fields: tuple[str, ...] = ()
    if annotations_of(metadata).get(_VOLCANO_GROUP):
        fields += (f"metadata.annotations[{_VOLCANO_GROUP}]",)
    labels = labels_of(metadata)
    if labels.get(_COSCHEDULING_GROUP):
        fields += (f"metadata.labels[{_COSCHEDULING_GROUP}]",)
    if len(labels) > MAX_LABELS:
        fields += (f"more than {MAX_LABELS:,} labels in metadata.labels",)
    return fields


def _owner(metadata: Metadata) -> str:
    controller = controller_of(metadata)
    if (controller.get("apiVersion"), controller.get("kind")) not in _SPREAD_OWNERS:
        return ""
    return f"{controller['kind']}/{namespace_of(metadata)}/{controller.get('name', '')}"[:MAX_NAME_CHARACTERS]


def _is_preemption(disruption: _Condition | None) -> bool:
    if disruption is None:
        return False
    return disruption.get("status") == "True" and disruption.get("reason") == "PreemptionByScheduler"


def _waiting(scheduled: _Condition | None) -> Waiting | None:
    if scheduled is None or scheduled.get("status") != "False":
        return None
    reason, message = scheduled.get("reason", ""), scheduled.get("message", "")
    return Waiting(reason[:MAX_NAME_CHARACTERS], message[:MAX_MESSAGE_CHARACTERS])
