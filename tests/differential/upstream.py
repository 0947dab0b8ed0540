"""The real kube-scheduler, and what its log says of each decision."""

import asyncio
import json
import re
from collections import deque
from dataclasses import dataclass, field

_ENTRY = re.compile(r'[IWE]\d{4} [^\]]*\] "([^"]*)"(.*)')
_FIELD = re.compile(r' (\w+)=("(?:[^"\\]|\\.)*"|\S+)')
_PATIENCE_SECONDS = 90
_ARGUMENTS = (
    "--vmodule=schedule_one=10,eventhandlers=4,default_preemption=5,binder=4",
    # These change only timing. With an hour's backoff, they give each pod one attempt that ends all at once.
    "--feature-gates=SchedulerPopFromBackoffQ=false,SchedulerAsyncPreemption=false",
)
_SETTINGS = {"percentageOfNodesToScore": 100, "podInitialBackoffSeconds": 3600, "podMaxBackoffSeconds": 3600}


@dataclass
class Verdict:
    # Where the pod went, or else why it stays pending.
    node: str = ""
    message: str = ""
    # By plugin and node. Empty when there was no choice to make.
    scores: dict = field(default_factory=dict)
    totals: dict = field(default_factory=dict)
    waits_for_volumes: bool = False
    # The volume given to each unbound claim, or "" for one to be provisioned.
    volumes: dict = field(default_factory=dict)
    # The victims on each node where preemption would work, and the node chosen.
    victims: dict = field(default_factory=dict)
    nominated: str = ""


class Upstream:
    def __init__(self, plane, profiles):
        before = set(plane.directory.glob("kube-scheduler-*.json"))
        self._process = plane.kube_scheduler({"profiles": profiles, **_SETTINGS}, _ARGUMENTS)
        (config_file,) = set(plane.directory.glob("kube-scheduler-*.json")) - before
        self.config = config_file.read_text()
        self._log = self._process.log.open()
        self._lines, self._partial = deque(), ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._log.close()
        self._process.log.unlink()

    async def logged(self, message, **fields):
        async for found, details in self._entries():
            if found == message and fields.items() <= details.items():
                return

    async def verdict(self, key):
        verdict = Verdict()
        await self.logged("Attempting to schedule pod", pod=key)
        async for message, fields in self._entries():
            if message == "Pod is a potential preemption victim on node":
                verdict.victims.setdefault(fields["node"], []).append(fields["pod"])
            if fields.get("pod") != key:
                continue
            match message:
                case "Plugin scored node for pod":
                    verdict.scores.setdefault(fields["plugin"], {})[fields["node"]] = int(fields["score"])
                case "Calculated node's final score for pod":
                    verdict.totals[fields["node"]] = int(fields["score"])
                case "Successfully bound pod to node" | "BindPodVolumes":
                    verdict.node, verdict.waits_for_volumes = fields["node"], message == "BindPodVolumes"
                    break
                case "Unable to schedule pod; no fit; waiting" | "Error scheduling pod; retrying":
                    verdict.message = fields["err"]
                    break
        return verdict

    async def _entries(self):
        clock = asyncio.get_running_loop().time
        deadline = clock() + _PATIENCE_SECONDS
        while True:
            while self._lines:
                if entry := _ENTRY.match(self._lines.popleft()):
                    pairs = _FIELD.findall(entry[2])
                    yield (
                        entry[1],
                        {name: json.loads(text) if text[0] == '"' else text for name, text in pairs},
                    )
            await asyncio.sleep(0.002)
            *lines, self._partial = (self._partial + self._log.read()).split("\n")
            self._lines += lines
            assert self._process.running and clock() < deadline, self._process.tail()  # noqa: PT018
