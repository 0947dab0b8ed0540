"""Run the recorded arrivals and departures through the real stages, in memory, under another configuration."""

from contextlib import aclosing
from dataclasses import dataclass, replace

from berth.config.model import Config
from berth.events import Decisions, Epoch, Facts, Topic
from berth.facts.pods import Pod
from berth.history import Period, entries, facts_in, offsets_in, world_at
from berth.log.interface import Log
from berth_cli.flags import BadInput
from berth_cli.plan.dry_run import FOR_EVER_SECONDS, PATIENCE_SECONDS, Pipeline
from berth_cli.replay.arrivals import Arrivals, Caused
from berth_cli.replay.cluster import ChangingCluster
from berth_cli.replay.measures import Measures, measure
from berth_filter_scorer.stage import FilterScorer
from berth_queue_sorter.stage import QueueSorter
from berth_replica_assigner.stage import ReplicaAssigner
from berth_watcher.stage import Watcher


@dataclass(frozen=True, slots=True)
class Comparison:
    """Both as of the end of the period."""

    recorded: Measures
    rerun: Measures
    pods_on_another_node: int
    # Messages by pod key, of the pods that are pending only in the re-run.
    newly_pending: dict[str, str]
    # Their recorded opinions are of other batches, so the re-run goes without.
    inline_stages_left_out: list[str]


class _Rerun:
    def __init__(self, config: Config) -> None:
        self.cluster = ChangingCluster({})
        self._config, self._now = config, 0.0
        self._watcher, self._sorter = Watcher(config), QueueSorter()
        self._assigner = ReplicaAssigner()
        self.cluster.watch(self._watcher.observe)
        stages = (self._watcher, self._sorter, FilterScorer(), self._assigner)
        self._pipeline = Pipeline(*stages, on_decisions=self.cluster.carry_out)

    def run(self, now: float, recorded: Config) -> None:
        """Do all that can be done at this moment."""
        self._now = max(self._now, now)
        self._watcher.config = _in_place_of(recorded, self._config)
        if not self._watcher.in_epoch:
            self._watcher.begin(Epoch(id="replay", cluster="replay", started=now, first=True))
            # An epoch begins with a list of everything.
            self.cluster.watch(self._watcher.observe)
            self._watcher.vouch(now + FOR_EVER_SECONDS)
        while self._pipeline.turn(self._now):
            pass

    def finish(self, recorded: Config) -> None:
        """Let back-offs run out and volumes become ready."""
        for _ in range(PATIENCE_SECONDS):
            if self._sorter.idle and not self._assigner.ledger.holds:
                return
            self.run(self._now + 1, recorded)
        raise RuntimeError("the stages never came to rest")


def _in_place_of(recorded: Config, other: Config) -> Config:
    """Profiles replace those of their name. Where each side has just one, the names need not match."""
    given = other.profiles
    if len(recorded.profiles) == len(given) == 1:
        given = dict(zip(recorded.profiles, given.values(), strict=True))
    if recorded.profiles.keys().isdisjoint(given):
        raise BadInput(f"--config has no profile for any of: {', '.join(map(repr, recorded.profiles))}")
    profiles = {
        name: replace(given.get(name, profile), inline_stages=())
        for name, profile in recorded.profiles.items()
    }
    return replace(other, profiles=profiles)


async def compare(log: Log, period: Period, config: Config) -> Comparison:
    offsets = await facts_in(log, period)
    caused, rerun = await _caused(log, period), _Rerun(config)
    # From just before the period, if the log reaches that far, so that its first record is an arrival too.
    start = max(offsets.start - 1, (await facts_in(log, Period())).start if offsets.stop else -1)
    arrivals = Arrivals(await world_at(log, start), caused, rerun.cluster)
    async with aclosing(entries(log, Topic.CLUSTER, start, offsets.stop)) as stretch:
        async for record, envelope, standing, *_ in stretch:
            if envelope and standing == "counts":
                if record.offset > start and isinstance(envelope.event, Facts):
                    arrivals.apply(envelope.event, record.offset)
                if not arrivals.recorded.in_doubt(envelope.time):
                    rerun.run(envelope.time, arrivals.recorded.config)
    rerun.finish(arrivals.recorded.config)
    return _comparison(arrivals, caused, rerun.cluster, config)


async def _caused(log: Log, period: Period) -> Caused:
    caused, offsets = Caused(), await offsets_in(log, Topic.DECISIONS, period)
    async for entry in entries(log, Topic.DECISIONS, offsets.start, offsets.stop):
        if entry.envelope and entry.standing == "counts" and isinstance(entry.envelope.event, Decisions):
            caused.add(entry.envelope.event)
    return caused


def _comparison(arrivals: Arrivals, caused: Caused, cluster: ChangingCluster, config: Config) -> Comparison:
    world = arrivals.recorded
    profiles = [*world.config.profiles.values(), *config.profiles.values()]
    recorded = {key: _once_bound(pod, caused) for key, pod in world.pods.items()}
    rerun = {
        key: replace(pod, controller=arrivals.arrived[pod.uid].controller)
        for key, pod in cluster.pods.items()
    }
    was_pending, pending = (
        {key for key, pod in pods.items() if world.awaits_us(pod)} for pods in (recorded, rerun)
    )
    return Comparison(
        recorded=measure(recorded.values(), was_pending, world.nodes, len(caused.victims)),
        rerun=measure(rerun.values(), pending, cluster.nodes, len(cluster.evictions)),
        pods_on_another_node=sum(
            bool(pod.node and key in recorded and recorded[key].node not in ("", pod.node))
            for key, pod in rerun.items()
        ),
        newly_pending={
            key: found.message if (found := cluster.pending.get(key)) else ""
            for key in sorted(pending - was_pending)
        },
        inline_stages_left_out=sorted({stage for profile in profiles for stage in profile.inline_stages}),
    )


def _once_bound(pod: Pod, caused: Caused) -> Pod:
    """A bind under way at the end of the period counts as done."""
    placement = caused.placements.get(pod.uid)
    return replace(pod, node=placement.node) if placement and placement.pod.version == pod.version else pod
