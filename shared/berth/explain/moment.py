"""The cluster at the instant that one pod was placed, which may be in the middle of a step."""

from collections.abc import Hashable, Iterator
from contextlib import aclosing

from berth.events import Batch, Decisions, OpenHold, Placement, Preemption, Topic
from berth.explain.story import Placed
from berth.facts.pods import Pod
from berth.history import PastRetention, steps
from berth.log.interface import Log
from berth.placement.ledger import Ledger
from berth.placement.shapes import split_into_shapes
from berth.rules.advice import Advice

Decision = Placement | Preemption


async def moment_of(log: Log, placed: Placed) -> tuple[Ledger, Advice]:
    """Raises PastRetention."""
    async with aclosing(steps(log, range(placed.offset, placed.offset + 1))) as walk:
        step = await anext(walk, None)
    if step is None or placed.placement.pod.key in step.ledger.holds:
        raise PastRetention(Topic.DECISIONS, "the step that chose the node")
    if step.advice is None:
        raise PastRetention(Topic.OPINIONS, "what the inline stages said")
    ledger, decisions = step.ledger, step.decisions
    # Placements are listed in the order made, but only the batch tells where nominations came among them.
    order: Iterator[Decision] = iter(decisions.placements)
    if decisions.preemptions:
        if step.candidates is None:
            raise PastRetention(Topic.CANDIDATES, "the batch that the step answered")
        order = _in_batch_order(decisions, step.candidates.batch, ledger, step.advice)
    for decision in order:
        if decision == placed.placement:
            break
        ledger.adopt(OpenHold(decision, decisions.time))
    return ledger, step.advice


def _in_batch_order(step: Decisions, batch: Batch, ledger: Ledger, advice: Advice) -> Iterator[Decision]:
    """A group's shapes depend on what was placed before it, so adopt each decision before taking the next."""
    decided = {decision.pod.key: decision for decision in step.placements + step.preemptions}
    yield from [decision for key, decision in decided.items() if key in ledger.holds]
    for group in batch.groups:
        advised_alike: dict[Hashable, list[Pod]] = {}
        for pod in ledger.world.still_current(group):
            profile = ledger.world.config.profiles[pod.spec.scheduler]
            if pod.key not in ledger.holds and not advice.missing(profile):
                advised_alike.setdefault(advice.about(pod, profile), []).append(pod)
        for pods in advised_alike.values():
            for shape in split_into_shapes(pods, ledger):
                yield from (decided[pod.key] for pod in shape if pod.key in decided)
