"""The metadata that scheduling reads. It is checked for every event, so in TypedDicts: they cost least."""

from abc import abstractmethod
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Required, TypeVar

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    with_config,
)
from typing_extensions import TypedDict

from berth.manifest.errors import BadField
from berth.manifest.schema import Name, Schema, Text

T = TypeVar("T")
STRICT = ConfigDict(strict=True)


@lru_cache(maxsize=4096)
def _epoch_seconds(text: str) -> int:
    try:
        moment = datetime.fromisoformat(text)
        if moment.tzinfo:
            return int(moment.timestamp())
    except ValueError:
        pass
    raise ValueError("should be a time, such as 2025-01-31T09:00:00Z")


# Text going in, seconds since the epoch coming out.
Timestamp = Annotated[
    int, GetPydanticSchema(lambda _type, handler: handler(Annotated[str, AfterValidator(_epoch_seconds)]))
]

Annotations = TypedDict(
    "Annotations",
    {
        "pv.kubernetes.io/bind-completed": Text,
        "scheduling.k8s.io/group-name": Text,
        "storage.alpha.kubernetes.io/migrated-plugins": Text,
        "volume.beta.kubernetes.io/storage-class": Text,
        "volume.kubernetes.io/selected-node": Text,
    },
    total=False,
)


class OwnerReference(TypedDict, total=False):
    apiVersion: Text
    kind: Text
    name: Text
    uid: Text
    controller: bool | None


class Identity(TypedDict, total=False):
    name: Required[Name]
    # A key is split at its first slash.
    namespace: Annotated[str, Field(pattern="^[^/]*$")] | None


# Its own config, or that of an enclosing Schema would turn the annotations' keys into camelCase.
@with_config(STRICT)
class Metadata(Identity, total=False):
    uid: Text
    resourceVersion: Text
    generation: Annotated[int, Field(ge=0, lt=2**63)] | None
    creationTimestamp: Timestamp | None
    deletionTimestamp: Timestamp | None
    labels: dict[str, Text] | None
    annotations: Annotations | None
    ownerReferences: list[OwnerReference] | None


class ApiObject(Schema):
    metadata: Metadata

    @abstractmethod
    def fact(self, key: str) -> object:
        """None if the object means nothing to scheduling."""


@with_config(STRICT)
class _Named(TypedDict):
    metadata: Identity


_NAMED = TypeAdapter(_Named)


def checked(adapter: TypeAdapter[T], data: object) -> T:
    try:
        return adapter.validate_python(data)
    except ValidationError as error:
        raise BadField.first_of(error) from None


def identity_of(obj: object) -> Identity:
    return checked(_NAMED, obj)["metadata"]


def namespace_of(metadata: Identity) -> str:
    return metadata.get("namespace") or "default"


def namespaced_key(metadata: Identity) -> str:
    return f"{namespace_of(metadata)}/{metadata['name']}"


def labels_of(metadata: Metadata) -> dict[str, str]:
    return metadata.get("labels") or {}


def annotations_of(metadata: Metadata) -> Annotations:
    return metadata.get("annotations") or {}


def is_terminating(metadata: Metadata) -> bool:
    return metadata.get("deletionTimestamp") is not None


def controller_of(metadata: Metadata) -> OwnerReference:
    """Empty when nothing controls the object."""
    for reference in metadata.get("ownerReferences") or ():
        if reference.get("controller"):
            return reference
    return {}
