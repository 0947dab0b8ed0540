"""Pods on their way through the later stages. Keeping them few bounds every queue after the sorter."""

from collections import Counter

from berth_queue_sorter.ticket import Ticket

_SIZE = 1024


class Window:
    """A pod stays from being sent until it is rejected, its version moves or it becomes a straggler."""

    def __init__(self) -> None:
        # The number of the batch that each pod was last sent in.
        self._batch_of: dict[Ticket, int] = {}
        self._priorities: Counter[int] = Counter()
        self._unanswered: dict[int, list[Ticket]] = {}
        self.next_number = 0

    def __len__(self) -> int:
        return len(self._batch_of)

    @property
    def lowest_wanted(self) -> int:
        return next(iter(self._unanswered), self.next_number)

    @property
    def awaits_answer(self) -> bool:
        return bool(self._unanswered)

    def room_for(self, priority: int) -> int:
        """A pod more urgent than one under way need not wait for the window to open."""
        overtakes = bool(self._priorities) and priority > min(self._priorities)
        return _SIZE * (2 if overtakes else 1) - len(self)

    def send(self, tickets: list[Ticket]) -> None:
        """Add pods to the batch numbered `next_number`."""
        for ticket in tickets:
            ticket.move_to(self)
            self._batch_of[ticket] = self.next_number
        self._priorities[tickets[0].pod.spec.priority] += len(tickets)
        self._unanswered.setdefault(self.next_number, []).extend(tickets)

    def answered(self, number: int) -> list[Ticket]:
        """The batch's pods that have not moved on since."""
        return [ticket for ticket in self._unanswered.pop(number, ()) if self._batch_of.get(ticket) == number]

    def answered_but_unmoved(self, sent_before: float) -> list[Ticket]:
        return [
            ticket
            for ticket, number in self._batch_of.items()
            if ticket.sent_at < sent_before and number not in self._unanswered
        ]

    def give_up(self, before: int) -> list[Ticket]:
        """Stop waiting for the batches below this number. Returns their pods that have not moved on."""
        lost = [number for number in self._unanswered if number < before]
        return [ticket for number in lost for ticket in self.answered(number)]

    def remove(self, ticket: Ticket) -> None:
        del self._batch_of[ticket]
        priority = ticket.pod.spec.priority
        self._priorities[priority] -= 1
        if not self._priorities[priority]:
            del self._priorities[priority]
