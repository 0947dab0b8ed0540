"""--record: keep what the stages said during a plan, as an export that why, replay, tail and console can open."""

import asyncio
from collections.abc import AsyncIterator
from pathlib import Path

from berth import __version__
from berth.events import FORMAT, Envelope, StoredEvent, TermOpened, Topic
from berth.explain.story import PLAN_WRITER
from berth.log.export import write_export
from berth.log.interface import LogError, Record
from berth.runner.codec import encode
from berth.stage import Stage
from berth_cli.flags import BadInput


class Transcript:
    """Each single writer holds term 0 throughout, so its events start at offset 1."""

    def __init__(self) -> None:
        self._values: dict[Topic, list[bytes]] = {topic: [] for topic in Topic}
        self._time = 0.0

    def add(self, writer: Stage, event: StoredEvent, now: float) -> None:
        values = self._values[writer.writes]
        # The plan's clock stands still while stages work, but readers order a timeline by it.
        now = self._time = max(now, self._time + 1e-5)
        heading = Envelope(format=FORMAT, writer=f"{writer.name}{PLAN_WRITER}", time=now, event=event)
        if writer.single:
            if not values:
                values.append(encode(heading.model_copy(update={"event": TermOpened(release=__version__)})))
            heading = heading.model_copy(update={"term": 0, "sequence": len(values), "read_to": len(values)})
        values.append(encode(heading))

    def save(self, file: Path) -> None:
        spans = {topic: range(len(values)) for topic, values in self._values.items()}
        try:
            asyncio.run(write_export(file, spans, self._records()))
        except LogError as error:
            raise BadInput(str(error)) from None

    async def _records(self) -> AsyncIterator[Record]:
        for topic, values in self._values.items():
            for offset, value in enumerate(values):
                yield Record(topic, offset, value)
