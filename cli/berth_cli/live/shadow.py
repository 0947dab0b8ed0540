"""`berth run --shadow`: the watcher's feeds straight into the shadow, with no Lease and no log."""

import asyncio
import math
from functools import partial
from typing import Any

import click
import orjson
import structlog

from berth import clock
from berth.config.model import Config
from berth.events import Epoch, Facts, Kind
from berth.kube.interface import Api
from berth.runner.health import Health
from berth_cli.flags import BadInput
from berth_cli.live.process import Process
from berth_cli.options import Target
from berth_cli.text import counted, printable
from berth_shadow.scorecard import Scorecard
from berth_shadow.shadow import Shadow
from berth_watcher.feed import Feed
from berth_watcher.stage import Watcher
from berth_watcher.translate.resources import RESOURCES

_TICK_SECONDS = 0.1
_PROGRESS_EVERY_SECONDS = 60

logger = structlog.get_logger()


class _Relay(Watcher):
    """Passes each change on by itself, since folding changes together would lose the order of binds."""

    def __init__(self, config: Config, shadow: Shadow) -> None:
        super().__init__(config)
        self._shadow = shadow
        self.begin(Epoch("shadow", "", clock.now()))

    def observe(self, kind: Kind, key: str, fact: Any) -> None:
        super().observe(kind, key, fact)
        for event in self.step(now := clock.now()):
            if isinstance(event, Facts):
                self._shadow.see(event, now)


async def follow(config: Config, target: Target, process: Process, output: str) -> None:
    """Prints the scorecard when stopped."""
    if any(profile.inline_stages for profile in config.profiles.values()):
        raise BadInput("--shadow cannot ask inline stages: take InlineStages out of the configuration")
    shadow, health = Shadow(), Health("shadow")
    async with target.open_api() as api:
        await process.until_stopped(partial(_watch_and_judge, shadow, config, api, health), [health])
    while shadow.step(math.inf):
        pass
    card = shadow.scorecard
    click.echo(orjson.dumps(card, option=orjson.OPT_INDENT_2) if output == "json" else _as_text(card))


async def _watch_and_judge(shadow: Shadow, config: Config, api: Api, health: Health) -> None:
    relay, card, reported_at = _Relay(config, shadow), shadow.scorecard, clock.now()
    feeds = [Feed(resource, relay, api, lambda: None, lambda: None) for resource in RESOURCES]
    async with asyncio.TaskGroup() as tasks:
        for feed in feeds:
            tasks.create_task(feed.run())
        while True:
            health.progress_at = now = clock.now()
            if shadow.step(now):
                await asyncio.sleep(0)
                continue
            await asyncio.sleep(_TICK_SECONDS)
            problem = next((feed.problem for feed in feeds if feed.problem), "")
            if problem and problem != health.waiting_for:
                logger.warning("waiting", why=problem)
            current = all(feed.is_current() for feed in feeds)
            if current and not health.ready:
                logger.info("following", schedulers=list(config.profiles))
            health.waiting_for, health.ready, health.active = problem, current, current
            if now > reported_at + _PROGRESS_EVERY_SECONDS:
                reported_at = now
                logger.info("so far", agreed=card.agreed, disagreed=dict(card.disagreed))


def _as_text(card: Scorecard) -> str:
    binds = card.agreed + card.disagreed.total()
    if binds:
        # Rounded down, so that 100% means all.
        share = 1000 * card.agreed // binds / 10
        lines = [f"Berth agrees with {card.agreed:,} of {counted(binds, 'bind')} ({share}%)."]
    else:
        lines = ["The shadow saw no pending pod get bound, so there is nothing to compare."]
    for rule, times in card.disagreed.most_common():
        lines += ["", f"{rule}: {counted(times, 'disagreement')}"]
        lines += [f"  {one.pod} on {one.node}: {one.detail}" for one in card.examples if one.rule == rule]
    if card.refused:
        lines += ["", "Berth would refuse:"]
        lines += [f"  {workload}: {', '.join(fields)}" for workload, fields in card.refused.items()]
    return "\n".join(map(printable, lines))
