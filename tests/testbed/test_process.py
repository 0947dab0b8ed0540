"""Processes explain a failed start and are never left behind."""

import sys

import psutil
import pytest

from berth_testbed import Process, StartupError, eventually

PARENT = """
import pathlib, sys, time
from berth_testbed import Process
print(Process(["sleep", "600"], pathlib.Path(sys.argv[1])).pid, flush=True)
time.sleep(600)
"""


def test_a_failed_start_quotes_the_log(tmp_path):
    with (
        Process(["sh", "-c", "echo no such flag; exit 3"], tmp_path / "server.log") as process,
        pytest.raises(StartupError, match="server exited with status 3:\nno such flag"),
    ):
        process.wait_until(lambda: False)


async def test_a_child_dies_when_its_parent_is_killed(tmp_path):
    with Process([sys.executable, "-c", PARENT, tmp_path / "child.log"], tmp_path / "parent.log") as parent:
        child = psutil.Process(int(await eventually(parent.output)))
        assert child.is_running()

    def child_is_dead():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    await eventually(child_is_dead)
