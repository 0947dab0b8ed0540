"""The real deciding stages on a fake clock, between the real watcher and a binder that works in memory."""

from collections import defaultdict
from dataclasses import replace
from itertools import count

from berth.config.model import Config, Profile
from berth.events import Decisions, Epoch, Topic
from berth.facts.cluster import Budget, Namespace, Node, Owner, Service
from berth.facts.pods import Pod, Waiting
from berth.facts.storage import Attachment, Capacity, Claim, CsiDriver, CsiNode, StorageClass, Volume
from berth.log.interface import LANES
from berth_filter_scorer.stage import FilterScorer
from berth_queue_sorter.stage import QueueSorter
from berth_replica_assigner.stage import ReplicaAssigner
from berth_watcher.stage import Watcher

KIND_OF = {
    Node: "nodes",
    Namespace: "namespaces",
    Service: "services",
    Owner: "owners",
    Budget: "budgets",
    Volume: "volumes",
    Claim: "claims",
    StorageClass: "storage_classes",
    CsiNode: "csi_nodes",
    CsiDriver: "csi_drivers",
    Capacity: "capacities",
    Attachment: "attachments",
    Pod: "pods",
}
TICK = 0.25


class Stack:
    """Pods are named without their namespace. With `binding` off, decisions wait for `carry_out`."""

    def __init__(self, *facts, profile=None, binding=True):
        self.now = 1000.0
        self.binding = binding
        self.log = defaultdict(list)
        self.objects = {kind: {} for kind in KIND_OF.values()}
        self.pods = self.objects["pods"]
        self.evicted = []
        self._versions = count(1)
        self._carried_out = 0
        self.watcher = Watcher(Config({"default-scheduler": profile or Profile()}))
        self.sorter = self.started(QueueSorter(), term=1)
        self.scorer = self.started(FilterScorer())
        self.assigner = self.started(ReplicaAssigner())
        self.watcher.begin(Epoch("epoch", "cluster", self.now, first=True))
        self.put(*facts)
        self.watcher.vouch(10**9)
        self.drain(self.watcher)
        self.drain(self.assigner)

    # The API server.

    def put(self, *facts):
        for fact in facts:
            if isinstance(fact, Pod) and fact.node:
                fact = replace(fact, version="", owner="", nominated="", waiting=None)
            elif hasattr(fact, "version"):
                fact = replace(fact, version=str(next(self._versions)))
            self.objects[KIND_OF[type(fact)]][fact.key] = fact
            self.watcher.observe(KIND_OF[type(fact)], fact.key, fact)

    def delete(self, *facts):
        for fact in facts:
            del self.objects[KIND_OF[type(fact)]][fact.key]
            self.watcher.observe(KIND_OF[type(fact)], fact.key, None)

    def pod(self, name):
        return self.pods[f"shop/{name}"]

    def change(self, name, **changes):
        self.put(replace(self.pod(name), **changes))

    def finish_terminating(self):
        self.delete(*[pod for pod in self.pods.values() if pod.terminating])

    def bind_claim(self, name, volume):
        self.put(replace(volume, claim=f"shop/{name}", available=False))
        self.put(replace(self.objects["claims"][f"shop/{name}"], volume=volume.key, bound=True))

    # The log and the clock.

    def started(self, stage, term=0):
        """The stage, having read the log as a new copy does."""
        stage.term, stage.lanes = term, frozenset(range(LANES))
        for topic in stage.reads:
            for offset, event in enumerate(self.log[topic]):
                stage.handle(event, offset, self.now)
        return stage

    def publish(self, writer, *events):
        for event in events:
            records = self.log[writer.writes]
            records.append(event)
            for reader in (self.sorter, self.scorer, self.assigner):
                if reader is not writer and writer.writes in reader.reads:
                    reader.handle(event, len(records) - 1, self.now)

    def withhold(self, stage):
        """All that the stage has to say, unpublished."""
        events = []
        while more := stage.step(self.now):
            events += more
        return events

    def drain(self, stage):
        events = []
        while more := stage.step(self.now):
            self.publish(stage, *more)
            events += more
        return events

    def settle(self):
        for _ in range(200):
            if self.binding:
                self.carry_out()
            published = [
                self.drain(stage) for stage in (self.watcher, self.sorter, self.scorer, self.assigner)
            ]
            if not any(published):
                return self
        raise AssertionError("the stages keep working although no time passes")

    def run(self, seconds=1.0, tick=TICK):
        self.settle()
        for _ in range(round(seconds / tick)):
            self.now += tick
            self.settle()
        return self

    # What came of it.

    def decided(self, what):
        return [found for decisions in self.log[Topic.DECISIONS] for found in getattr(decisions, what)]

    @property
    def order(self):
        return [placement.pod.key.partition("/")[2] for placement in self.decided("placements")]

    @property
    def bound(self):
        return {pod.name: pod.node for pod in self.pods.values() if pod.node}

    @property
    def batches(self):
        return self.log[Topic.BATCHES]

    # The binder.

    def carry_out(self):
        records = self.log[Topic.DECISIONS]
        for offset in range(self._carried_out, len(records)):
            self._carry_out(records[offset], offset)
        self._carried_out = len(records)

    def _carry_out(self, decisions: Decisions, offset):
        for withdrawal in decisions.withdrawals:
            waiting = Waiting("SchedulerError", f"{withdrawal.message} (decision {offset})")
            self._write(withdrawal.pod, waiting=waiting, nominated="")
        for placement in decisions.placements:
            if not placement.volumes:
                self._write(placement.pod, node=placement.node)
            for choice in placement.volumes:
                self._prepare(choice, placement.node)
        for preemption in decisions.preemptions:
            for victim in preemption.victims if self._is_current(preemption.pod) else ():
                if victim.key in self.pods:
                    self.evicted.append(victim.key.partition("/")[2])
                    self.put(replace(self.pods[victim.key], terminating=True, preempted=True))
            self._write(
                preemption.pod,
                nominated=preemption.node,
                waiting=Waiting("Unschedulable", preemption.message),
            )
        for rejection in decisions.rejections:
            cleared = {"nominated": ""} if rejection.unnominate else {}
            for reference in rejection.announce:
                self._write(reference, waiting=Waiting(rejection.reason, rejection.message), **cleared)

    def _is_current(self, reference):
        return reference.key in self.pods and self.pods[reference.key].version == reference.version

    def _write(self, reference, **changes):
        if self._is_current(reference):
            self.put(replace(self.pods[reference.key], **changes))

    def _prepare(self, choice, node):
        if choice.volume:
            volume = self.objects["volumes"].get(choice.volume)
            if volume and volume.version == choice.volume_version:
                self.put(replace(volume, claim=choice.claim, claim_uid=choice.claim_uid))
        elif (claim := self.objects["claims"].get(choice.claim)) and claim.version == choice.claim_version:
            self.put(replace(claim, selected_node=node))
