"""`berth export`: a slice of the log as a file to take elsewhere."""

from collections.abc import AsyncIterator
from functools import partial
from pathlib import Path

import click

from berth.events import Topic
from berth.history import Period
from berth.history.reading import records
from berth.history.slices import self_contained
from berth.log.export import write_export
from berth.log.interface import Log, Record
from berth_cli.flags import must_be_new
from berth_cli.options import Target, with_target
from berth_cli.past import read_log, with_period
from berth_cli.text import counted


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@with_period
@with_target
def export(file: Path, period: Period, target: Target) -> None:
    """Save the log, or a period of it, as one file.

    why, replay, tail and console open it with --log FILE.
    """
    must_be_new(file)
    saved = read_log(target, partial(save, file=file, period=period))
    click.echo(f"Saved {counted(saved, 'record')} in {file} ({file.stat().st_size / 1e6:.1f} MB).")


async def save(log: Log, file: Path, period: Period) -> int:
    """Returns the number of records saved."""
    spans = await self_contained(log, period)
    await write_export(file, spans, _records_of(log, spans))
    return sum(map(len, spans.values()))


async def _records_of(log: Log, spans: dict[Topic, range]) -> AsyncIterator[Record]:
    for topic, offsets in spans.items():
        async with records(log, topic, offsets) as stretch:
            async for record in stretch:
                yield record
