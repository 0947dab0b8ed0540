import asyncio
import json
import signal
import sys
from functools import partial

from benchmarks.recording import node, recording
from berth.events import Topic
from berth_cli.tail.lines import lines_of
from tests.history.histories import berth, decisions_in, overwrite, record_turmoil, recorded, tamper


def said(*arguments):
    done = berth("tail", *arguments)
    assert (done.returncode, done.stderr) == (0, "")
    return [line.split(maxsplit=2)[2] for line in done.stdout.splitlines()]


async def test_every_record_of_every_topic_has_a_line(tmp_path, small_scale):
    await record_turmoil(tmp_path / "log.db", 0)
    envelopes = [each for topic in Topic for each in (await recorded(tmp_path / "log.db", topic)).values()]
    assert len({envelope.event.type for envelope in envelopes}) >= 9
    assert all(lines_of(envelope.event) for envelope in envelopes)


async def test_a_pod_a_node_and_a_period_each_narrow_the_lines(story):
    steps = (await decisions_in(story)).values()
    [preemption] = [found for step in steps for found in step.preemptions]
    victim, place = preemption.victims[0].key, preemption.node
    eviction = f"nominate default/urgent-0 for {place}, evicting {victim}"
    assert said("decisions", "--log", story, "--pod", victim) == [f"place {victim} on {place}", eviction]
    early = ["--until", "2025-06-15T15:30:00Z"]
    assert said("decisions", "--log", story, "--pod", victim.partition("/")[2], *early) == [
        f"place {victim} on {place}"
    ]
    on_node = said("cluster", "--log", story, "--node", place)
    assert on_node[0] == f"node {place}"
    assert on_node[-1].endswith(place)
    assert all(place in line for line in on_node)


async def test_garbage_is_marked_and_text_stays_text(story):
    [first, second, *_] = await decisions_in(story)
    overwrite(story, Topic.DECISIONS, first, b"\x1b[2Jsecret")
    tamper(story, second, deferred=("a\nb\x1b[2J",))
    arguments = ["decisions", "--log", story, "--since", "2025-01-01T00:00:00Z"]
    lines = said(*arguments)
    assert lines[1:3] == ["[unreadable] the record: json_invalid", "[records are missing here]"]
    assert "defer a\\nb\\x1b[2J" in lines
    records = [json.loads(line) for line in berth("tail", *arguments, "-o", "json").stdout.splitlines()]
    assert (records[first]["standing"], records[first]["record"]) == ("unreadable", None)
    assert records[second]["record"]["event"]["deferred"] == ["a\nb\x1b[2J"]


async def test_follow_shows_records_as_they_come_until_interrupted(tmp_path):
    async with recording(tmp_path / "log.db") as made:
        arguments = ["tail", "cluster", "--follow", "--log", tmp_path / "log.db"]
        # A shell that runs the tests in the background has them ignore SIGINT, and children inherit that.
        heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
        command = [sys.executable, "-m", "berth_cli", *arguments]
        tail = await asyncio.create_subprocess_exec(*command, stdout=-1, preexec_fn=heed)
        try:
            async with asyncio.timeout(60):
                await tail.stdout.readuntil(b"term-opened")
                made.put("nodes", [node("fresh")])
                await made.settle()
                await tail.stdout.readuntil(b"node fresh\n")
        finally:
            tail.send_signal(signal.SIGINT)
            await tail.communicate()
    assert tail.returncode == 0
