"""Put stages together with the clients they need, and run them until told to stop."""

import asyncio
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NoReturn

from berth.config.model import Config
from berth.kube.interface import Api
from berth.runner.service import OpenLog, Service
from berth_binder.recorder import Recorder
from berth_binder.stage import Binder
from berth_binder.workers import carry_out
from berth_filter_scorer.stage import FilterScorer
from berth_queue_sorter.stage import QueueSorter
from berth_replica_assigner.stage import ReplicaAssigner
from berth_watcher import lease
from berth_watcher.observing import observe
from berth_watcher.stage import Watcher

STAGES = tuple(stage.name for stage in (Watcher, QueueSorter, FilterScorer, ReplicaAssigner, Binder))
NEED_THE_CLUSTER = frozenset({Watcher.name, Binder.name})

_DRAIN_SECONDS = 5


class Stack:
    """Some or all of the five services, in one process. `api` may be None if none of them needs the cluster."""

    def __init__(self, stages: Collection[str], name: str, config: Config, api: Api | None) -> None:
        self._name, self._config, self._api = name, config, api
        builders: dict[str, Callable[[], Service[Any]]] = {
            stage.name: partial(Service, stage) for stage in (QueueSorter, FilterScorer, ReplicaAssigner)
        }
        self._recorder = Recorder(api) if api and Binder.name in stages else None
        if api:
            builders[Watcher.name] = lambda: Service(
                partial(Watcher, config), partial(observe, api=api, stack=name)
            )
        if api and self._recorder:
            builders[Binder.name] = partial(
                Service, Binder, partial(carry_out, api=api, recorder=self._recorder)
            )
        self.services = {stage: builders[stage]() for stage in stages}

    async def run(self, open_log: OpenLog) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            for service in self.services.values():
                tasks.create_task(service.run(open_log))
            if self._recorder:
                tasks.create_task(self._recorder.run())
        raise AssertionError("services run until cancelled")

    async def finish(self, *, release_lease: bool) -> None:
        """Call it once `run` has been cancelled."""
        watcher = self.services.get(Watcher.name)
        if release_lease and self._api and watcher and watcher.health.active and watcher.stage.epoch:
            await lease.release(self._api, self._name, self._config, watcher.stage.epoch.id)
        if self._recorder:
            await self._recorder.drain(_DRAIN_SECONDS)
