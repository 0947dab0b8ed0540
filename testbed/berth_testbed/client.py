"""A small JSON client for the API server. It shares no code with Berth, so it can judge what Berth did."""

import asyncio
import builtins
import ssl
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar

import aiohttp
import orjson

from berth_testbed.objects import Object

Item = TypeVar("Item")

CONCURRENT_REQUESTS = 32
REQUEST_TIMEOUT_SECONDS = 120
WATCH_TIMEOUT_SECONDS = 3600
DISCOVERY = {"Accept": "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"}
METADATA_ONLY = {"Accept": "application/json;g=meta.k8s.io;v=v1;as=PartialObjectMetadata"}


class ApiError(Exception):
    """The API server refused a request."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class Resource(NamedTuple):
    api_version: str
    plural: str
    namespaced: bool


async def concurrently(send: Callable[[Item], Awaitable[Object]], items: Iterable[Item]) -> list[Object]:
    """Send every item, a bounded number at a time, and return the replies in the items' order."""
    waiting = enumerate(items)
    replies: dict[int, Object] = {}

    async def work() -> None:
        for index, item in waiting:
            replies[index] = await send(item)

    async with asyncio.TaskGroup() as workers:
        for _ in range(CONCURRENT_REQUESTS):
            workers.create_task(work())
    return [replies[index] for index in range(len(replies))]


class Client:
    """Objects are plain dicts, named by kind. `namespace` is ignored for kinds that have none."""

    def __init__(self, url: str, token: str, ca_file: Path) -> None:
        self._url = url
        self._token = token
        self._tls = ssl.create_default_context(cafile=ca_file)
        self._resources: dict[tuple[str, str | None], Resource] = {}
        self._discovering = asyncio.Lock()

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(
            self._url,
            connector=aiohttp.TCPConnector(ssl=self._tls),
            headers={"Authorization": f"Bearer {self._token}", "Accept-Encoding": "identity"},
            timeout=aiohttp.ClientTimeout(total=REQUEST_TIMEOUT_SECONDS),
            read_bufsize=4 * 2**20,  # A watch event is one line, and an object can be 3 MiB.
        )
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def create(self, obj: Object) -> Object:
        namespace = obj["metadata"].get("namespace", "default")
        return await self.request("POST", await self._path(obj["kind"], namespace, obj["apiVersion"]), obj)

    async def create_all(self, objects: Iterable[Object]) -> builtins.list[Object]:
        """Create objects concurrently, and so in no particular order."""
        return await concurrently(self.create, objects)

    async def get(self, kind: str, name: str, *, namespace: str = "default") -> Object:
        return await self.request("GET", f"{await self._path(kind, namespace)}/{name}")

    async def list(self, kind: str, *, namespace: str | None = None, **query: str) -> builtins.list[Object]:
        """List one namespace or all. `query` takes the API's own parameters, such as `labelSelector`."""
        listing = await self.request("GET", await self._path(kind, namespace), query=query)
        return [{"apiVersion": listing["apiVersion"], "kind": kind, **item} for item in listing["items"]]

    async def patch(
        self, kind: str, name: str, patch: Object, *, namespace: str = "default", subresource: str = ""
    ) -> Object:
        """Apply a JSON merge patch: lists are replaced whole, and None removes a field."""
        path = f"{await self._path(kind, namespace)}/{name}/{subresource}".rstrip("/")
        return await self.request("PATCH", path, patch, {"Content-Type": "application/merge-patch+json"})

    async def delete(
        self, kind: str, name: str, *, namespace: str = "default", grace_seconds: int = 0
    ) -> Object:
        """Delete at once by default, as no kubelet will ever finish a graceful deletion."""
        path = f"{await self._path(kind, namespace)}/{name}"
        return await self.request("DELETE", path, {"gracePeriodSeconds": grace_seconds})

    async def delete_all(self, kind: str, *, namespace: str = "default") -> None:
        await self.request("DELETE", await self._path(kind, namespace), {"gracePeriodSeconds": 0})

    async def bind(self, pod: str, node: str, *, namespace: str = "default") -> Object:
        binding = {"apiVersion": "v1", "kind": "Binding", "metadata": {"name": pod}, "target": {"name": node}}
        return await self.request("POST", f"/api/v1/namespaces/{namespace}/pods/{pod}/binding", binding)

    async def service_account_token(self, name: str, *, namespace: str = "default") -> str:
        path = f"/api/v1/namespaces/{namespace}/serviceaccounts/{name}/token"
        return str((await self.request("POST", path, {"spec": {}}))["status"]["token"])

    async def metrics(self) -> str:
        async with self._session.get("/metrics") as response:
            await _raise_if_refused(response)
            return await response.text()

    async def watch(
        self, kind: str, *, namespace: str | None = None, metadata_only: bool = False, **query: str
    ) -> AsyncGenerator[tuple[str, Object]]:
        """Yield (ADDED, MODIFIED or DELETED, object), starting with what exists unless `query` says where."""
        async with self._session.get(
            await self._path(kind, namespace),
            params={"watch": "true", "resourceVersion": "0", **query},
            headers=METADATA_ONLY if metadata_only else None,
            timeout=aiohttp.ClientTimeout(total=WATCH_TIMEOUT_SECONDS),
        ) as response:
            await _raise_if_refused(response)
            async for line in response.content:
                event = orjson.loads(line)
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    async def request(
        self,
        method: str,
        path: str,
        body: Any = None,
        headers: Mapping[str, str] | None = None,
        query: Mapping[str, str] | None = None,
    ) -> Object:
        """Make any other call that answers in JSON."""
        async with self._session.request(
            method,
            path,
            params=query,
            data=None if body is None else orjson.dumps(body),
            headers={"Content-Type": "application/json", **(headers or {})},
        ) as response:
            await _raise_if_refused(response)
            reply: Object = orjson.loads(await response.read())
            return reply

    async def _path(self, kind: str, namespace: str | None, api_version: str | None = None) -> str:
        async with self._discovering:
            if (kind, api_version) not in self._resources:
                await self._discover()
        if not (resource := self._resources.get((kind, api_version))):
            raise ApiError(404, f"the API server has no kind {kind} in {api_version or 'any group'}")
        root = "apis" if "/" in resource.api_version else "api"
        scope = f"/namespaces/{namespace}" if namespace and resource.namespaced else ""
        return f"/{root}/{resource.api_version}{scope}/{resource.plural}"

    async def _discover(self) -> None:
        """Learn every kind's path. A bare kind means the core group's, or else the preferred version."""
        for root in ("/api", "/apis"):
            for group in (await self.request("GET", root, headers=DISCOVERY))["items"]:
                for version in group["versions"]:
                    api_version = f"{group['metadata'].get('name', '')}/{version['version']}".lstrip("/")
                    for entry in version.get("resources", ()):
                        kind = entry["responseKind"]["kind"]
                        resource = Resource(api_version, entry["resource"], entry["scope"] == "Namespaced")
                        self._resources[kind, api_version] = resource
                        self._resources.setdefault((kind, None), resource)


async def _raise_if_refused(response: aiohttp.ClientResponse) -> None:
    if not response.ok:
        raise ApiError(response.status, f"{response.method} {response.url.path}: {await response.text()}")
