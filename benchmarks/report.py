"""Turn trials into tables and a verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from rich import box
from rich.table import Column, Table

from benchmarks.trial import Trial
from benchmarks.workloads import WORKLOADS

BASELINE = "kube-scheduler"
HELD_TO_TARGETS = "berth"


@dataclass
class Result:
    """Every trial of one contender on one workload."""

    workload: str
    contender: str
    trials: list[Trial] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    @property
    def median(self) -> Trial:
        """The trial of median rate, so that the figures of a row belong together. Of two, the slower."""
        by_rate = sorted(self.trials, key=lambda trial: trial.binds_per_second)
        return by_rate[(len(by_rate) - 1) // 2]


def problems(results: Sequence[Result]) -> Iterator[str]:
    """Describe each failed trial and each missed target."""
    for result in results:
        for failure in result.failures:
            yield f"{result.workload}, {result.contender}: {failure}"
        speedup, target = _speedup(result, results), _target(result)
        if speedup and target and speedup < target:
            yield f"{result.workload}: {speedup:.2f}x {BASELINE}'s rate misses the target of {target:g}x"


def rates(results: Sequence[Result]) -> Table:
    figures = ("binds/s", "speed-up", "target", "first bind", "last bind", "last Event", "Events")
    table = _table("Rates, and seconds from the contender's start", ("workload", "contender"), figures)
    for result in results:
        if not result.trials:
            table.add_row(result.workload, result.contender, "failed")
            continue
        trial, speedup, target = result.median, _speedup(result, results), _target(result)
        table.add_row(
            result.workload,
            result.contender,
            f"{trial.binds_per_second:,.0f}",
            f"{speedup:.2f}x" if speedup else "",
            f"{target:g}x" if target else "",
            f"{trial.seconds_to_first_bind:.1f}",
            f"{trial.seconds_to_last_bind:.1f}",
            f"{trial.seconds_to_last_event:.1f}" if trial.seconds_to_last_event else "",
            f"{trial.scheduled_events:,}",
        )
    return table


def usage(results: Sequence[Result]) -> Table:
    figures = ("CPU s while binding", "CPU s in all", "peak MiB")
    table = _table("Processes", ("workload", "contender", "process"), figures)
    for result in results:
        if result.trials:
            for name, used in result.median.usage.items():
                amounts = f"{used.cpu_seconds_while_binding:.1f}", f"{used.cpu_seconds:.1f}"
                table.add_row(result.workload, result.contender, name, *amounts, f"{used.peak_rss_mib:,.0f}")
            table.add_section()
    return table


def _table(title: str, names: Sequence[str], figures: Sequence[str]) -> Table:
    return Table(
        *names, *(Column(figure, justify="right") for figure in figures), title=title, box=box.SIMPLE
    )


def _speedup(result: Result, results: Sequence[Result]) -> float | None:
    for other in results:
        if (
            (other.workload, other.contender) == (result.workload, BASELINE)
            and other.trials
            and result.trials
        ):
            return result.median.binds_per_second / other.median.binds_per_second
    return None


def _target(result: Result) -> float | None:
    return WORKLOADS[result.workload].target if result.contender == HELD_TO_TARGETS else None
