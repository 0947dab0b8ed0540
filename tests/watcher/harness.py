"""Runs a watcher against a real API server, with a list for a log."""

import asyncio
import secrets
from contextlib import asynccontextmanager

from berth import clock
from berth.config.model import Config, Profile
from berth.kube.client import open_api
from berth_testbed import eventually
from berth_watcher.observing import observe
from berth_watcher.stage import Watcher


def unique(stem):
    return f"{stem}-{secrets.token_hex(3)}"


def serving(*names):
    return Config(profiles={name: Profile() for name in names})


class Running:
    def __init__(self, config, log):
        self.log = log
        self.watcher = Watcher(config)
        self.stalled = False
        for offset, record in enumerate(log):
            self.watcher.handle(record, offset, clock.now())
        self._inherited = len(log)

    @property
    def world(self):
        return self.watcher.world

    @property
    def published(self):
        return self.log[self._inherited :]

    def step(self):
        while not self.stalled and (records := self.watcher.step(clock.now())):
            self.log += records

    async def vouching(self):
        await eventually(lambda: any(r.valid_until for r in self.published) and self.world.valid_until)

    async def waiting_for(self, words):
        await eventually(lambda: words in self.watcher.waiting_for(clock.now()))


@asynccontextmanager
async def watching(kubeconfig, config, log=None, *, stack="berth", through=lambda api: api):
    running = Running(config, [] if log is None else log)
    async with open_api(kubeconfig, None) as api, asyncio.TaskGroup() as group:
        running.api = through(api)
        task = group.create_task(observe(running.watcher, running.step, running.api, stack))
        yield running
        task.cancel()
