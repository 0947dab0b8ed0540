"""kube-scheduler's queue metrics, from what the sorter sees."""

from collections import Counter
from collections.abc import Collection

from berth import metrics
from berth_queue_sorter.parking import Bay, Parking
from berth_queue_sorter.ticket import Ticket


def count_attempt(ticket: Ticket, result: str, now: float) -> None:
    """Pods that this copy never sent, as on a standby, are not its attempts."""
    if not ticket.attempts:
        return
    profile = ticket.pod.spec.scheduler
    metrics.ATTEMPTS.labels(result, profile).inc()
    metrics.ATTEMPT_SECONDS.labels(result, profile).observe(now - ticket.sent_at)
    if result == "scheduled":
        attempts = str(ticket.attempts) if ticket.attempts < 15 else "15+"
        metrics.POD_SECONDS.labels(attempts).observe(now - ticket.first_seen)
        metrics.POD_ATTEMPTS.observe(ticket.attempts)


def measure_queues(tickets: Collection[Ticket], parking: Parking, gated: int, now: float) -> None:
    by_rule: Counter[tuple[str, str]] = Counter()
    unschedulable, oldest_asleep = 0, now
    for bay in parking.asleep:
        first = next(iter(bay.tickets))
        unschedulable += len(bay.tickets)
        oldest_asleep = min(oldest_asleep, first.first_seen)
        for rule in bay.rules:
            by_rule[rule, first.pod.spec.scheduler] += len(bay.tickets)
    backoff = parking.backing_off
    active = len(tickets) - unschedulable - backoff
    for queue, size in {
        "active": active,
        "backoff": backoff,
        "unschedulable": unschedulable,
        "gated": gated,
    }.items():
        metrics.PENDING_PODS.labels(queue).set(size)
    metrics.UNSCHEDULABLE_PODS.clear()
    for labels, size in by_rule.items():
        metrics.UNSCHEDULABLE_PODS.labels(*labels).set(size)
    # A pod whose bind keeps being refused counts as active: it fits, and something is wrong.
    moving = (
        ticket.active_since
        for ticket in (tickets if active or backoff else ())
        if not (isinstance(ticket.place, Bay) and ticket.place.condition)
    )
    metrics.OLDEST_PENDING_SECONDS.labels("active").set(now - min(moving, default=now))
    metrics.OLDEST_PENDING_SECONDS.labels("unschedulable").set(now - oldest_asleep)
