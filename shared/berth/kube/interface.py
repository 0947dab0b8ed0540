"""What the watcher and the binder ask of an API server."""

from collections.abc import AsyncGenerator, Mapping
from typing import Any, Literal, NamedTuple, Protocol

import orjson

Json = dict[str, Any]
# PATCH is a strategic merge patch.
Method = Literal["GET", "POST", "PUT", "PATCH", "DELETE"]


class Unreachable(Exception):
    """No answer came. The request may or may not have been applied."""


class Reply(NamedTuple):
    status: int
    body: bytes

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    def json(self) -> Json:
        parsed: Json = orjson.loads(self.body)
        return parsed

    @property
    def problem(self) -> str:
        """The server's own words, which name a missing permission or a refusing webhook."""
        try:
            return str(self.json()["message"])
        except (ValueError, KeyError, TypeError):
            return f"HTTP {self.status}"


class Refused(Exception):
    """A watch was answered with an error status."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.problem)
        self.status = reply.status


class Api(Protocol):
    async def request(
        self, method: Method, path: str, body: Json | None = None, query: Mapping[str, str] | None = None
    ) -> Reply:
        """Make one call, within a deadline. A 429 is returned only after its Retry-After has been waited out."""

    def watch(self, path: str, query: Mapping[str, str]) -> AsyncGenerator[list[Json]]:
        """Yield an empty list once connected, then watch events as they come, until the server ends the watch.

        ERROR events are yielded like any other. Raises Refused or Unreachable.
        """
