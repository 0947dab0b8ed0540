"""`berth status` on the embedded log. test_running.py has it on Kafka, beside real services."""

import asyncio
import json

import pytest
from click.testing import CliRunner

from berth import clock
from berth.events import FORMAT, DeadLetter, Envelope, Report, Topic
from berth.log.embedded import open_embedded
from berth.log.embedded_read_only import open_embedded_read_only
from berth.log.interface import LogRefused
from berth.runner.codec import encode
from berth_cli.main import berth
from berth_testbed.stack import STAGES

NOW = 1_800_000_000.0


def report(stage, copy="node/1", age=1, **fields):
    usual = {"active": True, "lanes": 1, "waiting_for": "", "lag": 0}
    event = Report(stage=stage, read_per_second=2, written_per_second=1, **usual | fields)
    return encode(Envelope(format=FORMAT, writer=f"{stage}/{copy}", time=NOW - age, event=event))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a log?.db"


@pytest.fixture
def status(file, monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: NOW)

    async def store(topic, values):
        async with open_embedded(file) as log:
            await log.append(topic, values)

    def status(*args, reports=(), dead_letters=()):
        for topic, values in ((Topic.STATUS, reports), (Topic.DEAD_LETTERS, dead_letters)):
            if values:
                asyncio.run(store(topic, values))
        return CliRunner().invoke(berth, ["status", "--log", str(file), *args], catch_exceptions=False)

    return status


OTHERS = [report(stage) for stage in STAGES if stage != "watcher"]
CASES = {
    "no report": ([], "down", [], []),
    "a stale report": ([report("watcher", age=16)], "down", [], []),
    "a report from the future": ([report("watcher", age=-3600)], "down", [], []),
    "only a standby": ([report("watcher", active=False)], "no active copy", [], ["node"]),
    "waiting": ([report("watcher", waiting_for="the Lease")], "waiting", ["node"], []),
    "a standby beside the active copy": (
        [report("watcher", "a/1"), report("watcher", "b/1", active=False)],
        "working",
        ["a"],
        ["b"],
    ),
    "two copies on one host": (
        [report("watcher", "a/1", age=4), report("watcher", "a/2", active=False)],
        "working",
        ["a"],
        ["a"],
    ),
    "the latest report counts": (
        [report("watcher", age=5, active=False), report("watcher")],
        "working",
        ["node"],
        [],
    ),
    "a rebuilt copy is shown once": (
        [report("watcher", "a/1", age=9), report("watcher", "a/2")],
        "working",
        ["a"],
        [],
    ),
    "garbage and a slow clock hide nothing": (
        [report("watcher", "a/1"), b"\xff", report("watcher", "b/1", age=3600)],
        "working",
        ["a"],
        [],
    ),
}


@pytest.mark.parametrize(("reports", "state", "active", "standbys"), CASES.values(), ids=list(CASES))
def test_a_stage_is_judged_by_its_fresh_reports(status, reports, state, active, standbys):
    result = status("-o", "json", reports=[*OTHERS, *reports])
    watcher = json.loads(result.stdout)["stages"][0]
    hosts = [[copy["host"] for copy in watcher[role]] for role in ("active", "standbys")]
    assert (watcher["stage"], watcher["state"], hosts) == ("watcher", state, [active, standbys])
    assert result.exit_code == (0 if active else 1)


def test_text_from_the_log_stays_text(status):
    letter = DeadLetter(topic=Topic.CLUSTER, offset=7, problem="bad\x1b[2J")
    result = status(
        reports=[report("binder", "pod\r/1", lag=1200, waiting_for="[red]one\ntwo")],
        dead_letters=[b"garbage", encode(Envelope(format=FORMAT, writer="w", time=NOW, event=letter))],
    )
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert lines[1] == "watcher down - - - - -"
    assert lines[5] == r"binder waiting pod\r active 1,200 2.0 1.0"
    assert lines[7] == r"binder is waiting: [red]one\ntwo"
    assert lines[-2:] == ["Dead letters: 2", r"cluster at offset 7: bad\x1b[2J"]


@pytest.mark.parametrize(
    ("content", "message"),
    [(None, "there is no log at"), (b"", "not a Berth log"), (b"notes" * 99, "not a Berth")],
)
def test_what_is_not_a_log_is_left_as_it_is(status, file, content, message):
    if content is not None:
        file.write_bytes(content)
    result = status()
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert [each.read_bytes() for each in file.parent.iterdir()] == ([] if content is None else [content])


async def test_a_reader_follows_a_live_log_and_cannot_write(file):
    async with open_embedded(file) as writer, open_embedded_read_only(file) as reader:
        await writer.append(Topic.STATUS, [b"one"])
        with pytest.raises(LogRefused, match="readonly"):
            await reader.append(Topic.STATUS, [b"two"])
        assert await reader.span(Topic.STATUS) == range(1)
