"""The API server over HTTP: raw bytes, a deadline on every call, and as little CPU per call as may be."""

import asyncio
import socket
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import cache, lru_cache
from http import HTTPStatus
from pathlib import Path

import aiohttp
import orjson
from prometheus_client import Counter
from yarl import URL

from berth.kube.credentials import Access, Credentials, NoCredentials
from berth.kube.interface import Json, Method, Refused, Reply, Unreachable
from berth.metrics import API_REQUESTS

__all__ = ["Client", "NoCredentials", "open_api"]

# Just past the 30 s that an admission webhook may take.
REQUEST_SECONDS = 35
CONNECT_SECONDS = 10
DEFAULT_WATCH_SECONDS = 300
WATCH_GRACE_SECONDS = 5
MAX_RETRY_AFTER_SECONDS = 10
# Far above the 3 MiB that the API server accepts for one object.
MAX_EVENT_BYTES = 64 * 2**20
# A watch's reader takes what has gathered in one go, so this caps its pace.
READ_AHEAD_BYTES = 2 * 2**20
# A peer that has vanished is noticed after about 20 s. Not every system has every option.
KEEPALIVE = {"TCP_KEEPIDLE": 5, "TCP_KEEPALIVE": 5, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
TRANSPORT_ERRORS = (aiohttp.ClientError, OSError)


@asynccontextmanager
async def open_api(kubeconfig: Path | None, context: str | None) -> AsyncIterator["Client"]:
    """Find credentials as kubectl does, or raise NoCredentials. The server is not called yet."""
    credentials = await Credentials.find(kubeconfig, context)
    async with aiohttp.ClientSession(
        # Callers bound their own concurrency. With no limit here, nothing queues behind watches or binds.
        connector=aiohttp.TCPConnector(limit=0, socket_factory=_probing_socket),
        cookie_jar=aiohttp.DummyCookieJar(),
        read_bufsize=READ_AHEAD_BYTES,
    ) as session:
        yield Client(session, credentials)


class Client:
    """Implements `Api`."""

    def __init__(self, session: aiohttp.ClientSession, credentials: Credentials) -> None:
        self.server = credentials.access.server
        self._session = session
        self._credentials = credentials
        self._deadline = aiohttp.ClientTimeout(total=REQUEST_SECONDS, connect=CONNECT_SECONDS)

    async def request(
        self, method: Method, path: str, body: Json | None = None, query: Mapping[str, str] | None = None
    ) -> Reply:
        data = None if body is None else orjson.dumps(body)
        try:
            return await _read(await self._open(method, path, data, query, self._deadline))
        except TRANSPORT_ERRORS as error:
            raise self._unreachable(method, error) from error

    async def watch(self, path: str, query: Mapping[str, str]) -> AsyncGenerator[list[Json]]:
        query = {"watch": "true", "timeoutSeconds": str(DEFAULT_WATCH_SECONDS), **query}
        silence = int(query["timeoutSeconds"]) + WATCH_GRACE_SECONDS
        deadline = aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=silence)
        try:
            async with asyncio.timeout(REQUEST_SECONDS):
                response = await self._open("GET", path, None, query, deadline)
            async with response:
                if response.status != HTTPStatus.OK:
                    raise Refused(await _read(response))
                yield []
                async for lines in _lines(response.content):
                    yield [orjson.loads(line) for line in lines]
        except (*TRANSPORT_ERRORS, orjson.JSONDecodeError) as error:
            raise self._unreachable("GET", error) from error

    async def _open(
        self,
        method: Method,
        path: str,
        data: bytes | None,
        query: Mapping[str, str] | None,
        deadline: aiohttp.ClientTimeout,
    ) -> aiohttp.ClientResponse:
        """Send a request, and once more if it was turned away and there are newer credentials."""
        url = URL(self.server + path, encoded=True)

        async def send(access: Access) -> aiohttp.ClientResponse:
            response = await self._session.request(
                method,
                url,
                params=query,
                data=data,
                headers=_headers(access.authorization, method),
                ssl=access.tls,
                server_hostname=access.tls_name,
                proxy=access.proxy,
                timeout=deadline,
                allow_redirects=False,
            )
            _requests(response.status, method).inc()
            return response

        access = await self._credentials.current()
        response = await send(access)
        if response.status == HTTPStatus.UNAUTHORIZED:
            await response.read()
            if await self._credentials.renew(access):
                return await send(self._credentials.access)
        return response

    def _unreachable(self, method: Method, error: Exception) -> Unreachable:
        _requests("<error>", method).inc()
        # This kind of error prints its URL, which for a proxy may hold a password.
        cause = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
        if isinstance(error, aiohttp.ClientConnectorError):
            # Its own text repeats the address and prints the TLS context object.
            cause = str(error.os_error)
        return Unreachable(f"no answer from {self.server}: {cause or type(error).__name__}")


async def _read(response: aiohttp.ClientResponse) -> Reply:
    """Reading to the end frees the connection, and failing to do so closes it."""
    reply = Reply(response.status, await response.read())
    if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
        asked = response.headers.get("Retry-After", "")
        await asyncio.sleep(min(float(asked) if asked.isdecimal() else 1, MAX_RETRY_AFTER_SECONDS))
    return reply


async def _lines(stream: aiohttp.StreamReader) -> AsyncIterator[list[bytes]]:
    """The whole lines in each piece that arrives. A last line that was cut short is left out."""
    partial = bytearray()
    async for chunk in stream.iter_any():
        *lines, rest = chunk.split(b"\n")
        if lines:
            lines[0] = bytes(partial) + lines[0]
            partial.clear()
            yield lines
        partial += rest
        if len(partial) > MAX_EVENT_BYTES:
            raise aiohttp.ClientPayloadError(f"a watch event is longer than {MAX_EVENT_BYTES} bytes")


@lru_cache(maxsize=16)
def _headers(authorization: str, method: Method) -> dict[str, str]:
    patch = method == "PATCH"
    return {
        "User-Agent": "berth",
        "Accept": "application/json",
        # Compressing costs the API server CPU, which is what limits scheduling.
        "Accept-Encoding": "identity",
        "Content-Type": "application/strategic-merge-patch+json" if patch else "application/json",
        **({"Authorization": authorization} if authorization else {}),
    }


@cache
def _requests(code: int | str, method: Method) -> Counter:
    return API_REQUESTS.labels(code, method)


def _probing_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in KEEPALIVE.items():
        if hasattr(socket, option):
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return connection
