"""Write a log by running the real deciding stages, with a stand-in for the API server and the binder."""

from collections import defaultdict
from dataclasses import replace
from itertools import count
from zlib import crc32

from berth import clock
from berth.config.model import Config, Profile
from berth.events import (
    FORMAT,
    Cursor,
    Decisions,
    Envelope,
    Epoch,
    Outcome,
    Outcomes,
    SnapshotEnd,
    SnapshotPart,
    TermOpened,
    Topic,
)
from berth.explain import Question, explain
from berth.facts.pods import Waiting
from berth.log.embedded_read_only import open_embedded_read_only
from berth.log.export import write_export
from berth.log.interface import LANES, Record
from berth.runner.codec import encode
from berth_filter_scorer.stage import FilterScorer
from berth_queue_sorter.stage import QueueSorter
from berth_replica_assigner.stage import ReplicaAssigner
from berth_watcher.records import whole_world
from berth_watcher.stage import Watcher
from berth_watcher.translate.resources import BY_API_KIND

CONFIG = Config(profiles={"default-scheduler": Profile()})


def controller(kind, name):
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name, "uid": name}}


class Recording:
    def __init__(self, directory, *objects, config=CONFIG, inline=()):
        self.directory, self.now = directory, clock.now()
        self.records, self.steps = defaultdict(list), []
        self.watcher = Watcher(config)
        self.stages = (self.watcher, QueueSorter(), FilterScorer(), *inline, ReplicaAssigner())
        self._serials = count(1)
        for stage in self.stages:
            stage.lanes = frozenset(range(LANES))
            if stage.single:
                self.append(stage.name, stage.writes, TermOpened())
        self.begin_epoch()
        self.create(*objects)

    @property
    def pods(self):
        return self.watcher.world.pods

    def begin_epoch(self):
        self.watcher.begin(Epoch(f"epoch-{next(self._serials)}", "cluster", self.now, first=True))

    def create(self, *objects):
        for obj in objects:
            serial = str(next(self._serials))
            obj = obj | {"metadata": {"uid": f"uid-{serial}", "resourceVersion": serial} | obj["metadata"]}
            resource = BY_API_KIND[obj["kind"]]
            self.watcher.observe(resource.kind, resource.key(obj), resource.read(obj))
        return self

    def delete(self, key):
        self.watcher.observe("pods", key, None)
        return self

    def change(self, key, **fields):
        self.watcher.observe(
            "pods", key, replace(self.pods[key], version=f"v{next(self._serials)}", **fields)
        )

    def run(self, *, carry_out=True):
        """Until the stages have nothing more to do, back-offs included."""
        for _ in range(3):
            self.now += 2
            self.watcher.vouch(self.now + 3600)
            while sum(self._step(stage, carry_out) for stage in self.stages):
                pass
        return self

    def publish(self):
        """Only the watcher runs."""
        while self._step(self.watcher, carry_out=False):
            pass
        return self

    def append(self, stage, topic, event, **numbering):
        self.now += 0.001
        envelope = Envelope(format=FORMAT, writer=f"{stage}/host/1", time=self.now, event=event, **numbering)
        self.records[topic].append(encode(envelope))

    def snapshot(self):
        cluster, first = self.records[Topic.CLUSTER], len(self.records[Topic.SNAPSHOTS])
        parts = list(whole_world(self.watcher.world))
        for part in parts:
            self.append("watcher", Topic.SNAPSHOTS, SnapshotPart(snapshot=str(first), facts=part))
        as_of = Cursor(len(cluster), crc32(cluster[-1]), 0, "watcher/host/1", len(cluster) - 1)
        end = SnapshotEnd(snapshot=str(first), first_offset=first, parts=len(parts), as_of=as_of)
        self.append("watcher", Topic.SNAPSHOTS, end)

    async def save(self, starts=None):
        """As an export. `starts` gives the first offset kept of some topics."""
        spans = {topic: range((starts or {}).get(topic, 0), len(self.records[topic])) for topic in Topic}

        async def kept():
            for topic, span in spans.items():
                for offset in span:
                    yield Record(topic, offset, self.records[topic][offset])

        path = self.directory / f"log-{next(self._serials)}.db"
        await write_export(path, spans, kept())
        return path

    async def why(self, name, starts=None):
        async with open_embedded_read_only(await self.save(starts)) as log:
            return await explain(log, Question.parse(name))

    def _step(self, writer, carry_out):
        events, topic = writer.step(self.now), writer.writes
        for event in events:
            offset = len(self.records[topic])
            numbering = {"term": 0, "sequence": offset, "read_to": offset} if writer.single else {}
            self.append(writer.name, topic, event, **numbering)
            for reader in self.stages:
                if reader is not writer and topic in reader.reads:
                    reader.handle(event, offset, self.now)
            if isinstance(event, Decisions):
                self.steps.append(event)
                if carry_out:
                    self._carry_out(event, offset)
        return len(events)

    def _carry_out(self, step, offset):
        binds = [placement for placement in step.placements if not placement.volumes]
        for placement in binds:
            self.change(placement.pod.key, node=placement.node, nominated="", waiting=None)
        if outcomes := tuple(Outcome(bind.pod.key, bind.pod.uid, offset, "bound") for bind in binds):
            self.append("binder", Topic.OUTCOMES, Outcomes(outcomes=outcomes))
        for preemption in step.preemptions:
            for victim in preemption.victims:
                self.change(victim.key, terminating=True, preempted=True)
            waiting = Waiting("Unschedulable", preemption.message)
            self.change(preemption.pod.key, nominated=preemption.node, waiting=waiting)
        for rejection in step.rejections:
            for pod in rejection.announce:
                self.change(pod.key, waiting=Waiting(rejection.reason, rejection.message))
