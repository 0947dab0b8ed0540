"""The console's HTTP side: a few static files, and JSON for them to fetch."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple, NoReturn

import orjson
from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from berth.explain import BadQuestion, Question
from berth.history import PastRetention
from berth.listening import listening
from berth.log.interface import LogError
from berth.runner.service import OpenLog
from berth_console.answers import DEADLINE_SECONDS, Answers, Busy
from berth_console.mirror import GatherStatus, Mirror
from berth_console.views import Views

STATIC = Path(__file__).parent / "static"
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class Console(NamedTuple):
    url: str
    on_loopback: bool
    # The page is empty until this runs.
    follow: Callable[[], Awaitable[NoReturn]]


def _is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


def _asked_for_loopback(request: web.Request) -> bool:
    try:
        return _is_loopback(URL.build(scheme="http", authority=request.headers.get("Host", "")).host)
    except ValueError:
        return False


def _json(view: object) -> web.Response:
    return web.Response(body=orjson.dumps(view), content_type="application/json")


def _routes(views: Views, answers: Answers) -> list[web.AbstractRouteDef]:
    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(STATIC / "index.html")

    async def state(_: web.Request) -> web.Response:
        return _json(views.state())

    async def layout(_: web.Request) -> web.Response:
        return _json(views.layout())

    async def search(request: web.Request) -> web.Response:
        return _json(views.search(request.query.get("q", "")))

    async def node(request: web.Request) -> web.Response:
        if found := views.node(request.query.get("q", "")):
            return _json(found)
        raise web.HTTPNotFound(text="the cluster has no such node")

    async def why(request: web.Request) -> web.Response:
        try:
            body = await answers.to(Question.parse(request.query.get("q", "")))
        except BadQuestion as error:
            raise web.HTTPBadRequest(text=str(error)) from None
        except (Busy, LogError, PastRetention) as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from None
        except TimeoutError:
            raise web.HTTPGatewayTimeout(text=f"no answer in {DEADLINE_SECONDS} s; try `berth why`") from None
        return web.Response(body=body, content_type="application/json")

    api = [web.get(f"/api/{handler.__name__}", handler) for handler in (state, layout, search, node, why)]
    return [web.get("/", page), web.static("/static", STATIC), *api]


@asynccontextmanager
async def open_console(
    open_log: OpenLog, gather: GatherStatus, host: str, port: int
) -> AsyncIterator[Console]:
    """Raises LogError if there is no log to read. `open_log` is also called from other threads."""
    async with open_log():
        mirror = Mirror(open_log, gather)
    on_loopback = True

    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        # Another site could point a name of its own at 127.0.0.1, and so read the console through a browser.
        if on_loopback and not _asked_for_loopback(request):
            raise web.HTTPForbidden(text="the console is on loopback: ask for it as localhost or 127.0.0.1")
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(HEADERS)

    app = web.Application(middlewares=[guard])
    app.on_response_prepare.append(add_headers)
    app.add_routes(_routes(Views(mirror), Answers(open_log)))
    async with listening(app, host, port) as addresses:
        on_loopback = all(_is_loopback(address) for address, _ in addresses)
        address, port = addresses[0]
        yield Console(
            str(URL.build(scheme="http", host=address, port=port, path="/")), on_loopback, mirror.follow
        )
