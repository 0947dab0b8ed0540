"""Kubernetes Events, within the limits that the API server sets on each field."""

import socket
from dataclasses import dataclass
from functools import cache
from hashlib import blake2b

from berth import clock
from berth.events import PodRef, Victim
from berth.kube.interface import Json

MAX_NAME = 253
MAX_CONTROLLER = 63
MAX_INSTANCE = 128
MAX_NOTE_BYTES = 1024
TYPE_AND_ACTION = {
    "Scheduled": ("Normal", "Binding"),
    "FailedScheduling": ("Warning", "Scheduling"),
    "Preempted": ("Normal", "Preempting"),
}


@dataclass(slots=True)
class Notice:
    """Something that happened to a pod `count` times, from `first` to `last`."""

    pod: PodRef | Victim
    reason: str
    note: str
    # The pod being scheduled: `pod` itself, or the one that it makes room for.
    cause: PodRef
    first: float
    last: float
    count: int = 1

    @property
    def name(self) -> str:
        """The same on every try, so that a repeat after a lost reply stores nothing twice."""
        identity = f"{self.pod.uid} {self.reason} {self.first} {self.note}"
        suffix = blake2b(identity.encode(), digest_size=8).hexdigest()
        return f"{_shortened(self.pod.key.partition('/')[2], MAX_NAME - len(suffix) - 1)}.{suffix}"

    def series(self) -> Json:
        if self.count == 1:
            return {}
        return {"series": {"count": self.count, "lastObservedTime": clock.timestamp(self.last)}}

    def event(self) -> Json:
        kind, action = TYPE_AND_ACTION[self.reason]
        controller, instance = _reporter(self.cause.scheduler)
        return {
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": self.name},
            "eventTime": clock.timestamp(self.first),
            "type": kind,
            "action": action,
            "reason": self.reason,
            "note": _fitted(self.note),
            "regarding": _reference(self.pod),
            "related": None if self.cause is self.pod else _reference(self.cause),
            "reportingController": controller,
            "reportingInstance": instance,
            **self.series(),
        }


@cache
def _reporter(scheduler: str) -> tuple[str, str]:
    controller = _shortened(scheduler, MAX_CONTROLLER)
    return controller, f"{controller}-{socket.gethostname()}"[:MAX_INSTANCE]


def _shortened(name: str, length: int) -> str:
    return name[:length].rstrip("-.")


def _fitted(note: str) -> str:
    encoded = note.encode()
    if len(encoded) <= MAX_NOTE_BYTES:
        return note
    return encoded[: MAX_NOTE_BYTES - 4].decode(errors="ignore") + " ..."


def _reference(pod: PodRef | Victim) -> Json:
    namespace, _, name = pod.key.partition("/")
    return {"apiVersion": "v1", "kind": "Pod", "namespace": namespace, "name": name, "uid": pod.uid}
