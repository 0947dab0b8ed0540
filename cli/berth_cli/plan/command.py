"""The `berth plan` command: its options, its output formats and its exit codes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path

import click
import orjson

from berth.config.model import Config
from berth_cli.plan.dry_run import Plan, Progress, dry_run
from berth_cli.plan.inventory import is_name
from berth_cli.plan.manifest import BadInput
from berth_cli.plan.scenario import Scenario
from berth_cli.plan.sources import read_inventory
from berth_cli.plan.summary import printable, summary

# Fewer pods than this are planned before a bar could be read.
PROGRESS_FROM_PODS = 2000


class Refusal(click.ClickException):
    exit_code = 2


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "-o",
    "--output",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    envvar="BERTH_OUTPUT",
    help="A summary to read, or every decision as JSON.",
)
@click.option("--check", is_flag=True, envvar="BERTH_CHECK", help="Exit with 1 if any pod stays pending.")
@click.option(
    "--config",
    "config_file",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="BERTH_CONFIG",
    help="A KubeSchedulerConfiguration. Each profile applies to the pods that name it.",
)
@click.option(
    "-n",
    "--namespace",
    default="default",
    show_default=True,
    envvar="BERTH_NAMESPACE",
    help="The namespace of objects that name none.",
)
def plan(files: tuple[str, ...], output: str, check: bool, config_file: Path | None, namespace: str) -> None:
    """Show where the pods of some manifests would go, without a cluster.

    Each FILE is YAML or JSON, a folder of them, or - for standard input. Include the Nodes.
    """
    if not is_name(namespace):
        raise click.BadParameter("should be the name of a namespace", param_hint="--namespace")
    try:
        config = _configuration(config_file) if config_file else None
        scenario = Scenario.of(read_inventory(files, namespace))
    except BadInput as error:
        raise Refusal(printable(str(error))) from None
    # Whatever a stage logs must stay out of the report.
    with redirect_stdout(sys.stderr), _progress_bar(scenario) as progress:
        result = dry_run(scenario.facts, config, progress)
    click.echo(_as_json(result) if output == "json" else summary(result, scenario))
    if check and result.pending:
        sys.exit(1)


def _configuration(file: Path) -> Config:
    from berth.config.file import ConfigError, load_config  # Most plans can start without it.

    try:
        config, notices = load_config(file, None)
    except ConfigError as error:
        raise BadInput(str(error)) from None
    for notice in notices:
        click.echo(f"Note: {printable(notice)}", err=True)
    return config


@contextmanager
def _progress_bar(scenario: Scenario) -> Iterator[Progress | None]:
    if len(scenario.workloads) < PROGRESS_FROM_PODS or not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Placing pods", total=None)
        yield lambda answered, asked: bar.update(task, completed=answered, total=asked)


def _as_json(result: Plan) -> bytes:
    report = {
        "placements": result.placements,
        "pending": result.pending,
        "evictions": result.evictions,
        "bindings": [],
    }
    return orjson.dumps(report, option=orjson.OPT_INDENT_2)
