"""Sort documents into the objects that a plan reads, and count the rest."""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from berth.manifest.errors import BadField
from berth_cli.flags import BadInput
from berth_cli.plan.fields import Fields, Object
from berth_cli.plan.manifest import Manifest, blaming, key_of, made_up_uid
from berth_watcher.translate.resources import BY_API_KIND

API_VERSIONS = {kind: resource.api_version for kind, resource in BY_API_KIND.items()} | {
    "Deployment": "apps/v1",
    "DaemonSet": "apps/v1",
    "Job": "batch/v1",
    "LimitRange": "v1",
    "PriorityClass": "scheduling.k8s.io/v1",
    "RuntimeClass": "node.k8s.io/v1",
}
CLUSTER_SCOPED = {kind for kind, resource in BY_API_KIND.items() if not resource.namespaced} | {
    "PriorityClass",
    "RuntimeClass",
}
NOT_KUBERNETES = "not Kubernetes"

# The groups of the workloads, each with the only kind of it that a plan skips.
_UNREAD_WORKLOAD_KINDS = {"apps": "ControllerRevision", "batch": "CronJob"}
_KIND = re.compile(r"[A-Za-z][-A-Za-z0-9]*")
_NAME = re.compile(r"[!-.0-~]+")
_SPELLINGS = {kind.lower(): kind for kind in API_VERSIONS}


class Inventory:
    def __init__(self, namespace: str = "default") -> None:
        self._namespace = namespace
        self._by_kind: dict[str, dict[str, Manifest]] = {kind: {} for kind in API_VERSIONS}
        self._generated: Counter[str] = Counter()
        self._in_order: dict[tuple[str, str], Manifest] = {}
        # By kind.
        self.skipped: Counter[str] = Counter()

    @property
    def manifests(self) -> Collection[Manifest]:
        """In the order given."""
        return self._in_order.values()

    def put(self, manifest: Manifest) -> None:
        """Add an object, or put it in the place of the one with its name."""
        self._by_kind[manifest.kind][manifest.key] = self._in_order[manifest.kind, manifest.key] = manifest

    def remove(self, manifest: Manifest) -> None:
        del self._by_kind[manifest.kind][manifest.key], self._in_order[manifest.kind, manifest.key]

    def of_kind(self, kind: str) -> Iterable[Manifest]:
        return self._by_kind[kind].values()

    def find(self, kind: str, key: str) -> Manifest | None:
        return self._by_kind.get(kind, {}).get(key)

    def add(self, document: object, file: str, position: str, *, may_be_other: bool = False) -> None:
        """Take in an object or a list of them. With `may_be_other`, skip what is plainly something else."""
        if isinstance(document, list):
            for number, item in enumerate(document, 1):
                self.add(item, file, f"{position}, item {number}", may_be_other=may_be_other)
        elif isinstance(document, dict) and _looks_like_an_object(document):
            with blaming(f"{file}: {position}"):
                self._add_object(Fields(document), file, position)
        elif may_be_other:
            self.skipped[NOT_KUBERNETES] += 1
        else:
            raise BadInput(f"{file}: {position}: not a Kubernetes object, which has an apiVersion and a kind")

    def _add_object(self, document: Fields, file: str, position: str) -> None:
        kind, version = document.text("kind"), document.text("apiVersion")
        if not kind:
            raise BadField("kind", "is required")
        if kind == "List" or (kind.endswith("List") and "items" in document.values):
            # The API server leaves the kind out of a typed list's items.
            implied = {"apiVersion": version, "kind": kind.removesuffix("List")} if kind != "List" else {}
            for number, item in enumerate(document.children("items"), 1):
                self.add(item.with_defaults(implied), file, f"{position}, item {number}")
        elif _is_read(kind, version):
            self._keep(self._manifest(document, file, kind))
        else:
            self.skipped[kind] += 1

    def _manifest(self, document: Fields, file: str, kind: str) -> Manifest:
        metadata = document.child("metadata")
        namespace = "" if kind in CLUSTER_SCOPED else _segment(metadata, "namespace") or self._namespace
        name = _segment(metadata, "name") or self._generate_name(metadata)
        uid = metadata.text("uid")
        identity = {
            "name": name,
            "namespace": namespace,
            "uid": uid or made_up_uid(kind, key_of(namespace, name)),
            "resourceVersion": "1",
        }
        body = document.values | {"metadata": metadata.values | identity}
        return Manifest(file, kind, namespace, name, bool(uid), body)

    def _generate_name(self, metadata: Fields) -> str:
        if not (prefix := _segment(metadata, "generateName")):
            raise metadata.wrong("name", "is required")
        self._generated[prefix] += 1
        return f"{prefix}gen{self._generated[prefix]}"

    def _keep(self, manifest: Manifest) -> None:
        first = self.find(manifest.kind, manifest.key)
        if first is None:
            self.put(manifest)
        elif first.body != manifest.body:
            field = _first_difference(first.body, manifest.body)
            raise BadInput(f"{manifest}: {field}: differs from the same object in {first.file}")


def _looks_like_an_object(document: Object) -> bool:
    """A chart's Chart.yaml has an apiVersion and its values may have a kind, but neither has metadata too."""
    marks = document.keys() & {"apiVersion", "kind", "metadata", "items"}
    return len(marks) > 1 and marks != {"metadata", "items"}


def _is_read(kind: str, version: str) -> bool:
    """Whether a plan reads this kind. A near miss is an error, since skipping it would lose pods or nodes."""
    if not _KIND.fullmatch(kind):
        raise BadField("kind", "should be one word in ASCII")
    group = version.rpartition("/")[0]
    if not (spelling := _SPELLINGS.get(kind.lower())):
        if group in _UNREAD_WORKLOAD_KINDS and kind != _UNREAD_WORKLOAD_KINDS[group]:
            raise BadField("kind", f"{version} has no {kind}")
        return False
    expected = API_VERSIONS[spelling]
    if "." in group and group != expected.rpartition("/")[0]:
        return False
    if kind != spelling:
        raise BadField("kind", f"should be spelt {spelling}")
    if version != expected:
        raise BadField("apiVersion", f"should be {expected} for a {kind}")
    return True


def is_name(text: str) -> bool:
    """Looser than the API server, but a name that looks like another cannot differ from it unseen."""
    return _NAME.fullmatch(text) is not None


def _segment(metadata: Fields, field: str) -> str:
    if (name := metadata.text(field)) and not is_name(name):
        raise metadata.wrong(field, "should be ASCII with no space, slash or control character")
    return name


def _first_difference(one: Object, other: Object) -> str:
    name = next(
        name for name in one | other if (name in one, one.get(name)) != (name in other, other.get(name))
    )
    if isinstance(one.get(name), dict) and isinstance(other.get(name), dict):
        return f"{name}.{_first_difference(one[name], other[name])}"
    return str(name)
