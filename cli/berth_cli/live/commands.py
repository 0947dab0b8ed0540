"""`berth run` and `berth serve`."""

import asyncio
import gc
import signal
from collections.abc import Callable, Collection
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import click
import structlog

from berth.config.file import ConfigError, load_config
from berth.config.model import Config
from berth.log.interface import LogError
from berth.runner.service import first_error
from berth_cli.live.logs import set_up_logs
from berth_cli.live.stack import NEED_THE_CLUSTER, STAGES, Stack
from berth_cli.options import FILE, BadInput, Target, option, with_target

logger = structlog.get_logger()


def _live_options(command: Callable[..., None]) -> Callable[..., None]:
    options: list[Callable[[Any], Any]] = [
        option("--name", help="The schedulerName to serve.  [default: berth, or the profiles of --config]"),
        option("--config", "config_file", type=FILE, help="A KubeSchedulerConfiguration."),
        option(
            "--log-mib",
            type=click.IntRange(1, 2**20),
            help="How much history the embedded log keeps, from now on.  [a new log: 8 for each topic]",
        ),
        option("--http-port", type=click.IntRange(1, 65535), help="Serve /metrics, /healthz and /readyz."),
        option("--http-host", default="127.0.0.1", help="The address to serve them on."),
        option("--log-level", default="info", type=click.Choice(["debug", "info", "warning", "error"])),
    ]
    command = with_target(command)
    for add in reversed(options):
        add(command)
    return command


@click.command()
@_live_options
def run(**options: Any) -> None:
    """Schedule a live cluster, with all five stages in one process."""
    _start(STAGES, **options)


@click.command()
@click.argument("stage", type=click.Choice(STAGES))
@_live_options
def serve(stage: str, **options: Any) -> None:
    """Run one service. The watcher's --name and --config hold for the whole stack."""
    _start([stage], **options)


def _start(
    stages: Collection[str],
    target: Target,
    name: str | None,
    config_file: Path | None,
    log_mib: int | None,
    http_host: str,
    http_port: int | None,
    log_level: str,
) -> None:
    if log_mib and target.kafka:
        raise click.UsageError("--log-mib is for the embedded log; Kafka has --kafka-retention-hours")
    set_up_logs(log_level)
    try:
        config, notices = load_config(config_file, name)
    except ConfigError as error:
        raise BadInput(str(error)) from None
    for notice in notices if "watcher" in stages else ():
        logger.warning("setting has no effect", setting=notice)
    # Facts are many, long-lived and free of cycles, so frequent collections would only walk them in vain.
    gc.set_threshold(50_000, 20, 100)
    try:
        asyncio.run(_serve(stages, target, config, log_mib, (http_host, http_port) if http_port else None))
    except Exception as raised:
        if isinstance(error_found := first_error(raised), LogError):
            raise click.ClickException(str(error_found)) from None
        raise


async def _serve(
    stages: Collection[str], target: Target, config: Config, log_mib: int | None, http: tuple[str, int] | None
) -> None:
    stop = asyncio.Event()
    loop = asyncio.get_running_loop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    async with AsyncExitStack() as resources:
        needs_api = not NEED_THE_CLUSTER.isdisjoint(stages)
        api = await resources.enter_async_context(target.open_api()) if needs_api else None
        stack = Stack(stages, target.stack, config, api)
        if log_mib:
            from berth.log.embedded import set_history_size

            await set_history_size(await target.embedded_log_file(), log_mib * 2**20)
        open_log = await resources.enter_async_context(target.log_opener())
        if http:
            from berth_cli.live.probes import serve_probes

            healths = [service.health for service in stack.services.values()]
            await resources.enter_async_context(serve_probes(*http, healths))
        logger.info("starting", stages=list(stages), stack=target.stack)
        async with asyncio.TaskGroup() as tasks:
            running = tasks.create_task(stack.run(open_log))
            await stop.wait()
            running.cancel()
        # On Kafka other copies may carry on under the same Lease, so it is left to them or to run out.
        await stack.finish(release_lease=len(stages) == len(STAGES) and not target.kafka)
