"""Pods whose room is held but whose bind is slow to come. They leave the window, so that others can go on.

Every open hold is in the assigner's checkpoint, which must fit in one record, so there can be only so many.
"""

from berth_queue_sorter.ticket import Ticket

# Each pod counts once, and once more for each claim.
_MAX_WEIGHT = 12_000
# Pods that may wait on a provisioner get only part of that.
_MAX_WEIGHT_FOR_CLAIMS = 8_000


class Stragglers:
    def __init__(self) -> None:
        self._weight = 0

    @property
    def full(self) -> bool:
        return self._weight >= _MAX_WEIGHT

    @property
    def closed_to_claims(self) -> bool:
        return self._weight >= _MAX_WEIGHT_FOR_CLAIMS

    def add(self, ticket: Ticket) -> None:
        ticket.move_to(self)
        self._weight += _weight_of(ticket)

    def remove(self, ticket: Ticket) -> None:
        self._weight -= _weight_of(ticket)


def _weight_of(ticket: Ticket) -> int:
    return 1 + len(ticket.pod.claim_keys)
