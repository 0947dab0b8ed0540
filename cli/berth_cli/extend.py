"""Make a command of an added stage, with the options that Berth's own services have."""

from collections.abc import Callable
from functools import partial
from typing import Any

import click
import structlog

from berth.extend import InlineStage, Observer
from berth.extend.service import service_for
from berth.runner.service import Supervised
from berth_cli.flags import BadInput, option
from berth_cli.live.process import Process, with_process
from berth_cli.options import Target, with_target

__all__ = ["command", "main", "option"]

Option = Callable[[Any], Any]

logger = structlog.get_logger()


def main(stage: type[InlineStage | Observer], *options: Option) -> None:
    """Run the stage until SIGTERM or SIGINT. Its constructor gets the values of `options` by name."""
    command(stage, *options)()


def command(stage: type[InlineStage | Observer], *options: Option) -> click.Command:
    """What `main` runs, for adding to a group of commands."""

    @with_target
    @with_process
    def start(target: Target, process: Process, **own: Any) -> None:
        built = stage(**own)
        try:
            service = service_for(built)
        except ValueError as error:
            raise BadInput(str(error)) from None
        process.run(_serve(service, target, process))

    for add in reversed(options):
        add(start)
    settings = {"help_option_names": ["-h", "--help"], "max_content_width": 110}
    return click.command(getattr(stage, "name", None), help=stage.__doc__, context_settings=settings)(start)


async def _serve(service: Supervised, target: Target, process: Process) -> None:
    async with target.log_opener() as open_log:
        logger.info("starting", stages=[service.health.stage], stack=target.stack)
        await process.until_stopped(partial(service.run, open_log), [service.health])
