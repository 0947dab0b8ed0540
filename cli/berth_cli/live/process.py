"""What every long-running command has: logs, probes, and a clean stop on SIGTERM."""

import asyncio
import signal
import sys
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click
import structlog

from berth.log.interface import LogError
from berth.runner.health import Health
from berth.runner.service import first_error
from berth_cli.flags import option
from berth_cli.live.logs import set_up_logs

if sys.platform == "win32":
    from asyncio import run as run_loop
else:
    # Its TLS and sockets are in C, which shows in the bind rate.
    from uvloop import run as run_loop

# Longer than a copy takes to become active when there is no other.
_STANDBY_AFTER_SECONDS = 3

logger = structlog.get_logger()


@dataclass(frozen=True)
class Process:
    http_host: str
    http_port: int | None

    def run(self, main: Coroutine[Any, Any, None]) -> None:
        try:
            run_loop(main)
        except Exception as raised:
            if isinstance(cause := first_error(raised), LogError):
                raise click.ClickException(str(cause)) from None
            raise

    async def until_stopped(
        self, work: Callable[[], Coroutine[Any, Any, None]], healths: list[Health]
    ) -> None:
        """Serve the probes and do the work until SIGTERM or SIGINT, then cancel it."""
        stop, loop = asyncio.Event(), asyncio.get_running_loop()
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        async with self._probes(healths), asyncio.TaskGroup() as tasks:
            working = tasks.create_task(work())
            telling = tasks.create_task(_tell_of_standbys(healths))
            await stop.wait()
            working.cancel()
            telling.cancel()

    def _probes(self, healths: list[Health]) -> AbstractAsyncContextManager[None]:
        if not self.http_port:
            return nullcontext()
        from berth_cli.live.probes import serve_probes

        return serve_probes(self.http_host, self.http_port, healths)


async def _tell_of_standbys(healths: list[Health]) -> None:
    """A second `berth run` on the same log would otherwise seem to hang."""
    idle: set[str] = set()
    told: set[str] = set()
    while True:
        await asyncio.sleep(_STANDBY_AFTER_SECONDS)
        before, idle = idle, {health.stage for health in healths if health.ready and not health.active}
        told &= idle
        if fresh := (before & idle) - told:
            logger.info("standing by", stages=sorted(fresh), why="the work has gone to other copies")
            told |= fresh


def with_process(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of a long-running command, which receives them as `process`."""

    @option("--http-port", type=click.IntRange(1, 65535), help="Serve /metrics, /healthz and /readyz.")
    @option("--http-host", default="127.0.0.1", help="The address to serve them on.")
    @option("--log-level", default="info", type=click.Choice(["debug", "info", "warning", "error"]))
    @wraps(command)
    def with_parsed(http_host: str, http_port: int | None, log_level: str, **given: Any) -> None:
        set_up_logs(log_level)
        command(process=Process(http_host, http_port), **given)

    return with_parsed
