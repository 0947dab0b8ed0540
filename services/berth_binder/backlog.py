"""Which job runs next: one at a time for each pod, the latest decision only, binds before words."""

import heapq
from collections import Counter, OrderedDict
from collections.abc import Callable
from itertools import count

from berth.events import Outcome, Withdrawal
from berth_binder.jobs import Announcement, Job
from berth_binder.pace import Pace

# Enough to keep an API server busy. Each further one costs both ends a TLS connection.
CONCURRENCY = 32
# Announcements leave most places free, for a bind that arrives while they run.
ANNOUNCING_CONCURRENCY = 12
FIRST_BACKOFF_SECONDS = 0.1
MAX_BACKOFF_SECONDS = 10

Line = OrderedDict[str, Job]


class Backlog:
    """Holds at most two jobs for a pod: one that runs or backs off, and one that waits.

    So its size is bounded by the number of pending pods.
    """

    def __init__(self, report: Callable[[Outcome], None]) -> None:
        # Whether the job last taken filled the last place open to it.
        self.crowded = False
        self._report = report
        self._waiting: dict[str, Job] = {}
        self._running: dict[str, Job] = {}
        # A waiting job is in one of these lines, unless it backs off or its pod's earlier job still runs.
        self._withdrawals = Line()
        self._actions = Line()
        self._announcements = Line()
        self._backing_off: list[tuple[float, int, Job]] = []
        self._tiebreak = count()
        self._pace = Pace()
        self._unfinished: Counter[int] = Counter()

    def __len__(self) -> int:
        return len(self._waiting) + len(self._running)

    @property
    def waiting_actions(self) -> int:
        """How many placements and preemptions are ready to start."""
        return len(self._actions)

    def oldest_unfinished(self) -> int | None:
        # Offsets are added in rising order.
        return next(iter(self._unfinished), None)

    def add(self, job: Job) -> None:
        key = job.pod.key
        self._unfinished[job.offset] += 1
        if earlier := self._waiting.get(key):
            if earlier.outranks(job):
                self._close(job, job.outcome("superseded"))
                return
            self._line_for(earlier).pop(key, None)
            self._close(earlier, earlier.outcome("superseded"))
        self._waiting[key] = job
        if key not in self._running:
            self._line_for(job)[key] = job

    def take(self, now: float, may_start: Callable[[Job, float], bool]) -> Job | None:
        """Start the next job. Placements and preemptions go in order, each once `may_start` allows it."""
        while self._backing_off and self._backing_off[0][0] <= now:
            _, _, rested = heapq.heappop(self._backing_off)
            if self._waiting.get(rested.pod.key) is rested:
                self._line_for(rested)[rested.pod.key] = rested
        running = len(self._running)
        if running >= CONCURRENCY:
            return None
        line = self._withdrawals
        if not line and self._actions and may_start(next(iter(self._actions.values())), now):
            line = self._actions
        if self._announcements and self._pace.admits(now, bool(line) or running >= ANNOUNCING_CONCURRENCY):
            line = self._announcements
            self.crowded = running + 1 >= ANNOUNCING_CONCURRENCY
        elif line:
            self.crowded = running + 1 >= CONCURRENCY
            self._pace.give_way(now, self.crowded)
        else:
            return None
        key, job = line.popitem(last=False)
        self._running[key] = self._waiting.pop(key)
        return job

    def finish(self, job: Job, outcome: Outcome) -> None:
        key = job.pod.key
        del self._running[key]
        self._close(job, outcome)
        if later := self._waiting.get(key):
            self._line_for(later)[key] = later

    def put_back(self, job: Job, now: float) -> None:
        """Free the job's place, and run it again later: the more often it has failed, the later."""
        key = job.pod.key
        if later := self._waiting.get(key):
            if not job.outranks(later):
                self.finish(job, job.outcome("superseded"))
                return
            self._close(later, later.outcome("superseded"))
        self._waiting[key] = self._running.pop(key)
        delay = FIRST_BACKOFF_SECONDS * (2 ** min(job.failures, 10) - 1)
        heapq.heappush(self._backing_off, (now + min(delay, MAX_BACKOFF_SECONDS), next(self._tiebreak), job))

    def _line_for(self, job: Job) -> Line:
        if isinstance(job.decision, Announcement):
            return self._announcements
        return self._withdrawals if isinstance(job.decision, Withdrawal) else self._actions

    def _close(self, job: Job, outcome: Outcome) -> None:
        self._unfinished[job.offset] -= 1
        if not self._unfinished[job.offset]:
            del self._unfinished[job.offset]
        self._report(outcome)
