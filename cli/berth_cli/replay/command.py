"""The `berth replay` command: its options, its output formats and its exit codes."""

import sys
from functools import partial
from pathlib import Path

import click
import orjson

from berth.history import Period
from berth_cli.configuration import read_config
from berth_cli.flags import FILE, option, output_option
from berth_cli.options import Target, with_target
from berth_cli.past import read_log, with_period
from berth_cli.replay.report import comparison_lines, verdict_lines
from berth_cli.replay.shares import verify_in_shares
from berth_cli.replay.what_if import compare
from berth_cli.text import printable


@click.command()
# Not from BERTH_CONFIG: where that is set for the scheduler, it would turn every check into a comparison.
@option(
    "--config",
    "config_file",
    type=FILE,
    envvar="BERTH_REPLAY_CONFIG",
    help="Show what this KubeSchedulerConfiguration would have changed.",
)
@output_option
@with_period
@with_target
def replay(config_file: Path | None, output: str, period: Period, target: Target) -> None:
    """Check the recorded decisions, or try another configuration.

    Exits with 1 at the first decision that differs. Writes nothing to the log or the cluster.
    """
    if config_file:
        comparison = read_log(target, partial(compare, period=period, config=read_config(config_file)))
        _show(comparison, comparison_lines(comparison), output)
    else:
        verdict = verify_in_shares(target, period)
        _show(verdict, verdict_lines(verdict), output)
        if verdict.difference:
            sys.exit(1)


def _show(result: object, lines: list[str], output: str) -> None:
    text = "\n".join(map(printable, lines))
    click.echo(orjson.dumps(result, option=orjson.OPT_INDENT_2) if output == "json" else text)
