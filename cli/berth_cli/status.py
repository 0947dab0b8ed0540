"""`berth status`: how each stage is doing, by the reports that its copies leave on the log.

`gather` prints nothing and returns plain data, so that other front ends can show the same.
"""

import json
import sys
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import click

from berth import clock
from berth.events import DeadLetter, Envelope, Report, Topic
from berth.log.interface import Log
from berth.runner.history import backwards
from berth.runner.reporting import REPORT_EVERY_SECONDS
from berth_cli.flags import output_option
from berth_cli.live.stack import STAGES
from berth_cli.options import Target, with_target
from berth_cli.past import read_log
from berth_cli.text import printable

FRESH_SECONDS = 3 * REPORT_EVERY_SECONDS
# Enough for the fresh reports of over 250 copies.
_REPORTS_READ = 1024
_DEAD_LETTERS_SHOWN = 3

State = Literal["working", "waiting", "no active copy", "down"]


@dataclass(frozen=True)
class CopyStatus:
    """A copy's latest report."""

    host: str
    writer: str
    age_seconds: float
    lanes: int
    lag: int
    read_per_second: float
    written_per_second: float
    waiting_for: str


@dataclass(frozen=True)
class StageStatus:
    stage: str
    state: State
    active: tuple[CopyStatus, ...]
    standbys: tuple[CopyStatus, ...]


@dataclass(frozen=True)
class Status:
    # Every stage has an active copy.
    up: bool
    stages: tuple[StageStatus, ...]
    # As many as the log still holds.
    dead_letters: int
    latest_dead_letters: tuple[str, ...]


async def gather(log: Log) -> Status:
    """The five stages, then any other that has reported. All text in it is the log's, and so untrusted."""
    recent = (await log.span(Topic.STATUS))[-_REPORTS_READ:]
    envelopes = [envelope async for _, envelope in backwards(log, Topic.STATUS, recent, stride=_REPORTS_READ)]
    now = clock.now()
    reports: dict[str, list[tuple[Envelope, Report]]] = {stage: [] for stage in STAGES}
    for envelope in envelopes:
        if isinstance(envelope.event, Report) and abs(now - envelope.time) <= FRESH_SECONDS:
            reports.setdefault(envelope.event.stage, []).append((envelope, envelope.event))
    stages = tuple(_stage_status(stage, fresh, now) for stage, fresh in reports.items())
    letters = await log.span(Topic.DEAD_LETTERS)
    latest = [
        f"{letter.topic} at offset {letter.offset}: {letter.problem}"
        async for _, envelope in backwards(log, Topic.DEAD_LETTERS, letters[-_DEAD_LETTERS_SHOWN:])
        if isinstance(letter := envelope.event, DeadLetter)
    ]
    return Status(all(stage.active for stage in stages), stages, len(letters), tuple(latest))


def _stage_status(stage: str, latest_first: Sequence[tuple[Envelope, Report]], now: float) -> StageStatus:
    active: list[CopyStatus] = []
    standbys: list[CopyStatus] = []
    writers: set[str] = set()
    for envelope, report in latest_first:
        if envelope.writer in writers:
            continue
        writers.add(envelope.writer)
        copy = CopyStatus(
            host=envelope.writer.partition("/")[2].rpartition("/")[0],
            writer=envelope.writer,
            age_seconds=max(now - envelope.time, 0),
            **report.model_dump(exclude={"type", "stage", "active"}),
        )
        # A copy reports under a new name after each rebuild, so names that have missed a report are
        # dropped when their host has sent a later one. Those on other hosts get the benefit of the doubt.
        overdue = copy.age_seconds > REPORT_EVERY_SECONDS + 1
        if not (overdue and any(later.host == copy.host for later in (*active, *standbys))):
            (active if report.active else standbys).append(copy)
    state: State = "no active copy" if standbys else "down"
    if active:
        state = "waiting" if any(copy.waiting_for for copy in active) else "working"
    return StageStatus(stage, state, _by_name(active), _by_name(standbys))


def _by_name(copies: list[CopyStatus]) -> tuple[CopyStatus, ...]:
    return tuple(sorted(copies, key=lambda copy: copy.writer))


def as_text(found: Status) -> str:
    rows = [["STAGE", "STATE", "COPY", "ROLE", "LAG", "READ/S", "WRITTEN/S"]]
    notes = []
    for stage in found.stages:
        heading = [stage.stage, stage.state]
        for role, copies in (("active", stage.active), ("standby", stage.standbys)):
            for copy in copies:
                rates = f"{copy.read_per_second:,.1f}", f"{copy.written_per_second:,.1f}"
                rows.append([*heading, copy.host, role, f"{copy.lag:,}", *rates])
                heading = ["", ""]
                if copy.waiting_for:
                    notes.append(f"{stage.stage} is waiting: {copy.waiting_for}")
        if stage.state == "down":
            rows.append([*heading, *"-----"])
    if any(stage.state == "down" for stage in found.stages):
        notes.append(f"A stage is down when it has sent no report within {FRESH_SECONDS} s of this clock.")
    notes += [f"Dead letters: {found.dead_letters:,}", *(f"  {line}" for line in found.latest_dead_letters)]
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    table = ["   ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join([*table, "", *map(printable, notes)])


@click.command()
@output_option
@with_target
def status(target: Target, output: str) -> None:
    """Show each stage's copies, lag and rate. Exits with 1 if a stage is down, 2 if the log is unreadable."""
    found = read_log(target, gather)
    click.echo(json.dumps(asdict(found), indent=2) if output == "json" else as_text(found))
    sys.exit(0 if found.up else 1)
