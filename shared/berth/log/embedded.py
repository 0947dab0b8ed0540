"""The log in one SQLite file, for running without Kafka.

Statements are short, so they run on the event loop; only waiting for another process is asynchronous.
"""

import asyncio
import sqlite3
from collections.abc import AsyncGenerator, AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

import cramjam
from filelock import FileLock, Timeout

from berth.events import Topic
from berth.log.interface import Log, LogError, LogRefused, Membership, Record
from berth.log.limits import DEADLINE_SECONDS, MAX_RECORDS_PER_LIST, require_held, require_storable

APPLICATION_ID = int.from_bytes(b"BRTH")
FILE_FORMAT = 1
TOPIC_BUDGET_BYTES = 8 * 2**20
ROW_OVERHEAD_BYTES = 64
LIST_BYTES = 2**20
POLL_SECONDS = 0.2
# Used once another process has been seen writing.
SHARED_POLL_SECONDS = 0.01
SCHEMA = (
    "CREATE TABLE topics (name TEXT PRIMARY KEY, start INT, stop INT, bytes INT, pin INT, budget INT)",
    "CREATE TABLE records (topic TEXT, position INT, value BLOB, PRIMARY KEY (topic, position))",
    "CREATE TABLE marks (name TEXT, lane INT, mark TEXT, PRIMARY KEY (name, lane))",
    f"PRAGMA application_id = {APPLICATION_ID}",
    f"PRAGMA user_version = {FILE_FORMAT}",
)
REFUSALS = {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CORRUPT}


@asynccontextmanager
async def open_embedded(path: Path) -> AsyncIterator[Log]:
    """Open the log in this file, creating it if need be. Any number of tasks and processes may share it."""
    with closing(_Database(path)) as database:
        await database.prepare()
        with closing(_EmbeddedLog(database)) as log:
            yield log


async def set_history_size(path: Path, size: int) -> None:
    """Share this many bytes out among the topics. It is kept in the file, so that all its writers agree."""
    with closing(_Database(path)) as database:
        await database.prepare()
        async with database.transaction(write=True) as sql:
            sql.execute("UPDATE topics SET budget = ?", (size // len(Topic),))


class _Database:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        with self.errors():
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with suppress(FileExistsError):
                self.path.touch(mode=0o600, exist_ok=False)
            self._connection = sqlite3.connect(self.path, isolation_level=None, timeout=0)

    def close(self) -> None:
        self._connection.close()

    @contextmanager
    def errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, cramjam.DecompressionError) as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code == sqlite3.SQLITE_NOTADB:
                raise LogRefused(f"{self.path} is not a Berth log") from error
            kind = LogRefused if code in REFUSALS or not isinstance(error, sqlite3.Error) else LogError
            raise kind(f"cannot use the log {self.path}: {error}") from error

    async def execute(self, statement: str) -> sqlite3.Cursor:
        """Run a statement, waiting for as long as the deadline allows while another process has the file."""
        give_up = asyncio.get_running_loop().time() + DEADLINE_SECONDS
        with self.errors():
            while True:
                try:
                    return self._connection.execute(statement)
                except sqlite3.OperationalError as error:
                    busy = error.sqlite_errorcode & 0xFF == sqlite3.SQLITE_BUSY
                    if not busy or asyncio.get_running_loop().time() > give_up:
                        raise
                await asyncio.sleep(0.002)

    @asynccontextmanager
    async def transaction(self, *, write: bool) -> AsyncIterator[sqlite3.Connection]:
        """Every task shares the connection, so the body must not await."""
        await self.execute("BEGIN EXCLUSIVE" if write else "BEGIN")
        with self.errors(), self._connection:
            yield self._connection

    def version(self) -> int:
        """A number that changes whenever another connection commits."""
        return int(self._connection.execute("PRAGMA data_version").fetchone()[0])

    async def prepare(self) -> None:
        async with self.transaction(write=True) as sql:
            application, version, tables = sql.execute(
                "SELECT *, (SELECT count(*) FROM sqlite_master)"
                " FROM pragma_application_id, pragma_user_version"
            ).fetchone()
            if not (application or version or tables):
                self.path.chmod(0o600)
                for statement in SCHEMA:
                    sql.execute(statement)
            elif application != APPLICATION_ID:
                raise LogRefused(f"{self.path} is not a Berth log")
            elif version > FILE_FORMAT:
                raise LogRefused(
                    f"{self.path} has format {version}, from a newer Berth; this one reads {FILE_FORMAT}"
                )
            sql.executemany("INSERT OR IGNORE INTO topics VALUES (?, 0, 0, 0, NULL, NULL)", zip(Topic))
        # A power cut may lose the last commits, but leaves the file whole.
        for pragma in ("journal_mode = WAL", "synchronous = NORMAL", f"journal_size_limit = {4 * 2**20}"):
            (await self.execute(f"PRAGMA {pragma}")).fetchall()


class _EmbeddedLog:
    def __init__(self, database: _Database) -> None:
        self._database = database
        self._followers: dict[asyncio.Event, frozenset[Topic]] = {}
        self._version: int | None = None
        self._poll_seconds = POLL_SECONDS
        self._poll()

    def close(self) -> None:
        self._timer.cancel()
        self._wake(*Topic)

    def _poll(self) -> None:
        version = None
        # Followers woken by a failure meet it themselves, and report it.
        with suppress(sqlite3.Error):
            version = self._database.version()
        if version is None or version != self._version:
            self._wake(*Topic)
            if self._version is not None and self._followers:
                self._poll_seconds = SHARED_POLL_SECONDS
        self._version = version
        self._timer = asyncio.get_running_loop().call_later(self._poll_seconds, self._poll)

    def _wake(self, *topics: Topic) -> None:
        for news, followed in self._followers.items():
            if not followed.isdisjoint(topics):
                news.set()

    async def span(self, topic: Topic) -> range:
        async with self._database.transaction(write=False) as sql:
            return _span(sql, topic)

    async def append(self, topic: Topic, values: Sequence[bytes]) -> list[int]:
        require_storable(topic, values)
        packed = [bytes(cramjam.zstd.compress(value, level=1)) for value in values]
        async with self._database.transaction(write=True) as sql:
            stop = _span(sql, topic).stop
            rows = [(topic, offset, value) for offset, value in enumerate(packed, stop)]
            sql.executemany("INSERT INTO records VALUES (?, ?, ?)", rows)
            _trim(sql, topic, before=stop)
            size = sum(len(value) + ROW_OVERHEAD_BYTES for value in packed)
            sql.execute(
                "UPDATE topics SET stop = stop + ?, bytes = bytes + ? WHERE name = ?",
                (len(rows), size, topic),
            )
        self._wake(topic)
        # A writer in a loop must let its followers run, or it would trim what they have yet to read.
        await asyncio.sleep(0)
        return list(range(stop, stop + len(rows)))

    async def fetch(self, topic: Topic, offsets: range) -> list[Record]:
        if not offsets:
            return []
        async with self._database.transaction(write=False) as sql:
            require_held(topic, offsets, _span(sql, topic))
            return list(_read(sql, topic, offsets))

    async def follow(self, starts: Mapping[Topic, int]) -> AsyncGenerator[list[Record]]:
        positions = dict(starts)
        news = asyncio.Event()
        self._followers[news] = frozenset(starts)
        try:
            while True:
                news.clear()
                for topic in positions:
                    records, more = await self._next_list(topic, positions[topic])
                    if more:
                        news.set()
                    if records:
                        positions[topic] += len(records)
                        yield records
                        await asyncio.sleep(0)
                await news.wait()
        finally:
            del self._followers[news]

    async def _next_list(self, topic: Topic, start: int) -> tuple[list[Record], bool]:
        """A bounded list of records from `start`, and whether more follow."""
        records, size = [], 0
        async with self._database.transaction(write=False) as sql:
            held = _span(sql, topic)
            require_held(topic, range(start, start), held)
            for record in _read(sql, topic, range(start, held.stop)[:MAX_RECORDS_PER_LIST]):
                records.append(record)
                if (size := size + len(record.value)) >= LIST_BYTES:
                    break
        return records, start + len(records) < held.stop

    @asynccontextmanager
    async def join(self, group: str, lanes: int) -> AsyncIterator[Membership]:
        with closing(_LockHolder(self._database, group, lanes)) as member:
            yield member

    async def keep_from(self, topic: Topic, offset: int) -> None:
        async with self._database.transaction(write=True) as sql:
            sql.execute("UPDATE topics SET pin = ? WHERE name = ?", (offset, topic))


def _span(sql: sqlite3.Connection, topic: Topic) -> range:
    """A file that is only being read may be older than the topic."""
    return range(*sql.execute("SELECT start, stop FROM topics WHERE name = ?", (topic,)).fetchone() or (0,))


def _read(sql: sqlite3.Connection, topic: Topic, offsets: range) -> Iterator[Record]:
    query = (
        "SELECT position, value FROM records WHERE topic = ? AND position >= ? AND position < ? ORDER BY 1"
    )
    for offset, value in sql.execute(query, (topic, offsets.start, offsets.stop)):
        yield Record(topic, offset, bytes(cramjam.zstd.decompress(value)))


def _trim(sql: sqlite3.Connection, topic: Topic, before: int) -> None:
    """Drop the oldest records until those before this offset fit the budget, or the pin is reached."""
    query = "SELECT bytes, pin, coalesce(budget, ?) FROM topics WHERE name = ?"
    size, pin, budget = sql.execute(query, (TOPIC_BUDGET_BYTES, topic)).fetchone()
    if size <= budget:
        return
    start = None
    query = "SELECT position, length(value) FROM records WHERE topic = ? AND position < ? ORDER BY 1"
    for offset, length in sql.execute(query, (topic, before if pin is None else min(pin, before))):
        start, size = offset + 1, size - length - ROW_OVERHEAD_BYTES
        if size <= budget:
            break
    if start is not None:
        sql.execute("DELETE FROM records WHERE topic = ? AND position < ?", (topic, start))
        sql.execute("UPDATE topics SET start = ?, bytes = ? WHERE name = ?", (start, size, topic))


class _LockHolder:
    """Whoever holds the group's lock file has every lane. The kernel releases it if the process dies."""

    def __init__(self, database: _Database, group: str, lanes: int) -> None:
        self._database = database
        self._group = group
        self._all_lanes = frozenset(range(lanes))
        self._lanes: frozenset[int] = frozenset()
        self._lock = FileLock(f"{database.path}.{group}.lock", mode=0o600, blocking=False)

    def close(self) -> None:
        self._lock.release()

    async def changed(self) -> frozenset[int]:
        if self._lanes:
            await asyncio.Event().wait()
        while True:
            with self._database.errors(), suppress(Timeout):
                self._lock.acquire()
                self._lanes = self._all_lanes
                return self._lanes
            await asyncio.sleep(POLL_SECONDS)

    async def marks(self) -> dict[int, str]:
        async with self._database.transaction(write=False) as sql:
            rows = sql.execute("SELECT lane, mark FROM marks WHERE name = ?", (self._group,))
            return {lane: mark for lane, mark in rows if lane in self._lanes}

    async def save(self, mark: str) -> None:
        async with self._database.transaction(write=True) as sql:
            rows = [(self._group, lane, mark) for lane in self._lanes]
            sql.executemany("INSERT OR REPLACE INTO marks VALUES (?, ?, ?)", rows)
