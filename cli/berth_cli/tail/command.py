"""The `berth tail` command: which records to show, and how."""

from contextlib import aclosing, suppress

import click
import orjson

from berth.events import Topic
from berth.history import Entry, Period, entries, offsets_in
from berth.log.interface import Log
from berth_cli.flags import option, output_option
from berth_cli.options import Target, with_target
from berth_cli.past import read_log, time_text, with_period
from berth_cli.tail.lines import Line, lines_of
from berth_cli.text import printable

LATEST_RECORDS = 20


@click.command()
@click.argument("topic", type=click.Choice([topic.value for topic in Topic]), metavar="TOPIC")
@option("--pod", metavar="[NAMESPACE/]NAME", help="Only what is about this pod, in any namespace if none.")
@option("--node", help="Only what names this node.")
@option("--follow", "-f", is_flag=True, help="Go on as records are stored.")
@output_option
@with_period
@with_target
def tail(
    topic: str, pod: str | None, node: str | None, follow: bool, output: str, period: Period, target: Target
) -> None:
    """Show a topic's records.

    It shows the latest, or all that match a pod, a node or a period.

    TOPIC is cluster, batches, candidates, decisions, outcomes, opinions, snapshots, dead-letters or status.
    """
    if follow and period.until is not None:
        raise click.UsageError("give --follow or --until, not both")

    async def show(log: Log) -> None:
        shown = False
        offsets = await offsets_in(log, Topic(topic), period)
        start = offsets.start
        if not (pod or node) and period.since is None:
            start = max(start, offsets.stop - LATEST_RECORDS)
        async with aclosing(entries(log, Topic(topic), start, None if follow else offsets.stop)) as stretch:
            async for entry in stretch:
                if lines := _matching(entry, pod, node):
                    click.echo(_as_json(entry) if output == "json" else _as_text(entry, lines))
                    shown = True
        if not shown:
            click.echo(f"No record of {topic} matches.", err=True)

    with suppress(*[KeyboardInterrupt] * follow):
        read_log(target, show)


def _matching(entry: Entry, pod: str | None, node: str | None) -> list[Line]:
    if entry.envelope is None:
        # Nothing says that it is not about the pod or the node.
        return [Line(entry.problem)]
    return [
        line
        for line in lines_of(entry.envelope.event)
        if not node or line.node == node
        if not pod or any(pod in (key, key.partition("/")[2]) for key in line.pods)
    ]


def _as_text(entry: Entry, lines: list[Line]) -> str:
    when = time_text(entry.envelope.time) if entry.envelope else "-"
    mark = "" if entry.standing == "counts" else f"[{entry.standing}] "
    texts = ["[records are missing here]"] * entry.after_gap + [mark + line.text for line in lines]
    return "\n".join(f"{when} {entry.record.offset:>7}  {printable(text)}" for text in texts)


def _as_json(entry: Entry) -> bytes:
    return orjson.dumps(
        {
            "topic": entry.record.topic,
            "offset": entry.record.offset,
            "standing": entry.standing,
            "problem": entry.problem,
            "after_gap": entry.after_gap,
            "record": orjson.Fragment(entry.envelope.model_dump_json()) if entry.envelope else None,
        }
    )
