"""Every release must open the logs of those before it. It may decide differently, so that is not compared."""

import json
import socket
from contextlib import aclosing

import pytest

from berth.events import Topic
from berth.history import Period, entries, ledger_now, steps, steps_in
from berth.log.embedded_read_only import open_embedded_read_only as opened
from tests.history.histories import berth
from tests.history.record_fixture import FIXTURES, record

RECORDED = sorted(FIXTURES.glob("*.berth"))


async def every_entry(log):
    spans = {topic: await log.span(topic) for topic in Topic}
    return [
        each for topic, span in spans.items() async for each in entries(log, topic, span.start, span.stop)
    ]


async def test_a_new_fixture_is_small_and_says_nothing_of_this_machine(tmp_path):
    assert RECORDED
    await record(tmp_path / "new.berth")
    assert (tmp_path / "new.berth").stat().st_size < 300_000
    async with opened(tmp_path / "new.berth") as log:
        text = b"".join(each.record.value for each in await every_entry(log)).decode()
    assert f"/{socket.gethostname()}/" not in text
    assert str(tmp_path.parent) not in text


@pytest.mark.parametrize("fixture", RECORDED, ids=lambda path: path.stem)
async def test_a_recorded_log_still_opens(fixture):
    async with opened(fixture) as log:
        assert {each.standing for each in await every_entry(log)} == {"counts"}
        async with aclosing(steps(log, await steps_in(log, Period()))) as walk:
            taken = [step async for step in walk]
        pods = (await ledger_now(log)).world.pods
    assert all(step.candidates for step in taken if step.decisions.batch)
    assert any(step.decisions.preemptions for step in taken)
    assert any(found.volumes for step in taken for found in step.decisions.placements)
    assert (bool(pods["default/urgent-0"].node), bool(pods["default/huge-0"].node)) == (True, False)
    assert json.loads(berth("replay", "--log", fixture, "-o", "json").stdout)["releases"] == [fixture.stem]
