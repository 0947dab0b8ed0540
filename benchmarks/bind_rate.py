"""`python -m benchmarks.bind_rate`: how fast each contender binds the same backlog."""

import os
import platform
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO

import click
import orjson
import psutil
from rich.console import Console

from benchmarks import report, trial
from benchmarks.contenders import CONTENDERS
from benchmarks.observer import TrialFailed
from benchmarks.report import Result
from benchmarks.workloads import WORKLOADS, Size


@click.command(context_settings={"show_default": True})
@click.option("--nodes", type=click.IntRange(min=3), default=5000, help="Nodes in the cluster.")
@click.option("--pods", type=click.IntRange(min=2), default=10_000, help="Pods in the backlog.")
@click.option(
    "--workload",
    "-w",
    "workloads",
    type=click.Choice(WORKLOADS),
    multiple=True,
    default=[name for name, workload in WORKLOADS.items() if workload.target],
    help="Repeat for several.",
)
@click.option(
    "--contender",
    "-c",
    "contenders",
    type=click.Choice(CONTENDERS),
    multiple=True,
    default=[report.HELD_TO_TARGETS, report.BASELINE],
    help="Repeat for several.",
)
@click.option("--repeats", type=click.IntRange(min=1), default=1, help="Trials to take the median of.")
@click.option("--seed", default=1, help="Seed of the nodes and pods.")
@click.option("--json", "json_file", type=click.File("wb", lazy=False), help="Write every trial here.")
@click.option("--logs", type=click.Path(file_okay=False, path_type=Path), help="Keep process logs here.")
def bind_rate(
    nodes: int,
    pods: int,
    workloads: Sequence[str],
    contenders: Sequence[str],
    repeats: int,
    seed: int,
    json_file: BinaryIO | None,
    logs: Path | None,
) -> None:
    """Time the contenders on each workload. Exits with 1 if a trial fails or Berth misses a target."""
    size = Size(nodes, pods)
    results = [
        result for workload in workloads for result in _race(workload, contenders, size, seed, repeats, logs)
    ]
    Console(width=120).print(report.usage(results), report.rates(results))
    problems = list(report.problems(results))
    if json_file:
        summary = {
            "machine": _machine(),
            "size": size,
            "seed": seed,
            "results": results,
            "problems": problems,
        }
        json_file.write(orjson.dumps(summary, option=orjson.OPT_INDENT_2))
    for problem in problems:
        click.echo(problem, err=True)
    sys.exit(1 if problems else 0)


def _race(
    workload: str, contenders: Sequence[str], size: Size, seed: int, repeats: int, logs: Path | None
) -> list[Result]:
    results = [Result(workload, contender) for contender in contenders]
    with TemporaryDirectory(prefix="berth-benchmark-") as scratch:
        click.echo(f"{workload}: creating {size.nodes:,} nodes and {size.pods:,} pods", err=True)
        etcd_data = Path(scratch, "etcd")
        trial.prepare(WORKLOADS[workload], size, seed, etcd_data)
        # Contenders take turns, so that a slow spell of the machine does not fall on one alone.
        for repeat in range(1, repeats + 1):
            for result in results:
                trial_logs = logs / f"{workload}-{result.contender}-{repeat}" if logs else None
                try:
                    result.trials.append(trial.run(CONTENDERS[result.contender], size, etcd_data, trial_logs))
                    outcome = f"{result.trials[-1].binds_per_second:,.0f} binds/s"
                except TrialFailed as failure:
                    result.failures.append(str(failure))
                    outcome = "failed"
                click.echo(f"{workload}: {result.contender}: {outcome}", err=True)
    return results


def _machine() -> dict[str, object]:
    return {
        "platform": platform.platform(),
        "python": platform.python_version(),
        "cores": len(os.sched_getaffinity(0)),
        "memory_gib": round(psutil.virtual_memory().total / 2**30),
    }


if __name__ == "__main__":
    bind_rate()
