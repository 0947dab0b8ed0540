"""Logs recorded from the real stages, and ways to read and damage them."""

import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace

import cramjam
import numpy as np

from benchmarks.recording import node, pods, recording
from benchmarks.workloads import WORKLOADS, ZONES
from berth.config.model import Config, FitArgs, Profile
from berth.events import Candidates, Decisions, Opinion, RuleMask, Screening, Topic
from berth.facts.selectors import Taint
from berth.facts.storage import Claim, StorageClass, Volume
from berth.history import entries, steps_in
from berth.log.embedded_read_only import open_embedded_read_only
from berth.runner.codec import decode, encode
from berth.stage import Stage, Start
from berth_cli.replay.verify import verify_steps

PACKING = Profile(fit=FitArgs(strategy="MostAllocated"))
PACKING_FILE = """
apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
profiles:
- pluginConfig:
  - {name: NodeResourcesFit, args: {scoringStrategy: {type: MostAllocated}}}
"""


def berth(*arguments, **environment):
    command = [sys.executable, "-m", "berth_cli", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=300)


class FirstNodeVeto(Stage):
    name = "veto"
    reads = {Topic.CANDIDATES: Start.RECENT}
    writes = Topic.OPINIONS

    def __init__(self):
        self._said = []

    def handle(self, event, offset, now):
        if isinstance(event, Candidates):
            mask = RuleMask(rule=self.name, reason="node(s) came first", refused=np.packbits([1]).tobytes())
            opinion = Opinion(
                stage=self.name,
                epoch=event.batch.epoch,
                cluster_offset=event.cluster_offset,
                batch=(event.batch.term, event.batch.number),
                screenings=(Screening(masks=(mask,)),),
                screening_of={key: 0 for group in event.batch.groups for key in group},
            )
            self._said.append(opinion)

    def step(self, now):
        said, self._said = self._said, []
        return said


def with_claim(made, name, storage_class="standard", **template):
    made.put("claims", [Claim(f"default/{name}", f"uid-claim-{name}", "1", storage_class, request=2**30)])
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]
    made.put("pods", pods(name, 1, volumes=volumes, **template))


async def record_story(path):
    """Placements, a rejection, a volume, a snapshot, a failover, a preemption and a departure."""
    async with recording(path) as made:
        made.put("nodes", [node(f"n{index}", 4, zone) for index, zone in enumerate(ZONES)])
        made.put("storage_classes", [StorageClass("standard", "disks.example", waits_for_consumer=True)])
        made.put("pods", pods("web", 6, cpu=1))
        await made.settle()
        made.put("pods", pods("huge", 1, cpu=64))
        with_claim(made, "db")
        await made.settle()
        made.now += 3600
        await made.settle()
        await made.fail_over()
        made.put("pods", pods("urgent", 1, cpu=3, priority=1000))
        await made.settle()
        made.now += 60
        made.cluster.remove("pods", "default/db-0")
        made.put("pods", pods("late", 2))
        await made.settle()


async def record_turmoil(path, seed, rounds=150):
    """Stages and binds run in a random order while everything changes. Returns the holds before each step."""
    chance, holds_before = random.Random(seed), {}
    async with recording(path) as made:
        made.inline_stages.append(FirstNodeVeto())
        await made.take_over(made.inline_stages[0])
        made.put("nodes", [node(f"n{index}", 4, ZONES[index % 3]) for index in range(8)])
        made.put("storage_classes", [StorageClass("standard", "disks.example", waits_for_consumer=True)])
        for number in range(rounds):
            await _disturb(made, chance, f"app{number}")
            for stage in chance.sample(made.stages, 4):
                offset = (await made.log.span(Topic.DECISIONS)).stop
                holds = dict(made.assigner.ledger.holds)
                if await made.run(stage) and stage is made.assigner:
                    holds_before[offset] = holds
            if chance.random() < 0.5:
                await made.bind()
    return holds_before


async def _disturb(made, chance, app):
    some_node = f"n{chance.randrange(12)}"
    match chance.choice("pppppppvvnnnxddddfcetl" if chance.random() < 0.8 else "p"):
        case "p":
            template = chance.choice(WORKLOADS["mixed"].constraints)({"app": app})
            size = {"cpu": chance.choice(["100m", "700m", 2]), "priority": chance.choice([0, 0, 10, 100])}
            made.put("pods", pods(app, chance.randint(1, 6), **template, **size))
        case "v":
            if chance.random() < 0.5:
                made.put("volumes", [Volume(f"pv-{app}", "1", "standard", 2**31, available=True)])
            with_claim(made, app, priority=10)
        case "n":
            taints = chance.choice([(), (), (Taint("t", "NoSchedule"),), (Taint("t", "PreferNoSchedule"),)])
            made.put(
                "nodes", [node(some_node, chance.choice([2, 4, 8]), chance.choice(ZONES), taints=taints)]
            )
        case "x":
            # The stand-in for the binder needs the node of each placement.
            await made.run(made.watcher, made.assigner)
            await made.bind()
            made.cluster.remove("nodes", some_node)
            await made.run(made.watcher)
        case "d":
            for key in chance.sample(sorted(made.cluster.pods), len(made.cluster.pods) // 4):
                made.cluster.remove("pods", key)
        case "f":
            await made.fail_over()
        case "c":
            profile = replace(
                chance.choice([Profile(), PACKING]), inline_stages=chance.choice([(), ("veto",)])
            )
            made.watcher.config = Config({"default-scheduler": profile})
        case "e":
            made.begin_epoch()
        case "t":
            made.now += chance.choice([2, 15, 90])
        case "l":
            made.lose_decisions()


async def verify(log, period):
    return await verify_steps(log, await steps_in(log, period))


async def recorded(path, topic=Topic.DECISIONS):
    """The envelopes that count, by offset."""
    async with open_embedded_read_only(path) as log:
        span = await log.span(topic)
        found = entries(log, topic, span.start, span.stop)
        return {each.record.offset: each.envelope async for each in found if each.standing == "counts"}


async def decisions_in(path):
    found = await recorded(path)
    return {offset: each.event for offset, each in found.items() if isinstance(each.event, Decisions)}


def _sql(path, *statements):
    with closing(sqlite3.connect(path)) as sql, sql:
        return [sql.execute(*statement).fetchall() for statement in statements]


def overwrite(path, topic, offset, value):
    packed = bytes(cramjam.zstd.compress(value))
    _sql(path, ("UPDATE records SET value = ? WHERE topic = ? AND position = ?", (packed, topic, offset)))


def tamper(path, offset, **fields):
    query = "SELECT value FROM records WHERE topic = 'decisions' AND position = ?"
    [[(packed,)]] = _sql(path, (query, (offset,)))
    envelope = decode(bytes(cramjam.zstd.decompress(packed)))
    changed = envelope.model_copy(update={"event": envelope.event.model_copy(update=fields)})
    overwrite(path, Topic.DECISIONS, offset, encode(changed))


def trim(path, topic, start):
    _sql(
        path,
        ("DELETE FROM records WHERE topic = ? AND position < ?", (topic, start)),
        ("UPDATE topics SET start = ? WHERE name = ?", (start, topic)),
    )
