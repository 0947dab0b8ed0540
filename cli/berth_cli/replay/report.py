"""What `berth replay` prints for people."""

from dataclasses import astuple

from berth import __version__
from berth_cli.past import time_text
from berth_cli.replay.verify import Verdict
from berth_cli.replay.what_if import Comparison
from berth_cli.text import counted

_MEASURES = (
    "Pods running",
    "Pods pending",
    "Nodes used",
    "Mean zone skew",
    "Replicas sharing a node",
    "Evictions",
)
_PENDING_SHOWN = 10


def verdict_lines(verdict: Verdict) -> list[str]:
    lines = []
    if others := [release for release in verdict.releases if release != __version__]:
        lines.append(
            f"Note: this log is from Berth {', '.join(others)} and this is {__version__}, "
            "so a difference may come from a change between them."
        )
    if verdict.first_time is not None and verdict.last_time is not None:
        counts = {
            "placement": verdict.placements,
            "preemption": verdict.preemptions,
            "rejection": verdict.rejections,
            "withdrawal": verdict.withdrawals,
            "deferral": verdict.deferrals,
        }
        lines += [
            f"Recomputed {counted(verdict.steps, 'step')} from {time_text(verdict.first_time)}"
            f" to {time_text(verdict.last_time)}:",
            "  " + ", ".join(counted(count, noun) for noun, count in counts.items()),
        ]
    if verdict.unchecked_steps:
        lines.append(
            "Some steps need candidates, opinions or earlier decisions that the log no longer holds."
        )
    if not (found := verdict.difference):
        return [*lines, _conclusion(verdict)]
    return [
        *lines,
        f"The step at offset {found.offset} of decisions differs "
        f"({time_text(found.time)}, cluster offset {found.cluster_offset}):",
        f"  pod         {found.pod}",
        f"  recorded    {found.recorded}",
        f"  recomputed  {found.recomputed}",
    ]


def _conclusion(verdict: Verdict) -> str:
    if not verdict.unchecked_steps:
        return "No difference." if verdict.steps else "No decisions to recompute."
    whole = counted(verdict.steps + verdict.unchecked_steps, "step")
    rest = "; the rest show no difference" if verdict.steps else ""
    return f"Incomplete: {verdict.unchecked_steps:,} of {whole} could not be checked{rest}."


def comparison_lines(comparison: Comparison) -> list[str]:
    lines = [f"{'':<24}{'Recorded':>10}{'Re-run':>10}{'Change':>10}"]
    for label, was, now in zip(
        _MEASURES, astuple(comparison.recorded), astuple(comparison.rerun), strict=True
    ):
        change = f"{round(now - was, 2):+,}" if now != was else ""
        lines.append(f"{label:<24}{was:>10,}{now:>10,}{change:>10}".rstrip())
    lines += ["", f"{counted(comparison.pods_on_another_node, 'pod')} would be on another node."]
    if comparison.inline_stages_left_out:
        lines.append(
            f"The re-run left out the inline stages: {', '.join(comparison.inline_stages_left_out)}."
        )
    if pending := list(comparison.newly_pending.items()):
        lines.append("Pending only in the re-run:")
        lines += [f"  {key}: {message}" for key, message in pending[:_PENDING_SHOWN]]
        if len(pending) > _PENDING_SHOWN:
            lines.append(f"  and {len(pending) - _PENDING_SHOWN:,} more; -o json lists them all")
    return lines
