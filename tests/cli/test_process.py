"""What a long-running command says for itself."""

import asyncio

from structlog.testing import capture_logs

from berth.runner.health import Health
from berth_cli.live import process


async def test_a_standby_says_so_once_each_time(monkeypatch):
    monkeypatch.setattr(process, "_STANDBY_AFTER_SECONDS", 0)
    standby = Health("binder", ready=True)
    others = Health("watcher", ready=True, active=True), Health("queue-sorter")
    with capture_logs() as logs:
        telling = asyncio.create_task(process._tell_of_standbys([standby, *others]))
        for standby.active in (False, True, False):
            for _ in range(5):
                await asyncio.sleep(0)
        telling.cancel()
    assert [(line["event"], line["stages"]) for line in logs] == [("standing by", ["binder"])] * 2
