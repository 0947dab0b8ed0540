"""Write an export: a file in the embedded log's format that holds a slice of any log and can only be read."""

import sqlite3
import tempfile
from collections.abc import AsyncIterable, Mapping
from contextlib import closing
from pathlib import Path

import cramjam

from berth.events import Topic
from berth.log.embedded import SCHEMA
from berth.log.interface import LogRefused, Record

# The file itself refuses, so no release can schedule from it. Opening a log to write inserts its topics.
_SEALS = [
    f"CREATE TRIGGER sealed_{table}_{change} BEFORE {change} ON {table} BEGIN"
    " SELECT RAISE(ABORT, 'it is an export, which can only be read'); END"
    for table in ("topics", "records", "marks")
    for change in ("insert", "update", "delete")
]


async def write_export(path: Path, spans: Mapping[Topic, range], records: AsyncIterable[Record]) -> None:
    """The file appears whole or not at all, is for its owner only, and never takes the place of another."""
    try:
        with tempfile.TemporaryDirectory(prefix=".berth-export-", dir=path.parent) as folder:
            draft = Path(folder) / "log"
            _create(draft)
            with closing(sqlite3.connect(draft)) as sql, sql:
                for statement in SCHEMA:
                    sql.execute(statement)
                rows = [(topic, span.start, span.stop) for topic, span in spans.items()]
                sql.executemany("INSERT INTO topics (name, start, stop, bytes) VALUES (?, ?, ?, 0)", rows)
                async for topic, offset, value in records:
                    packed = bytes(cramjam.zstd.compress(value, level=3))
                    sql.execute("INSERT INTO records VALUES (?, ?, ?)", (topic, offset, packed))
                for statement in _SEALS:
                    sql.execute(statement)
            _create(path)
            draft.replace(path)
    except (OSError, sqlite3.Error) as error:
        raise LogRefused(f"cannot write {path}: {getattr(error, 'strerror', error)}") from error


def _create(path: Path) -> None:
    path.touch(mode=0o600, exist_ok=False)
