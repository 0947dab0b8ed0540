"""Tell operators how a copy is doing, and notice when it has stopped reading."""

import asyncio
from typing import NoReturn

from berth import clock, metrics
from berth.events import Report, Topic
from berth.log.interface import Log, LogError
from berth.runner.health import Health
from berth.runner.intake import Intake
from berth.runner.outlet import Outlet
from berth.stage import Stage

REPORT_EVERY_SECONDS = 5
_STUCK_SECONDS = 30


async def keep_reporting(stage: Stage, log: Log, intake: Intake, outlet: Outlet, health: Health) -> NoReturn:
    """Raises LogError if a topic has had records waiting, and none read, for too long."""
    read, written, since = intake.read, outlet.written, clock.now()
    last_moved: dict[Topic, tuple[int, float]] = {}
    while True:
        total_lag = 0
        for topic in intake.cursors:
            end = (await log.span(topic)).stop
            offset, now = intake.cursors[topic].offset, clock.now()
            lag = max(end - offset, 0)
            if not lag or topic not in last_moved or last_moved[topic][0] != offset:
                last_moved[topic] = (offset, now)
            if now > last_moved[topic][1] + _STUCK_SECONDS:
                raise LogError(f"{topic} has {lag} records waiting, but none is arriving")
            metrics.LAG.labels(stage.name, topic).set(lag)
            total_lag += lag
        elapsed = max(clock.now() - since, 1)
        report = Report(
            stage=stage.name,
            active=health.active,
            lanes=len(stage.lanes),
            waiting_for=health.waiting_for,
            lag=total_lag,
            read_per_second=(intake.read - read) / elapsed,
            written_per_second=(outlet.written - written) / elapsed,
        )
        read, written, since = intake.read, outlet.written, clock.now()
        await outlet.send(Topic.STATUS, [report])
        await asyncio.sleep(REPORT_EVERY_SECONDS)
