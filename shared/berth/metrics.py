"""Every metric, in one place. Those named `scheduler_*` mean what they mean for kube-scheduler."""

from prometheus_client import Counter, Gauge, Histogram


def _doubling(start: float, count: int) -> list[float]:
    return [start * 2**power for power in range(count)]


# The queue-sorter's.
PENDING_PODS = Gauge("scheduler_pending_pods", "Pending pods by queue.", ["queue"])
UNSCHEDULABLE_PODS = Gauge(
    "scheduler_unschedulable_pods", "Pods that a rule has rejected.", ["plugin", "profile"]
)
INCOMING_PODS = Counter("scheduler_queue_incoming_pods", "Pods added to a queue.", ["queue", "event"])
ATTEMPTS = Counter("scheduler_schedule_attempts", "Attempts to schedule a pod.", ["result", "profile"])
ATTEMPT_SECONDS = Histogram(
    "scheduler_scheduling_attempt_duration_seconds",
    "From leaving the queue to being bound or rejected.",
    ["result", "profile"],
    buckets=_doubling(0.001, 15),
)
POD_SECONDS = Histogram(
    "scheduler_pod_scheduling_sli_duration_seconds",
    "From entering the queue to being bound, over all attempts.",
    ["attempts"],
    buckets=_doubling(0.01, 20),
)
POD_ATTEMPTS = Histogram(
    "scheduler_pod_scheduling_attempts", "Attempts it took to schedule a pod.", buckets=_doubling(1, 5)
)
OLDEST_PENDING_SECONDS = Gauge(
    "berth_oldest_pending_pod_seconds",
    "The longest that a pod has now waited: for its turn or its bind (active), or to fit (unschedulable).",
    ["queue"],
)

# The replica-assigner's.
ALGORITHM_SECONDS = Histogram(
    "scheduler_scheduling_algorithm_duration_seconds",
    "Time spent deciding for one pod: its share of its batch.",
    buckets=_doubling(0.001, 15),
)
PREEMPTION_ATTEMPTS = Counter("scheduler_preemption_attempts", "Searches for pods to preempt.")
PREEMPTION_VICTIMS = Histogram(
    "scheduler_preemption_victims", "Victims chosen for one preemptor.", buckets=_doubling(1, 7)
)
CACHE_SIZE = Gauge("scheduler_cache_size", "Nodes, pods and assumed pods in memory.", ["type"])

# The watcher's and the binder's.
API_REQUESTS = Counter("rest_client_requests", "Calls to the API server.", ["code", "method"])
RELISTS = Counter("berth_relists", "Full lists of a resource.", ["resource"])
UNREADABLE_OBJECTS = Counter("berth_unreadable_objects", "API objects that could not be read.", ["resource"])
OUTCOMES = Counter("berth_outcomes", "Decisions carried out or given up.", ["result"])
DROPPED_EVENTS = Counter("berth_dropped_events", "Kubernetes Events dropped from a full queue or refused.")

# The shadow's.
SHADOW_BINDS = Counter(
    "berth_shadow_binds", "Another scheduler's binds, by the rule that disagrees, or none.", ["rule"]
)

# The runner's.
ACTIVE = Gauge(
    "berth_stage_active", "1 while this copy has work of its own, 0 while it stands by.", ["stage"]
)
WAITING = Gauge("berth_stage_waiting", "1 while this copy is active but cannot work.", ["stage"])
LAG = Gauge("berth_stage_lag_records", "Records stored but not yet read.", ["stage", "topic"])
RECORDS = Counter("berth_stage_records", "Records read.", ["stage", "topic"])
REBUILDS = Counter("berth_stage_rebuilds", "Times this copy dropped its state and started again.", ["stage"])
DEAD_LETTERS = Counter("berth_dead_letters", "Records that could not be used.", ["stage", "topic"])
