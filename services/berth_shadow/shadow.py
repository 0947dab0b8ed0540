"""Judge each bind of another scheduler in the state that it was decided in.

kube-scheduler decides one pod at a time but binds many at once, so binds can land out of order. Facts therefore
wait a moment, and a bind may go ahead of others that landed just before it. Each is judged once, in one order.
"""

from collections import deque
from itertools import count, islice
from typing import NamedTuple

from berth.events import Facts
from berth.facts.pods import Pod
from berth.placement.ledger import Ledger
from berth_shadow.judging import Disagreement, judge
from berth_shadow.scorecard import Scorecard

_WAIT_SECONDS = 3.0
# How far ahead to look for a bind that was decided earlier, and how many of those to try.
_LOOK_AHEAD, _TRIES = 2048, 4


class _Seen(NamedTuple):
    at: float
    facts: Facts


class Shadow:
    def __init__(self) -> None:
        self.scorecard = Scorecard()
        self._ledger = Ledger()
        self._waiting: deque[_Seen] = deque()
        self._offsets = count()
        # The order in which pending pods joined the other scheduler's queue, by uid.
        self._turns: dict[str, int] = {}

    def see(self, facts: Facts, now: float) -> None:
        """A record that tells of a bind must hold no other object."""
        self._waiting.append(_Seen(now, facts))

    def step(self, now: float) -> bool:
        """Take in one record, if one has waited long enough."""
        if not self._waiting or now < self._waiting[0].at + _WAIT_SECONDS:
            return False
        position = 0
        if self._bind_in(self._waiting[0]):
            position, disagreement = self._next_bind()
            self.scorecard.count(disagreement)
        self._apply(self._waiting[position].facts)
        del self._waiting[position]
        return True

    def _next_bind(self) -> tuple[int, Disagreement | None]:
        """The first in queue order that Berth agrees with. Failing that, the first to land."""
        horizon = self._waiting[0].at + _WAIT_SECONDS
        binds = {
            position: bind
            for position, seen in enumerate(islice(self._waiting, _LOOK_AHEAD))
            if seen.at <= horizon and (bind := self._bind_in(seen))
        }
        by_turn = sorted(binds, key=lambda at: (-binds[at][0].spec.priority, self._turns[binds[at][0].uid]))
        verdicts: dict[int, Disagreement | None] = {}
        for position in dict.fromkeys([by_turn[0], 0, *by_turn[1:_TRIES]]):
            verdicts[position] = judge(*binds[position], self._ledger)
            if verdicts[position] is None:
                return position, None
        return 0, verdicts[0]

    def _bind_in(self, seen: _Seen) -> tuple[Pod, str] | None:
        """The pod as it was while pending, and its node."""
        world = self._ledger.world
        for new in seen.facts.pods:
            old = world.pods.get(new.key)
            if new.node and old and old.uid == new.uid and world.awaits_us(old) and not old.spec.unsupported:
                return old, new.node
        return None

    def _apply(self, facts: Facts) -> None:
        world, offset = self._ledger.world, next(self._offsets)
        for key in facts.removed.get("pods", ()):
            self._turns.pop(world.pods[key].uid, None)
        for pod in facts.pods:
            turn = self._turns.pop(old.uid, offset) if (old := world.pods.get(pod.key)) else offset
            if not (pod.node or pod.spec.gated):
                self._turns[pod.uid] = turn
            if pod.spec.unsupported and pod.spec.scheduler in world.config.profiles:
                self.scorecard.refuse(pod)
        self._ledger.apply(facts, offset)
