"""Reading ahead changes how often the log is asked, and nothing else."""

import pytest

from berth.events import Topic
from berth.explain import read_ahead
from berth.log.interface import Record


class Counting:
    held, fetches = range(100, 5000), 0

    async def span(self, topic):
        return self.held

    async def fetch(self, topic, offsets):
        assert offsets[0] in self.held
        self.fetches += 1
        return [Record(topic, offset, b"x" * 100) for offset in offsets]


@pytest.mark.parametrize(("kept_bytes", "fetches"), [(2**20, 4), (1, 7)])
async def test_searching_twice(monkeypatch, kept_bytes, fetches):
    monkeypatch.setattr(read_ahead, "_KEPT_BYTES", kept_bytes)
    reader = read_ahead.ReadAhead(log := Counting())
    for stop in [*range(5000, 100, -64)] * 2:
        wanted = range(max(stop - 64, 100), stop)
        assert [record.offset for record in await reader.fetch(Topic.CLUSTER, wanted)] == list(wanted)
    assert log.fetches == fetches
