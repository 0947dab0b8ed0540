"""The cluster at the instant that one pod was placed, which may be in the middle of a step."""

from collections.abc import Iterator

from berth.events import Candidates, Decisions, OpenHold, Placement, Preemption, Topic
from berth.explain.story import Placed
from berth.history import PastRetention, ledger_before
from berth.history.search import envelope_at
from berth.log.interface import Log
from berth.placement.ledger import Ledger
from berth.placement.shapes import split_into_shapes


async def ledger_at(log: Log, placed: Placed) -> Ledger:
    """Raises PastRetention."""
    offset, step, placement = placed
    ledger = await ledger_before(log, offset)
    if placement.pod.key in ledger.holds:
        raise PastRetention(Topic.DECISIONS, "the step that chose the node")
    # Placements are listed in the order made, but only the batch tells where nominations came among them.
    order = (
        _in_batch_order(step, await _candidates(log, step), ledger) if step.preemptions else step.placements
    )
    for decision in order:
        if decision == placement:
            break
        ledger.adopt(OpenHold(decision, step.time))
    return ledger


async def _candidates(log: Log, step: Decisions) -> Candidates:
    offset = step.candidates_offset
    envelope = None if offset is None else await envelope_at(log, Topic.CANDIDATES, offset)
    if not (envelope and isinstance(envelope.event, Candidates)):
        raise PastRetention(Topic.CANDIDATES, "the batch that the step answered")
    return envelope.event


def _in_batch_order(
    step: Decisions, candidates: Candidates, ledger: Ledger
) -> Iterator[Placement | Preemption]:
    """A group's shapes depend on what was placed before it, so adopt each decision before taking the next."""
    decided = {decision.pod.key: decision for decision in step.placements + step.preemptions}
    yield from [decision for key, decision in decided.items() if key in ledger.holds]
    for group in candidates.batch.groups:
        pods = [pod for pod in ledger.world.still_current(group) if pod.key not in ledger.holds]
        for shape in split_into_shapes(pods, ledger):
            yield from (decided[pod.key] for pod in shape if pod.key in decided)
