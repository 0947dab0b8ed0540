"""How the chosen node scored against the others."""

import numpy as np

from berth.explain.model import Contender, Ranking
from berth.explain.wording import many
from berth.placement.attempt import Attempt

RUNNERS_UP = 3


def ranking(attempt: Attempt, chosen: str) -> Ranking:
    pod, _, ledger = attempt.subject
    names = [ledger.nodes.names[slot] for slot in attempt.feasible().tolist()]
    if chosen not in names:
        return _unexplained(chosen, "does not fit", ())
    scores = attempt.scores()
    totals = sum(scores.values(), np.zeros(len(names), np.int64)).tolist()
    order = sorted(range(len(names)), key=lambda at: (names[at] != chosen, -totals[at], names[at]))
    contenders = tuple(
        Contender(names[at], totals[at], {rule: int(column[at]) for rule, column in scores.items()})
        for at in order[: 1 + RUNNERS_UP]
    )
    if pod.nominated == chosen:
        verdict = f"The pod was nominated for {chosen} and fitted there, so scores were not consulted."
        return Ranking("nomination", verdict, contenders)
    if attempt.best() != ledger.nodes.slot_of[chosen]:
        return _unexplained(chosen, "does not rank first", contenders)
    if len(contenders) == 1:
        return Ranking("only-fit", f"{chosen} was the only node that fitted.", contenders)
    winner, second = contenders[:2]
    if ties := totals.count(winner.total) - 1:
        verdict = (
            f"{chosen} tied with {many(ties, 'other node')} and won the tie-break: "
            "fewest pods, then a hash of the name."
        )
        return Ranking("tie-break", verdict, contenders)
    decisive = max(scores, key=lambda rule: winner.scores[rule] - second.scores[rule])
    lead = many(winner.total - second.total, "point")
    return Ranking("score", f"{chosen} beat {second.node} by {lead}, gaining most on {decisive}.", contenders)


def _unexplained(chosen: str, finding: str, contenders: tuple[Contender, ...]) -> Ranking:
    verdict = f"Worked out again, {chosen} {finding}. Another release may have made the decision."
    return Ranking("unexplained", verdict, contenders)
