"""Look at an embedded log without creating or changing it."""

import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from pathlib import Path

from berth.log.embedded import APPLICATION_ID, FILE_FORMAT, _Database, _EmbeddedLog
from berth.log.interface import Log, LogRefused


@asynccontextmanager
async def open_embedded_read_only(path: Path) -> AsyncIterator[Log]:
    """Raises LogRefused if there is no log in this file. SQLite refuses every write."""
    with closing(_ReadOnlyDatabase(path)) as database:
        await database.prepare()
        with closing(_EmbeddedLog(database)) as log:
            yield log


class _ReadOnlyDatabase(_Database):
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        with self.errors():
            if not self.path.exists():
                raise LogRefused(f"there is no log at {self.path}: name one with --log, or use --kafka")
            uri = f"{self.path.as_uri()}?mode=ro"
            self._connection = sqlite3.connect(uri, uri=True, isolation_level=None, timeout=0)

    async def prepare(self) -> None:
        query = "SELECT * FROM pragma_application_id, pragma_user_version"
        application, version = (await self.execute(query)).fetchone()
        if application != APPLICATION_ID:
            raise LogRefused(f"{self.path} is not a Berth log")
        if version > FILE_FORMAT:
            raise LogRefused(f"{self.path} has format {version}, from a newer Berth")
