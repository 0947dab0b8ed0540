"""Keep apart pods that want the same host port."""

from collections.abc import Hashable, Iterator
from dataclasses import replace

from berth.events import Change
from berth.facts.pods import HostPort
from berth.placement.census import AnyAddress
from berth.rules.base import TERM_EFFORT, At, Check, Refusal, Subject

_EVERY_ADDRESS = "0.0.0.0"


def _clashes(port: HostPort) -> list[Hashable]:
    if port.address == _EVERY_ADDRESS:
        return [AnyAddress(port.port, port.protocol)]
    return [port, replace(port, address=_EVERY_ADDRESS)]


class NodePorts(Check):
    rule = "NodePorts"
    retry_on = (Change.ROOM_FREED,)

    def __init__(self, subject: Subject) -> None:
        census = subject.ledger.occupancy.census
        self.counted = [tag for port in subject.pod.spec.ports for tag in _clashes(port)]
        self._clashing = [census.tally(tag) for tag in self.counted]
        subject.ledger.effort += TERM_EFFORT * len(self.counted)

    def refusals(self, at: At) -> Iterator[Refusal]:
        taken = sum(tally.per_node[at] for tally in self._clashing)
        yield Refusal("node(s) didn't have free ports for the requested pod ports", taken > 0)


def check(subject: Subject) -> Check | None:
    return NodePorts(subject) if subject.pod.spec.ports else None
