"""An Api in memory with the API server's preconditions, watches and optimistic locking.

Stored objects are never changed in place.
"""

import asyncio
from bisect import bisect_right
from collections import defaultdict
from itertools import count

import orjson

from berth import clock
from berth.kube.client import REQUEST_SECONDS
from berth.kube.interface import Refused, Reply, Unreachable
from tests.simulation.loop import outside


def key_of(obj):
    metadata = obj["metadata"]
    return f"{metadata['namespace']}/{metadata['name']}" if "namespace" in metadata else metadata["name"]


def merged(old, patch):
    """A strategic merge patch, for objects whose only merged list is `conditions`."""
    new = dict(old)
    for name, value in patch.items():
        if value is None:
            new.pop(name, None)
        elif name == "conditions":
            by_type = {condition["type"]: condition for condition in old.get(name, ())}
            by_type |= {change["type"]: merged(by_type.get(change["type"], {}), change) for change in value}
            new[name] = list(by_type.values())
        else:
            new[name] = merged(old.get(name, {}), value) if isinstance(value, dict) else value
    return new


def status(code, message):
    return Reply(code, orjson.dumps({"kind": "Status", "code": code, "message": message}))


class Collection:
    def __init__(self):
        self.objects = {}
        self.history = []
        # A watch cannot start from before this version.
        self.compacted = 0
        self.lagging_until = 0.0
        # Each watch's wake-up call, and how it is to end: None while it goes on.
        self.watches = {}


class ApiServer:
    def __init__(self, network):
        self.collections = defaultdict(Collection)
        # Each is called with (plural, old, new) before a change is stored.
        self.observers = []
        self._network = network
        self._version = 1
        self._uids = count()

    def __getitem__(self, plural):
        return self.collections[plural].objects

    def create(self, plural, obj):
        assert key_of(obj) not in self[plural]
        metadata = {"uid": f"uid-{next(self._uids)}", "creationTimestamp": _now()}
        return self._store(plural, None, merged(obj, {"metadata": metadata}))

    def patch(self, plural, key, patch):
        old = self[plural][key]
        new = merged(old, patch)
        return old if new == old else self._store(plural, old, new)

    def remove(self, plural, key):
        return self._store(plural, self[plural][key], None)

    def delete(self, plural, key):
        """As a client would: a bound pod lingers until its kubelet removes it."""
        if plural != "pods" or not self[plural][key]["spec"].get("nodeName"):
            return self.remove(plural, key)
        since = self[plural][key]["metadata"].get("deletionTimestamp", _now())
        return self.patch(plural, key, {"metadata": {"deletionTimestamp": since}})

    def cut_watches(self, plural, *, expire=False):
        collection = self.collections[plural]
        if expire:
            collection.compacted = self._version
        for news in collection.watches:
            collection.watches[news] = "cut"
            news.set()

    async def request(self, method, path, body=None, query=None):
        return await self._call(method, path, body, lambda sent: self._serve(method, path, sent))

    async def watch(self, path, query):
        reply = await self._call("WATCH", path, None, lambda _: Reply(200, b""))
        if not reply.ok:
            raise Refused(reply)
        collection, version = self.collections[path.rpartition("/")[2]], int(query["resourceVersion"])
        news, time = asyncio.Event(), asyncio.get_running_loop().time

        def end():
            if news in collection.watches:
                collection.watches[news] = "ended"
                news.set()

        collection.watches[news] = None
        outside(int(query["timeoutSeconds"]), end)
        try:
            yield []
            if version < collection.compacted:
                yield [{"type": "ERROR", "object": status(410, "too old resource version").json()}]
                return
            place = bisect_right(collection.history, version, key=_version_of)
            while collection.watches[news] is None:
                news.clear()
                if (lag := collection.lagging_until - time()) > 0:
                    outside(lag + 1e-6, news.set)
                elif events := collection.history[place:]:
                    place += len(events)
                    yield events
                    continue
                await news.wait()
            if collection.watches[news] == "cut":
                raise Unreachable("the connection was reset")
        finally:
            del collection.watches[news]

    def _call(self, verb, path, body, serve):
        return self._network.call(verb, path, body, serve, Unreachable, REQUEST_SECONDS)

    def _store(self, plural, old, new):
        for observer in self.observers:
            observer(plural, old, new)
        self._version += 1
        obj = merged(new or old, {"metadata": {"resourceVersion": str(self._version)}})
        collection = self.collections[plural]
        if new:
            collection.objects[key_of(obj)] = obj
        else:
            del collection.objects[key_of(obj)]
        change = "ADDED" if not old else "MODIFIED" if new else "DELETED"
        collection.history.append({"type": change, "object": obj})
        for news in collection.watches:
            news.set()
        return obj

    def _serve(self, method, path, body):
        plural, scope, name, subresource = _route(path)
        if plural == "events":
            return Reply(201, b"{}")
        if method == "GET" and not name:
            items = [obj for _, obj in sorted(self[plural].items())]
            return _ok({"metadata": {"resourceVersion": str(self._version)}, "items": items})
        if not name:
            taken = key_of(body) in self[plural]
            return status(409, "already exists") if taken else _ok(self.create(plural, body))
        old = self[plural].get(scope + name)
        if old is None:
            return status(404, f'{plural} "{name}" not found')
        wanted = (body or {}).get("preconditions" if method == "DELETE" else "metadata", {})
        for field in ("resourceVersion", "uid"):
            if wanted.get(field, old["metadata"][field]) != old["metadata"][field]:
                # To a patch, a uid is no precondition but a field that may not change.
                return status(422 if (method, field) == ("PATCH", "uid") else 409, f"another {field}")
        return self._apply(method, plural, subresource, old, body)

    def _apply(self, method, plural, subresource, old, body):
        key = key_of(old)
        match method, subresource:
            case "GET", "":
                return _ok(old)
            case "PUT", "":
                return _ok(old if body == old else self._store(plural, old, body))
            case "PATCH", "":
                return _ok(self.patch(plural, key, body))
            case "PATCH", "status":
                return _ok(self.patch(plural, key, {"status": body["status"]}))
            case "DELETE", "":
                return _ok(self.delete(plural, key))
            case "POST", "binding" if old["spec"].get("nodeName") or "deletionTimestamp" in old["metadata"]:
                return status(409, f"pod {key} is already assigned or being deleted")
            case "POST", "binding":
                scheduled = {"type": "PodScheduled", "status": "True", "reason": None, "message": None}
                bound = {
                    "metadata": {"annotations": body["metadata"].get("annotations", {})},
                    "spec": {"nodeName": body["target"]["name"]},
                    "status": {"conditions": [scheduled], "nominatedNodeName": None},
                }
                self.patch(plural, key, bound)
                return status(201, "")
        raise NotImplementedError(f"{method} {plural}/{subresource}")


def _route(path):
    """The plural, the namespace with a slash, the name and the subresource."""
    parts, scope = path.split("/")[3 if path.startswith("/api/") else 4 :], ""
    if parts[0] == "namespaces" and len(parts) > 2:
        scope, parts = f"{parts[1]}/", parts[2:]
    plural, name, subresource = [*parts, "", ""][:3]
    return plural, scope, name, subresource


def _version_of(event):
    return int(event["object"]["metadata"]["resourceVersion"])


def _ok(obj):
    return Reply(200, orjson.dumps(obj))


def _now():
    return clock.timestamp(int(clock.now()))
