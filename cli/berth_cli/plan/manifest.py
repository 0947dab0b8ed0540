"""An object as someone wrote it, with enough about its origin to say where a mistake is."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from berth.manifest.errors import BadField
from berth_cli.flags import BadInput
from berth_cli.plan.fields import Fields, Object
from berth_watcher.translate.resources import BY_API_KIND


@contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except BadField as error:
        raise BadInput(f"{place}: {error.field}: {error.problem}") from None


@contextmanager
def within(path: str) -> Iterator[None]:
    """For reading a part of an object as if it were a whole one."""
    try:
        yield
    except BadField as error:
        raise BadField(path + error.field, error.problem) from None


def key_of(namespace: str, name: str) -> str:
    return f"{namespace}/{name}" if namespace else name


def digest(text: str) -> str:
    return blake2b(text.encode(), digest_size=16).hexdigest()


def made_up_uid(kind: str, key: str) -> str:
    return digest(f"{kind}/{key}")


def translate(kind: str, body: Object) -> Any:
    """The fact that the watcher makes of an object, or None if scheduling has no use for it."""
    return BY_API_KIND[kind].read(body)


@dataclass(frozen=True, slots=True)
class Manifest:
    file: str
    kind: str
    # Empty where the kind has no namespaces.
    namespace: str
    name: str
    # It came from a cluster, so the API server has filled in its defaults.
    live: bool
    # Its metadata has a name, a uid, a version and any namespace, even if the file gave none.
    body: Object

    @property
    def key(self) -> str:
        return key_of(self.namespace, self.name)

    @property
    def uid(self) -> str:
        return self.metadata.text("uid")

    @property
    def metadata(self) -> Fields:
        return Fields(self.body).child("metadata")

    @property
    def spec(self) -> Fields:
        return Fields(self.body).child("spec")

    @property
    def status(self) -> Fields:
        return Fields(self.body).child("status")

    @property
    def controller(self) -> tuple[str, str] | None:
        """The kind and name of what controls it. Names outlast a trip through a file better than uids."""
        for owner in self.metadata.children("ownerReferences"):
            if owner.flag("controller"):
                return owner.text("kind"), owner.text("name")
        return None

    def __str__(self) -> str:
        return f"{self.file}: {self.kind} {self.key}"
