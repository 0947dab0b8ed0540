"""Cuts a pod down to the fields that decide its PodSpec, so that alike pods are equal and read only once.

Nothing is checked here. A value of the wrong type is passed on, in its place, for `PodFields` to name.
"""

from collections.abc import Callable
from typing import Any

from berth.manifest.schema import Schema
from berth_watcher.translate.containers import Container, Granted
from berth_watcher.translate.pod_spec import SpecFields, StatusFields
from berth_watcher.translate.volume_sources import PodVolume

Json = dict[str, Any]


def _field_names(schema: type[Schema]) -> frozenset[str]:
    return frozenset(field.alias or name for name, field in schema.model_fields.items())


_SPEC = _field_names(SpecFields)
_STATUS = _field_names(StatusFields)
_CONTAINER = _field_names(Container)
_GRANTED = _field_names(Granted)
_VOLUME_SOURCES = _field_names(PodVolume) - {"name"}


def _pick(source: Json, names: frozenset[str]) -> Json:
    return {name: source[name] for name in source if name in names}


def _cut_items(parent: Json, name: str, cut: Callable[[Json], Json]) -> None:
    items = parent.get(name)
    if type(items) is list:
        parent[name] = [cut(item) if type(item) is dict else item for item in items]


def _container(container: Json) -> Json:
    return _pick(container, _CONTAINER)


def _granted(status: Json) -> Json:
    return _pick(status, _GRANTED)


def _volume(volume: Json) -> Json:
    return {} if _VOLUME_SOURCES.isdisjoint(volume) else volume


def excerpt(pod: Json, bound: bool) -> Json:
    """The pod's `spec` and `status` must each be a mapping or absent."""
    spec = _pick(pod.get("spec") or {}, _SPEC)
    _cut_items(spec, "containers", _container)
    _cut_items(spec, "initContainers", _container)
    _cut_items(spec, "volumes", _volume)
    if not bound:
        return {"spec": spec}
    status = _pick(pod.get("status") or {}, _STATUS)
    _cut_items(status, "containerStatuses", _granted)
    _cut_items(status, "initContainerStatuses", _granted)
    return {"spec": spec, "status": status}
