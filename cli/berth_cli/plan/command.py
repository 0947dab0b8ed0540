"""The `berth plan` command: its options, its output formats and its exit codes."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import click
import orjson

from berth_cli.configuration import read_config
from berth_cli.flags import context_option, kubeconfig_option, must_be_new, option, output_option, typed
from berth_cli.plan.dry_run import Listener, Plan, Progress, dry_run
from berth_cli.plan.inventory import is_name
from berth_cli.plan.node_changes import change_nodes
from berth_cli.plan.scenario import Scenario
from berth_cli.plan.sources import read_inventory
from berth_cli.plan.summary import summary

# Fewer pods than this are planned before a bar could be read.
PROGRESS_FROM_PODS = 2000


class _Selection(click.types.StringParamType):
    # A selector may hold spaces and commas, so neither can part several in one variable.
    envvar_list_splitter = ";"


@click.command()
@click.argument("files", nargs=-1, metavar="FILE...")
@output_option
@option("--check", is_flag=True, help="Exit with 1 if any pod stays pending.")
@option(
    "--config",
    "config_file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A KubeSchedulerConfiguration. Each profile applies to the pods that name it.",
)
@option("--namespace", "-n", default="default", help="The namespace of objects that name none.")
@option("--live", is_flag=True, help="Plan on top of the live cluster, which is only read.")
@kubeconfig_option
@context_option
@option(
    "--drain",
    "drained",
    type=_Selection(),
    multiple=True,
    metavar="NODE|SELECTOR",
    help="Cordon and empty these nodes.",
)
@option(
    "--add-nodes",
    "added",
    type=_Selection(),
    multiple=True,
    metavar="COUNT:NODE|SELECTOR",
    help="Add copies of nodes.",
)
@option(
    "--record",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Save the run in this new file, for `berth why POD --log FILE`.",
)
def plan(
    files: tuple[str, ...],
    output: str,
    check: bool,
    config_file: Path | None,
    namespace: str,
    live: bool,
    kubeconfig: Path | None,
    context: str | None,
    drained: tuple[str, ...],
    added: tuple[str, ...],
    record: Path | None,
) -> None:
    """Show where pods would go, and change nothing.

    Each FILE is YAML or JSON, a folder of them, or - for standard input. Include the Nodes, or give --live.
    """
    if not (files or live):
        raise click.UsageError("give a FILE, or --live")
    if not is_name(namespace):
        raise click.BadParameter("should be the name of a namespace", param_hint="--namespace")
    if not live and (typed("kubeconfig") or typed("context")):
        raise click.UsageError("--kubeconfig and --context need --live")
    if record:
        must_be_new(record)
    config = read_config(config_file) if config_file else None
    inventory = read_inventory(files, namespace)
    if live:
        from berth_cli.plan.live import add_live_cluster

        add_live_cluster(inventory, kubeconfig, context)
    evicted = change_nodes(inventory, drained, added)
    scenario = Scenario.of(inventory)
    with _progress_bar(scenario) as progress, _recording(record) as listener:
        result = dry_run(scenario.facts, config, progress, listener)
    result = replace(result, evictions=evicted + result.evictions)
    click.echo(_as_json(result) if output == "json" else summary(result, scenario))
    if check and result.pending:
        sys.exit(1)


@contextmanager
def _recording(file: Path | None) -> Iterator[Listener | None]:
    if file is None:
        yield None
        return
    from berth_cli.plan.transcript import Transcript

    transcript = Transcript()
    yield transcript.add
    transcript.save(file)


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
