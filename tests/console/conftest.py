"""`berth console` as a real process, on a log that a test can go on writing."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from berth import clock
from berth.events import Report, Topic
from berth.log.embedded import open_embedded
from berth_testbed.objects import node, pod
from tests.explain.recording import Recording

HOSTILE = "<img src=x onerror=document.title='broken'><script>document.title='broken'"


def finish(work):
    """Playwright keeps an event loop of its own on this thread."""
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()


@contextmanager
def console_on(log_file):
    command = [sys.executable, "-m", "berth_cli", "console", "--port", "0", "--log", log_file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.terminate()


class Live(Recording):
    def report(self, stage, **fields):
        now, self.now = self.now, clock.now()
        idle = {"waiting_for": "", "lag": 0, "read_per_second": 0, "written_per_second": 0}
        self.append(stage, Topic.STATUS, Report(stage=stage, active=True, lanes=1, **idle | fields))
        self.now = now
        return self

    def flush(self):
        async def append_the_rest():
            async with open_embedded(self.directory / "live.db") as log:
                for topic, records in self.records.items():
                    if rest := records[(await log.span(topic)).stop :]:
                        await log.append(topic, rest)

        finish(append_the_rest())
        return self.directory / "live.db"


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    cluster = Live(
        tmp_path_factory.mktemp("console"),
        node("n1", zone="a", cpu=2),
        node("n2", zone="b", cpu=4),
        node(HOSTILE, zone=HOSTILE, labels={"team": HOSTILE}, cpu="10m"),
        pod("web", cpu=3),
        pod("huge", cpu="2200m"),
        pod(HOSTILE, namespace="evil", nodeSelector={"disk": HOSTILE}),
    ).run()
    with console_on(cluster.flush()) as cluster.url:
        yield cluster
