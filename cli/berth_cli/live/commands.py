"""`berth run` and `berth serve`."""

from collections.abc import Callable, Collection
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path

import click
import structlog

from berth.config.model import Config
from berth_cli.configuration import read_config
from berth_cli.flags import FILE, FORMATS, option
from berth_cli.live.process import Process, with_process
from berth_cli.live.stack import NEED_THE_CLUSTER, STAGES, Stack
from berth_cli.options import Target, with_target

logger = structlog.get_logger()


def _live_options(command: Callable[..., None]) -> Callable[..., None]:
    command = with_target(with_process(command))
    option(
        "--log-mib",
        type=click.IntRange(1, 2**20),
        help="How much history the embedded log keeps, from now on.  [a new log: 8 for each topic]",
    )(command)
    option("--config", "config_file", type=FILE, help="A KubeSchedulerConfiguration.")(command)
    option("--name", help="The schedulerName to serve.  [default: berth, or the profiles of --config]")(
        command
    )
    return command


@click.command()
@_live_options
@option("--shadow", is_flag=True, help="Write nothing: follow another scheduler and report agreement.")
@option("--output", "-o", default="text", type=FORMATS, help="The format of --shadow's report.")
def run(
    target: Target,
    process: Process,
    name: str | None,
    config_file: Path | None,
    log_mib: int | None,
    shadow: bool,
    output: str,
) -> None:
    """Schedule a live cluster, with all five stages in one process."""
    if shadow:
        from berth_cli.live.shadow import follow

        config = read_config(config_file, name or (None if config_file else "default-scheduler"), _warn)
        process.run(follow(config, target, process, output))
    else:
        process.run(_serve(STAGES, read_config(config_file, name, _warn), target, process, log_mib))


@click.command()
@click.argument("stage", type=click.Choice(STAGES))
@_live_options
def serve(
    stage: str,
    target: Target,
    process: Process,
    name: str | None,
    config_file: Path | None,
    log_mib: int | None,
) -> None:
    """Run one service. The watcher's --name and --config hold for the whole stack."""
    config = read_config(config_file, name, _warn if stage == "watcher" else lambda _: None)
    process.run(_serve([stage], config, target, process, log_mib))


def _warn(notice: str) -> None:
    logger.warning("setting has no effect", setting=notice)


async def _serve(
    stages: Collection[str], config: Config, target: Target, process: Process, log_mib: int | None
) -> None:
    if log_mib and target.kafka:
        raise click.UsageError("--log-mib is for the embedded log; Kafka has --kafka-retention-hours")
    async with AsyncExitStack() as resources:
        needs_api = not NEED_THE_CLUSTER.isdisjoint(stages)
        api = await resources.enter_async_context(target.open_api()) if needs_api else None
        stack = Stack(stages, target.stack, config, api)
        if log_mib:
            from berth.log.embedded import set_history_size

            await set_history_size(await target.embedded_log_file(), log_mib * 2**20)
        open_log = await resources.enter_async_context(target.log_opener())
        logger.info("starting", stages=list(stages), stack=target.stack)
        healths = [service.health for service in stack.services.values()]
        await process.until_stopped(partial(stack.run, open_log), healths)
        # On Kafka other copies may carry on under the same Lease, so it is left to them or to run out.
        await stack.finish(release_lease=len(stages) == len(STAGES) and not target.kafka)
