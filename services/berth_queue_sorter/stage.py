"""Move each pending pod between the queue, the window of work under way, and the parking."""

from itertools import count

from berth import metrics
from berth.cluster.inbox import Inbox
from berth.cluster.world import World, starts_over
from berth.events import Batch, Decisions, Epoch, Event, Facts, Gap, StoredEvent, Topic
from berth.facts.pods import Pod
from berth.stage import Stage, Start
from berth_queue_sorter.changes import ON_RELEASE
from berth_queue_sorter.measures import count_attempt, measure_queues
from berth_queue_sorter.parking import Bay, Parking
from berth_queue_sorter.queue import ActiveQueue
from berth_queue_sorter.stragglers import Stragglers
from berth_queue_sorter.ticket import Ticket
from berth_queue_sorter.window import Window

_BATCH_PODS = 256
_BATCH_GROUPS = 128
_RESEND_SECONDS = 3.0
# By then a binder has given the decision up, so the pod's status must be refusing writes too.
_STRAGGLING_SECONDS = 60
_REVIEW_EVERY_SECONDS = 2.0


class QueueSorter(Stage):
    name = "queue-sorter"
    reads = {Topic.CLUSTER: Start.SNAPSHOT, Topic.DECISIONS: Start.RECENT}
    writes = Topic.BATCHES
    single = True

    def __init__(self) -> None:
        self._decisions: Inbox[Decisions] = Inbox()
        self._turns = count()
        self._start_over()

    def _start_over(self) -> None:
        self._world = World()
        self._tickets: dict[str, Ticket] = {}
        self._gated: set[str] = set()
        self._queue, self._window, self._parking = ActiveQueue(), Window(), Parking(self._world)
        self._stragglers = Stragglers()
        self._last_progress = self._reviewed_at = 0.0

    @property
    def idle(self) -> bool:
        return not (len(self._queue) or len(self._window) or self._parking.backing_off)

    def handle(self, event: Event, offset: int, now: float) -> None:
        if starts_over(event):
            self._start_over()
        match event:
            case Facts():
                self._apply(event, offset, now)
            case Decisions():
                self._decisions.put(event, event.epoch, event.cluster_offset)
            case Gap():
                self._parking.wake(self._parking.asleep)
        for decisions in self._decisions.take_ready(self._world):
            self._take_answer(decisions, now)
        self._requeue_due(now)

    def step(self, now: float) -> list[StoredEvent]:
        self._requeue_due(now)
        if now >= self._reviewed_at + _REVIEW_EVERY_SECONDS:
            self._reviewed_at = now
            self._set_aside(self._window.answered_but_unmoved(now - _STRAGGLING_SECONDS))
            measure_queues(self._tickets.values(), self._parking, len(self._gated), now)
        if self._world.epoch is None or self._world.in_doubt(now):
            return []
        if self._window.awaits_answer and now > self._last_progress + _RESEND_SECONDS:
            self._send_again(before=self._window.next_number)
        if not self._window.awaits_answer:
            self._last_progress = now
        batch = self._next_batch(self._world.epoch, now)
        return [batch] if batch else []

    def waiting_for(self, now: float) -> str:
        return self._world.in_doubt(now)

    def _apply(self, facts: Facts, offset: int, now: float) -> None:
        for difference in self._world.apply(facts, offset):
            self._parking.notice(difference, offset)
            if difference.kind == "pods":
                self._track((difference.new or difference.old).key, difference.new, now)
        if facts.config:
            self._parking.assume_all_changed(offset)
            for key, pod in self._world.pods.items():
                self._track(key, pod, now)

    def _track(self, key: str, pod: Pod | None, now: float) -> None:
        ours = pod is not None and pod.spec.scheduler in self._world.config.profiles
        (self._gated.add if pod and ours and pod.spec.gated else self._gated.discard)(key)
        ticket = self._tickets.get(key)
        pending = pod if pod and self._world.awaits_us(pod) else None
        if ticket and not (pending and pending.uid == ticket.pod.uid):
            if pod and pod.node:
                count_attempt(ticket, "scheduled", now)
            self._tickets.pop(key).move_to(None)
            ticket = None
        if pending and ticket is None:
            self._tickets[key] = Ticket(pending, now, next(self._turns), active_since=now)
            self._queue.add(self._tickets[key])
            metrics.INCOMING_PODS.labels("active", "UnschedulablePodAdd").inc()
        elif pending and ticket and pending.version != ticket.pod.version:
            self._version_moved(ticket, pending, now)

    def _version_moved(self, ticket: Ticket, pod: Pod, now: float) -> None:
        old, place = ticket.pod, ticket.place
        unchanged = (old.spec, old.labels, old.owner) == (pod.spec, pod.labels, pod.owner)
        if unchanged and isinstance(place, Bay) and place.condition in (None, pod.waiting):
            ticket.pod = pod
            return
        ticket.move_to(None)
        ticket.pod = pod
        if pod.waiting and pod.waiting.reason == "SchedulerError" and pod.waiting != old.waiting:
            config = self._world.config
            pause = config.initial_backoff_seconds * 2 ** min(ticket.failed_binds, 30)
            ticket.failed_binds += 1
            count_attempt(ticket, "error", now)
            self._parking.back_off(ticket, now + min(pause, config.max_backoff_seconds), now)
            metrics.INCOMING_PODS.labels("backoff", "ScheduleAttemptFailure").inc()
        else:
            self._queue.add(ticket)

    def _take_answer(self, decisions: Decisions, now: float) -> None:
        if decisions.released:
            self._parking.wake_on(ON_RELEASE)
        for rejection in decisions.rejections:
            if tickets := [self._tickets[pod.key] for pod in self._world.still_current(rejection.pods)]:
                for ticket in tickets:
                    count_attempt(
                        ticket, "error" if rejection.reason == "SchedulerError" else "unschedulable", now
                    )
                self._parking.park(tickets, rejection, decisions.cluster_offset, now)
                metrics.INCOMING_PODS.labels("unschedulable", "ScheduleAttemptFailure").inc(len(tickets))
        if decisions.batch is None or decisions.batch[0] != self.term:
            return
        self._last_progress = now
        # Batches are answered in order, so any earlier answer still awaited was lost.
        self._send_again(before=decisions.batch[1])
        deferred = set(decisions.deferred)
        with_binder = {found.pod.key for found in decisions.placements if not found.volumes}
        with_binder.update(found.pod.key for found in decisions.preemptions)
        for ticket in self._window.answered(decisions.batch[1]):
            if ticket.pod.key in deferred:
                self._queue.add(ticket)
            elif ticket.pod.key not in with_binder:
                # A slow provisioner must not hold the window shut.
                self._set_aside([ticket])

    def _set_aside(self, tickets: list[Ticket]) -> None:
        for ticket in tickets:
            if not self._stragglers.full:
                self._stragglers.add(ticket)

    def _send_again(self, before: int) -> None:
        for ticket in self._window.give_up(before):
            self._queue.add(ticket)

    def _requeue_due(self, now: float) -> None:
        for ticket in self._parking.due(now):
            if isinstance(ticket.place, Bay) and ticket.place.condition:
                ticket.active_since = now
            ticket.turn = next(self._turns)
            self._queue.add(ticket)
            metrics.INCOMING_PODS.labels("active", "BackoffComplete").inc()

    def _next_batch(self, epoch: Epoch, now: float) -> Batch | None:
        window, groups, size = self._window, list[dict[str, str]](), 0
        lowest_wanted = window.lowest_wanted
        while len(groups) < _BATCH_GROUPS and (priority := self._queue.top_priority()) is not None:
            room = min(window.room_for(priority), _BATCH_PODS - size)
            # As the window opens a few pods at a time, wait until a batch is worth its pass over the nodes.
            if room < (1 if groups else min(len(self._queue), _BATCH_PODS // 2)):
                break
            tickets = self._queue.take_group(room)
            if self._stragglers.closed_to_claims and tickets[0].pod.claim_keys:
                for ticket in tickets:
                    self._parking.back_off(ticket, now + _REVIEW_EVERY_SECONDS, now)
                continue
            window.send(tickets)
            for ticket in tickets:
                ticket.attempts, ticket.sent_at = ticket.attempts + 1, now
            groups.append({ticket.pod.key: ticket.pod.version for ticket in tickets})
            size += len(tickets)
        if not groups:
            return None
        window.next_number += 1
        return Batch(
            epoch=epoch.id,
            cluster_offset=self._world.offset,
            term=self.term,
            number=window.next_number - 1,
            lowest_wanted=lowest_wanted,
            groups=tuple(groups),
        )
