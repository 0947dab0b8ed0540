"""A Lease for each scheduler name, so that two schedulers never place the same pods.

The holder is an epoch of a log rather than a process, so a watcher's successor renews without waiting.
"""

import asyncio
import random
import re
from dataclasses import dataclass
from hashlib import blake2b
from http import HTTPStatus

import structlog

from berth import clock
from berth.config.model import Config
from berth.kube.interface import Api, Json, Method, Refused, Unreachable
from berth_watcher.calls import call

DURATION_SECONDS = 15
# Short of the duration, which leaves time for binds under way to land before anyone can take over.
TRUST_SECONDS = 10
CALL_SECONDS = 5
# `<epoch id>/<leaseTransitions>`, as of Berth's last acquisition. Other holders leave it as it is.
EPOCH_ANNOTATION = "berth.dev/epoch"
MAX_NAME_LENGTH = 253
VALID_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")

log = structlog.get_logger()


class NotOurs(Exception):
    """Someone else holds a Lease, or may have since we last did."""


def lease_names(config: Config) -> list[str]:
    """Sorted, so that stacks that want some of the same Leases contend for the same one first."""
    return sorted({*map(_lease_name, config.profiles), config.lease_name} - {""})


def _lease_name(scheduler: str) -> str:
    if scheduler == "default-scheduler":
        return "kube-scheduler"
    name = f"berth-{scheduler}"
    if len(name) <= MAX_NAME_LENGTH and VALID_NAME.fullmatch(name):
        return name
    digest = blake2b(scheduler.encode(), digest_size=4).hexdigest()
    return f"{re.sub('[^a-z0-9]+', '-', name.lower())[:60]}-{digest}"


@dataclass(frozen=True)
class Lease:
    """A Lease as read. One that does not exist has no `resourceVersion`."""

    metadata: Json
    spec: Json

    @property
    def name(self) -> str:
        return str(self.metadata["name"])

    @property
    def holder(self) -> str:
        return str(self.spec.get("holderIdentity", ""))

    @property
    def transitions(self) -> int:
        return int(self.spec.get("leaseTransitions", 0))

    @property
    def mark(self) -> str:
        return str(self.metadata.get("annotations", {}).get(EPOCH_ANNOTATION, ""))

    @property
    def exists(self) -> bool:
        return "resourceVersion" in self.metadata

    def __str__(self) -> str:
        return f"the Lease {self.metadata['namespace']}/{self.name}"


class Leases:
    """All of a stack's Leases. Every method makes one attempt, and may raise Refused or Unreachable."""

    def __init__(self, api: Api, stack: str, config: Config, epoch_id: str) -> None:
        # The epoch that holds them, or last did. Empty for a new log.
        self.epoch_id = epoch_id
        # Until when the last renewal can be relied on.
        self.valid_until = 0.0
        # Whether any of them has shown the mark of an epoch that may have scheduled.
        self.marked = False
        self._api = api
        self._stack = stack
        self._namespace = config.lease_namespace
        self._names = lease_names(config)
        self._next_epoch_id = _random_id()
        self._unbroken = True
        self._unchanged_since: dict[str, tuple[Json, float]] = {}

    async def acquire(self, *, resume: bool) -> None:
        """Take them all or raise NotOurs. `epoch_id` changes unless its epoch can and should resume.

        While any is someone else's, none is taken or renewed, so two stacks never wait for each other.
        """
        started = clock.now()
        leases = await self._read_all()
        self.marked |= any(lease.mark.partition("/")[0] not in ("", self._next_epoch_id) for lease in leases)
        self._unbroken &= resume and all(map(self._kept, leases))
        if taken := [lease for lease in leases if self._held_by_another(lease)]:
            raise NotOurs(f"{taken[0]} is held by {taken[0].holder}")
        await self._hold(leases, self.epoch_id if self._unbroken else self._next_epoch_id, started)
        if not self._unbroken:
            self.epoch_id, self._next_epoch_id, self._unbroken = self._next_epoch_id, _random_id(), True

    async def renew(self) -> None:
        """Raises NotOurs if the epoch's hold on any of them has been broken."""
        started = clock.now()
        leases = await self._read_all()
        if lost := next((lease for lease in leases if not self._kept(lease)), None):
            self._unbroken, self.valid_until = False, 0
            ours = lost.holder in ("", self._identity(self.epoch_id))
            raise NotOurs(f"{lost} was deleted or changed" if ours else f"{lost} is held by {lost.holder}")
        await self._hold(leases, self.epoch_id, started)

    async def release(self) -> None:
        for lease in await self._read_all():
            if lease.holder == self._identity(self.epoch_id):
                now = clock.timestamp(clock.now())
                # What client-go writes on release. Its candidates take a Lease with no holder at once.
                freed = {"holderIdentity": "", "leaseDurationSeconds": 1, "renewTime": now}
                await self._write(Lease(lease.metadata, lease.spec | freed))

    def _identity(self, epoch_id: str) -> str:
        return f"berth/{self._stack}/{epoch_id}"

    def _kept(self, lease: Lease) -> bool:
        """Whether nobody else has held it since our epoch did."""
        ours_or_free = lease.holder in ("", self._identity(self.epoch_id))
        return ours_or_free and lease.mark == f"{self.epoch_id}/{lease.transitions}"

    def _held_by_another(self, lease: Lease) -> bool:
        """Clocks differ between machines, so a Lease expires by staying unchanged on ours."""
        if lease.holder in ("", self._identity(self.epoch_id), self._identity(self._next_epoch_id)):
            return False
        now = asyncio.get_running_loop().time()
        spec, since = self._unchanged_since.get(lease.name, (None, now))
        if spec != lease.spec:
            since = now
            self._unchanged_since[lease.name] = lease.spec, since
        return now - since < int(lease.spec.get("leaseDurationSeconds", DURATION_SECONDS))

    async def _hold(self, leases: list[Lease], epoch_id: str, started: float) -> None:
        identity, now = self._identity(epoch_id), clock.timestamp(started)
        for lease in leases:
            spec = lease.spec | {"leaseDurationSeconds": DURATION_SECONDS, "renewTime": now}
            transitions = lease.transitions
            if lease.holder != identity:
                transitions += lease.exists
                spec |= {"holderIdentity": identity, "acquireTime": now, "leaseTransitions": transitions}
            annotations = lease.metadata.get("annotations", {}) | {
                EPOCH_ANNOTATION: f"{epoch_id}/{transitions}"
            }
            await self._write(Lease(lease.metadata | {"annotations": annotations}, spec))
        self.valid_until = started + TRUST_SECONDS

    async def _read_all(self) -> list[Lease]:
        return [await self._read(name) for name in self._names]

    async def _read(self, name: str) -> Lease:
        try:
            found = await self._call("GET", f"/{name}")
        except Refused as refusal:
            if refusal.status != HTTPStatus.NOT_FOUND:
                raise
            return Lease({"name": name, "namespace": self._namespace}, {})
        return Lease(found["metadata"], found.get("spec", {}))

    async def _write(self, lease: Lease) -> None:
        """The server refuses this if the Lease has changed, or been created, since it was read."""
        body = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": lease.metadata,
            "spec": lease.spec,
        }
        await (self._call("PUT", f"/{lease.name}", body) if lease.exists else self._call("POST", "", body))

    async def _call(self, method: Method, subpath: str, body: Json | None = None) -> Json:
        path = f"/apis/coordination.k8s.io/v1/namespaces/{self._namespace}/leases{subpath}"
        try:
            async with asyncio.timeout(CALL_SECONDS):
                return await call(self._api, method, path, body)
        except TimeoutError as error:
            raise Unreachable(f"no answer within {CALL_SECONDS} s") from error


async def release(api: Api, stack: str, config: Config, epoch_id: str) -> None:
    """Free the Leases that this epoch still holds. Call it only once nothing of the stack can bind.

    A failure is logged and not raised: the Leases then expire.
    """
    try:
        await Leases(api, stack, config, epoch_id).release()
    except (Refused, Unreachable) as error:
        log.warning("could not release the Leases, so they will expire instead", problem=str(error))


def _random_id() -> str:
    return f"{random.getrandbits(64):016x}"
