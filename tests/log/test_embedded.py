import asyncio
import random
import sqlite3
import sys
from contextlib import ExitStack, aclosing, closing

import pytest

from berth.events import Topic
from berth.log.embedded import TOPIC_BUDGET_BYTES, open_embedded, set_history_size
from berth.log.embedded_read_only import open_embedded_read_only
from berth.log.interface import LogError, LogRefused
from berth_testbed.process import Process
from berth_testbed.waiting import eventually
from tests.log.helpers import next_lanes, stays_pending, take

CLUSTER = Topic.CLUSTER
# Does not compress.
NOISE = random.Random(0).randbytes(2**16)
BUDGET = TOPIC_BUDGET_BYTES // len(NOISE)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state" / "log.db"


def files(path):
    return [file.stat() for file in path.parent.iterdir()]


def run_sql(path, statement):
    path.parent.mkdir(exist_ok=True)
    with closing(sqlite3.connect(path)) as database:
        database.execute(statement)


async def fill(log, records):
    for _ in range(records):
        await log.append(CLUSTER, [NOISE])


async def test_only_the_owner_can_read_any_of_the_files(path):
    async with open_embedded(path) as log, log.join("binder", 1) as member:
        await next_lanes(member)
        await fill(log, 1)
        assert [file.st_mode & 0o777 for file in files(path)] == [0o600] * 4


async def test_size_stays_flat_and_offsets_go_on_while_a_follower_keeps_up(path):
    async with open_embedded(path) as log, aclosing(log.follow({CLUSTER: 0})) as lists:
        following = asyncio.create_task(take(lists, 6 * BUDGET))
        await fill(log, 2 * BUDGET)
        size = sum(file.st_size for file in files(path))
        await fill(log, 4 * BUDGET)
        assert sum(file.st_size for file in files(path)) < size * 1.05 < 2 * TOPIC_BUDGET_BYTES
        assert [record.offset for record in await following] == list(range(6 * BUDGET))
    async with open_embedded(path) as log:
        assert await log.span(CLUSTER) == range(5 * BUDGET, 6 * BUDGET)
        with pytest.raises(LogError, match="has no offset 0"):
            await take(log.follow({CLUSTER: 0}), 1)


async def test_trimming_stops_at_the_pin_whoever_set_it(path):
    async with open_embedded(path) as log:
        await log.keep_from(CLUSTER, 3)
    async with open_embedded(path) as log:
        await fill(log, 2 * BUDGET)
        assert (await log.span(CLUSTER)).start == 3
        await log.keep_from(CLUSTER, 2 * BUDGET)
        await fill(log, 1)
        assert len(await log.span(CLUSTER)) == BUDGET


async def test_the_history_size_is_kept_in_the_file(path):
    await set_history_size(path, 4 * len(NOISE) * len(Topic))
    async with open_embedded(path) as log:
        await fill(log, 20)
        assert await log.span(CLUSTER) == range(16, 20)


async def test_a_topic_that_is_newer_than_the_file_reads_as_empty(path):
    async with open_embedded(path):
        pass
    with closing(sqlite3.connect(path, isolation_level=None)) as sql:
        sql.execute("DELETE FROM topics WHERE name = ?", (Topic.STATUS,))
    async with open_embedded_read_only(path) as log:
        assert await log.span(Topic.STATUS) == range(0)


async def assert_refused_untouched(path, message):
    before = path.read_bytes()
    with pytest.raises(LogRefused, match=message):
        async with open_embedded(path):
            pass
    assert path.read_bytes() == before


async def test_other_files_are_refused_and_left_alone(path, tmp_path):
    (tmp_path / "notes").write_text("apiVersion: v1\n" * 100)
    await assert_refused_untouched(tmp_path / "notes", "is not a Berth log")
    run_sql(path, "CREATE TABLE recipes (name)")
    await assert_refused_untouched(path, "is not a Berth log")
    with pytest.raises(LogRefused, match="cannot use the log"):
        async with open_embedded(tmp_path):
            pass


async def test_a_newer_format_is_refused(path):
    async with open_embedded(path):
        pass
    run_sql(path, "PRAGMA user_version = 2")
    await assert_refused_untouched(path, "format 2, from a newer Berth")


WRITER = """
import asyncio, pathlib, sys
from berth.events import Topic
from berth.log.embedded import open_embedded

async def main():
    async with open_embedded(pathlib.Path(sys.argv[1])) as log, log.join(sys.argv[2], 1) as member:
        await member.changed()
        for number in range(200):
            await log.append(Topic.CLUSTER, [f"{sys.argv[2]}{number}".encode()])
        await member.save("done")
        print("done", flush=True)
        await member.changed()

asyncio.run(main())
"""


async def test_processes_share_the_file_and_a_killed_one_gives_up_its_lanes(path, tmp_path):
    with ExitStack() as running:
        writers = [
            running.enter_context(Process([sys.executable, "-c", WRITER, path, name], tmp_path / name))
            for name in "abc"
        ]
        await eventually(path.exists)
        async with open_embedded(path) as log, aclosing(log.follow({CLUSTER: 0})) as lists:
            values = [record.value.decode() for record in await take(lists, 600)]
            for name in "abc":
                assert [value for value in values if value[0] == name] == [f"{name}{n}" for n in range(200)]
            await eventually(lambda: "done" in writers[0].output())
            async with log.join("a", 1) as standby:
                assert await stays_pending(standby.changed(), 0.3)
                writers[0].kill()
                assert await next_lanes(standby) == {0}
                assert await standby.marks() == {0: "done"}
