"""Raw API objects that say only what a case is about."""

from berth_watcher.translate.resources import BY_API_KIND


def read(kind, metadata=None, **fields):
    return BY_API_KIND[kind].read(
        {"metadata": {"namespace": "shop", "name": "x", **(metadata or {})}, **fields}
    )


def container(name="app", **requests):
    return {"name": name, "image": "app:1", "resources": {"requests": requests}}


def sidecar(name="proxy", **requests):
    return container(name, **requests) | {"restartPolicy": "Always"}


def spec_of(status=None, **spec):
    return read("Pod", spec={"containers": [container()], **spec}, status=status).spec


def table(cases):
    """Arguments for `parametrize` from a dict of named cases."""
    return {"argvalues": list(cases.values()), "ids": list(cases)}
