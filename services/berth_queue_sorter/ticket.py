"""What the sorter knows of one pending pod."""

from dataclasses import dataclass
from typing import Protocol

from berth.facts.pods import Pod


class Place(Protocol):
    def remove(self, ticket: "Ticket") -> None: ...


@dataclass(slots=True, eq=False)
class Ticket:
    pod: Pod
    first_seen: float
    # Its turn among pods of equal priority. A rejection sends it to the back.
    turn: int
    attempts: int = 0
    failed_binds: int = 0
    sent_at: float = 0.0
    # When it was first seen or last woken.
    active_since: float = 0.0
    place: Place | None = None

    def move_to(self, place: Place | None) -> None:
        if self.place is not None:
            self.place.remove(self)
        self.place = place
