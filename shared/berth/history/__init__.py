"""Read the past from any log, as its readers saw it, at a cost that follows the cluster's size."""

from berth.history.entries import Entry, entries
from berth.history.extent import Period, facts_in, offsets_in, steps_in
from berth.history.retention import PastRetention
from berth.history.search import mentions, offset_at
from berth.history.state import ledger_before, ledger_now, world_at
from berth.history.walk import Step, steps

__all__ = [
    "Entry",
    "PastRetention",
    "Period",
    "Step",
    "entries",
    "facts_in",
    "ledger_before",
    "ledger_now",
    "mentions",
    "offset_at",
    "offsets_in",
    "steps",
    "steps_in",
    "world_at",
]
