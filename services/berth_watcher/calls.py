"""Calling the API server, and pausing before calling it again."""

import asyncio
import random
from collections.abc import AsyncIterator, Mapping

from berth.kube.interface import Api, Json, Method, Refused, Unreachable

PAGE_SIZE = 500
FIRST_PAUSE_SECONDS = 0.1
MAX_PAUSE_SECONDS = 2.0


async def call(
    api: Api, method: Method, path: str, body: Json | None = None, query: Mapping[str, str] | None = None
) -> Json:
    """The object that the server answers with. Raises Refused or Unreachable."""
    reply = await api.request(method, path, body, query)
    if not reply.ok:
        raise Refused(reply)
    try:
        return reply.json()
    except ValueError as error:
        raise Unreachable(f"the answer to {method} {path} is not JSON") from error


async def pages(api: Api, path: str, query: Mapping[str, str]) -> AsyncIterator[Json]:
    """One consistent list, a page at a time."""
    query = {**query, "limit": str(PAGE_SIZE)}
    while True:
        page = await call(api, "GET", path, query=query)
        yield page
        if not (token := page["metadata"].get("continue")):
            return
        query = {**query, "continue": token}


class Backoff:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._seconds = FIRST_PAUSE_SECONDS

    async def pause(self) -> None:
        await asyncio.sleep(self._seconds * random.uniform(0.5, 1))
        self._seconds = min(2 * self._seconds, MAX_PAUSE_SECONDS)
