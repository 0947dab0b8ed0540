"""How Berth's processes serve HTTP."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web


class CannotListen(Exception):
    pass


@asynccontextmanager
async def listening(app: web.Application, host: str, port: int) -> AsyncIterator[list[tuple[str, int]]]:
    """Serve the application within the block. Gives the addresses taken, or raises CannotListen."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except (OSError, UnicodeError) as error:
            raise CannotListen(
                f"cannot listen on {host}:{port}: {getattr(error, 'strerror', error)}"
            ) from None
        yield [address[:2] for address in runner.addresses]
    finally:
        await runner.cleanup()
