"""Records to envelopes and back."""

import orjson
from pydantic import ValidationError

from berth.events import FORMAT, Envelope


class Unreadable(Exception):
    """Says what is wrong with a record without quoting it, since it may hold anything."""


def encode(envelope: Envelope) -> bytes:
    return envelope.model_dump_json().encode()


def decode(value: bytes) -> Envelope:
    try:
        envelope = Envelope.model_validate_json(value)
    except ValidationError as error:
        _refuse_newer(_declared_format(value))
        problem = error.errors(include_input=False)[0]
        where = ".".join(map(str, problem["loc"][:3])) or "the record"
        raise Unreadable(f"{where}: {problem['type']}") from None
    _refuse_newer(envelope.format)
    return envelope


def _declared_format(value: bytes) -> object:
    try:
        return orjson.loads(value)["format"]
    except (ValueError, LookupError, TypeError):
        return None


def _refuse_newer(declared: object) -> None:
    if isinstance(declared, int) and declared > FORMAT:
        raise Unreadable(
            f"written in format {declared}, but this release reads up to {FORMAT}: upgrade Berth"
        )
