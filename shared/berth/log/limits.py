"""The limits that both back ends apply in the same way."""

from collections.abc import Sequence

from berth.events import Topic
from berth.log.interface import MAX_RECORD_BYTES, LogError

DEADLINE_SECONDS = 10
MAX_RECORDS_PER_LIST = 256


def require_storable(topic: Topic, values: Sequence[bytes]) -> None:
    if (size := max(map(len, values), default=0)) > MAX_RECORD_BYTES:
        raise LogError(f"a record of {size} bytes for {topic} is over the limit of {MAX_RECORD_BYTES}")


def require_held(topic: Topic, wanted: range, held: range) -> None:
    if wanted.start < held.start or wanted.stop > held.stop:
        missing = wanted.start if wanted.start < held.start else max(wanted.start, held.stop)
        raise LogError(f"{topic} has no offset {missing}: it starts at {held.start} and ends at {held.stop}")
