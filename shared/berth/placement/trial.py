"""Try something on the Ledger, and maybe undo it."""

from collections.abc import Callable
from typing import Self

from berth.events import OpenHold
from berth.facts.pods import Pod
from berth.placement.ledger import Ledger

_MOVE_EFFORT = 10


class Trial:
    """Changes show at once to every rule. Leaving the `with` block undoes those not committed."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._undo: list[Callable[[], None]] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.roll_back()

    def hold(self, pod: Pod, hold: OpenHold) -> None:
        """Record a decision about a pending pod, and reserve what it needs."""
        previous = self.ledger.holds.get(pod.key)
        self.ledger.set_hold(pod, hold)
        self._did(lambda: self.ledger.set_hold(pod, previous))

    def place(self, pod: Pod, node: str) -> None:
        """Suppose that the pod were on the node. Only holds may be committed."""
        self.ledger.occupancy.add(pod, node)
        self._did(lambda: self.ledger.occupancy.remove(pod, node))

    def remove(self, pod: Pod, node: str) -> None:
        """Suppose that the pod had left the node. Only holds may be committed."""
        self.ledger.occupancy.remove(pod, node)
        self._did(lambda: self.ledger.occupancy.add(pod, node))

    def undo_last(self) -> None:
        self._undo.pop()()

    def roll_back(self) -> None:
        while self._undo:
            self.undo_last()

    def commit(self) -> None:
        self._undo.clear()

    def _did(self, undo: Callable[[], None]) -> None:
        self._undo.append(undo)
        self.ledger.effort += _MOVE_EFFORT
