"""`berth console`."""

import asyncio
from contextlib import suppress
from functools import partial

import click

from berth.listening import CannotListen
from berth.log.interface import LogError
from berth_cli.flags import BadInput, option
from berth_cli.live.logs import set_up_logs
from berth_cli.options import Target, with_target
from berth_cli.reading import open_for_reading
from berth_cli.status import gather
from berth_console.server import open_console


@click.command()
@option("--host", default="127.0.0.1", envvar="BERTH_CONSOLE_HOST", help="The address to serve on.")
@option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8484,
    envvar="BERTH_CONSOLE_PORT",
    help="0 takes any free port.",
)
@with_target
def console(target: Target, host: str, port: int) -> None:
    """Serve a read-only web page.

    It shows the pipeline, the nodes and the pending pods, of a live log or an export.
    """

    async def serve() -> None:
        async with open_console(partial(open_for_reading, target), gather, host, port) as served:
            click.echo(f"The console is at {served.url}")
            if not served.on_loopback:
                click.echo("It has no login: anyone who can reach it sees every node and pod.", err=True)
            await served.follow()

    set_up_logs("warning")
    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(serve())
    except (LogError, CannotListen) as error:
        raise BadInput(str(error)) from None
