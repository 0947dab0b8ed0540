"""/metrics, /healthz and /readyz."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler

from berth.listening import CannotListen, listening
from berth.runner.health import Health
from berth_cli.flags import BadInput


@asynccontextmanager
async def serve_probes(host: str, port: int, healths: list[Health]) -> AsyncIterator[None]:
    def verdict(good: bool) -> web.Response:
        return web.Response(status=200 if good else 503, text="".join(f"{health}\n" for health in healths))

    async def healthz(_: web.Request) -> web.Response:
        return verdict(all(health.alive for health in healths))

    async def readyz(_: web.Request) -> web.Response:
        return verdict(all(health.alive and health.ready for health in healths))

    app = web.Application()
    app.add_routes(
        [
            web.get("/metrics", make_aiohttp_handler()),
            web.get("/healthz", healthz),
            web.get("/readyz", readyz),
        ]
    )
    try:
        async with listening(app, host, port):
            yield
    except CannotListen as error:
        raise BadInput(str(error)) from None
