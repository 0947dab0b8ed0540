"""The requests that a pod gets where it states none: from its limits, then from a LimitRange."""

from berth_cli.plan.fields import Fields, Object
from berth_cli.plan.manifest import translate

CONTAINER_FIELDS = ("containers", "initContainers")


def limit_range_defaults(spec: Fields) -> Object:
    defaults: Object = {}
    for limit in spec.children("limits"):
        if limit.text("type") == "Container":
            # Each of these stands in for the next where that is missing.
            for field in ("min", "max", "default", "defaultRequest"):
                defaults |= limit.quantities(field)
    return defaults


def with_requests(spec: Fields, defaults: Object) -> Object:
    if not spec.children("containers"):
        raise spec.wrong("containers", "should list at least one container")
    filled = spec.values | _containers(spec, defaults)
    resources = spec.child("resources")
    if limits := resources.quantities("limits"):
        requests = limits | _requested_by_containers(spec) | resources.quantities("requests")
        filled["resources"] = {"limits": limits, "requests": requests}
    return filled


def _containers(spec: Fields, defaults: Object) -> Object:
    return {
        field: [_container(container, defaults) for container in spec.children(field)]
        for field in CONTAINER_FIELDS
    }


def _container(container: Fields, defaults: Object) -> Object:
    resources = container.child("resources")
    requests = defaults | resources.quantities("limits") | resources.quantities("requests")
    return container.values | {"resources": {"requests": requests}}


def _requested_by_containers(spec: Fields) -> Object:
    """A pod-level request defaults to this total, which is taken before any LimitRange applies."""
    containers = _containers(spec, {})
    named = {name for each in containers.values() for one in each for name in one["resources"]["requests"]}
    metadata = {"namespace": "any", "name": "any", "uid": "any"}
    total = translate("Pod", {"metadata": metadata, "spec": containers}).spec.requests
    amounts = {"cpu": f"{total.get('cpu', 0)}m", "memory": str(total.get("memory", 0))}
    return {name: amount for name, amount in amounts.items() if name in named}
