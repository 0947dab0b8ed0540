"""Record this release's fixture: python -m tests.history.record_fixture"""

import asyncio
import tempfile
from pathlib import Path

from berth import __version__
from berth.history import Period
from berth.log.embedded_read_only import open_embedded_read_only
from berth_cli.export import save
from tests.history.histories import record_story

FIXTURES = Path(__file__).parent / "fixtures"


async def record(fixture):
    with tempfile.TemporaryDirectory() as folder:
        await record_story(path := Path(folder) / "log.db")
        async with open_embedded_read_only(path) as log:
            await save(log, fixture, Period())


if __name__ == "__main__":
    fixture = FIXTURES / f"{__version__}.berth"
    fixture.unlink(missing_ok=True)
    asyncio.run(record(fixture))
    print(fixture)
