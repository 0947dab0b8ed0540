"""Search a log in long strides. On Kafka each fetch costs a connection, however few records it asks for."""

from typing import Any

from berth.events import Topic
from berth.log.interface import Log, Record

_FETCH_BYTES = 8 * 2**20
_FETCH_RECORDS = 2048
_KEPT_BYTES = 64 * 2**20


class ReadAhead:
    """A log for one question. Searches run backwards, so ahead means earlier."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._kept: dict[tuple[Topic, int], Record] = {}
        self._kept_bytes = 0
        self._strides: dict[Topic, int] = {}

    def __getattr__(self, name: str) -> Any:
        return getattr(self._log, name)

    async def fetch(self, topic: Topic, offsets: range) -> list[Record]:
        if all((topic, offset) in self._kept for offset in offsets):
            return [self._kept[topic, offset] for offset in offsets]
        if len(offsets) == 1 or topic is Topic.SNAPSHOTS:
            return await self._log.fetch(topic, offsets)
        start = max(offsets.stop - self._strides.get(topic, 0), (await self._log.span(topic)).start)
        records = await self._log.fetch(topic, range(min(start, offsets.start), offsets.stop))
        size = sum(len(record.value) for record in records)
        self._strides[topic] = min(_FETCH_BYTES * len(records) // (size + 1), _FETCH_RECORDS)
        if self._kept_bytes + size > _KEPT_BYTES:
            self._kept, self._kept_bytes = {}, 0
        self._kept.update(((topic, record.offset), record) for record in records)
        self._kept_bytes += size
        return records[-len(offsets) :]
