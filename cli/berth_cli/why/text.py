"""An explanation for a terminal. Its length does not grow with the cluster."""

import textwrap
from collections.abc import Iterator, Sequence

import click

from berth.explain.model import Assessment, Entry, Explanation, PodExplanation, Ranking, WorkloadExplanation
from berth.explain.wording import many, moment, some
from berth_cli.text import printable

WIDTH = 110
_MOST_ENTRIES = 16
_MOST_ZONES = 8
_COLOURS = {"bound": "green", "placed": "green", "deleted": None, "unknown": None}
_CHANGES = {"pod": "The pod:", "node": "A node:", "neighbour": "Another pod:"}

Lines = list[str]


def as_text(told: Explanation) -> str:
    sections = _pod(told) if isinstance(told, PodExplanation) else _workload(told)
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _wrapped(text: str, lead: str = "") -> Lines:
    return textwrap.wrap(
        printable(text),
        WIDTH,
        initial_indent=printable(lead),
        subsequent_indent=" " * min(len(lead), WIDTH // 2),
        break_on_hyphens=False,
        break_long_words=False,
    )


def _headline(told: Explanation) -> Lines:
    return [
        click.style(line, bold=True, fg=_COLOURS.get(told.state, "yellow")) for line in _wrapped(told.summary)
    ]


def _section(title: str, lines: Lines) -> Lines:
    return [click.style(title, bold=True), *lines] if lines else []


def _labelled(rows: Sequence[tuple[str, str]]) -> Lines:
    width = max((len(label) for label, _ in rows), default=0)
    return [line for label, text in rows for line in _wrapped(text, f"  {label:{width}}  ")]


def _workload(told: WorkloadExplanation) -> Iterator[Lines]:
    zones = some([f"{zone} {pods:,}" for zone, pods in told.bound_by_zone.items()], _MOST_ZONES)
    yield _headline(told) + (_wrapped(f"Bound by zone: {zones}.") if zones else [])
    for group in told.groups:
        if alike := group.pods[1:]:
            yield _wrapped(f"What follows also holds for {some(alike)}.")
        yield from _pod(group.example)
    if others := len(told.pending) - sum(len(group.pods) for group in told.groups):
        yield [f"Left out: {many(others, 'other pending pod')}, which -o json lists."]
    if told.bound and not told.pending:
        yield _wrapped(f"To see why a node won, ask about one pod, such as {next(iter(told.bound))}.")


def _pod(told: PodExplanation) -> Iterator[Lines]:
    yield _headline(told) + [line for note in told.notes for line in _wrapped(note)]
    if told.assessment:
        yield from _assessment(told.assessment)
    yield _section("LATEST REJECTION", _wrapped(told.rejection, "  "))
    evictions = [
        (moment(found.time), f"{some(found.victims)} from {found.node}, for {found.preemptor}")
        for found in told.evictions[-_MOST_ENTRIES:]
    ]
    yield _section("EVICTED", _labelled(evictions))
    yield _timeline(told.timeline)


def _assessment(found: Assessment) -> Iterator[Lines]:
    if found.ranking:
        title = f"SCORES ({found.feasible:,} of {many(found.nodes, 'node')} fitted at that moment)"
        yield _section(title, _wrapped(found.ranking.verdict, "  ") + _scores(found.ranking))
    rows = []
    for refused in found.refused:
        rows.append((refused.rule, f"{many(len(refused.nodes), 'node')}: {some(refused.nodes)}"))
        rows += [("", f"{count:,} {reason}") for reason, count in refused.reasons.items()]
    yield _section("REJECTED BY", _labelled(rows))
    misses = [f"{miss.node} {'; '.join(miss.obstacles)}" for miss in found.near_misses]
    yield _section("NEAREST MISSES", [line for miss in misses for line in _wrapped(miss, "  ")])
    remedies = [
        (_CHANGES[remedy.changes], f"{remedy.action} (then it fits {some(remedy.nodes, 2)})")
        for remedy in found.remedies
    ]
    if remedies:
        yield _section("ANY ONE OF THESE CHANGES WOULD LET IT FIT", _labelled(remedies))
    elif misses:
        yield ["None of the single changes tried would let it fit."]


def _scores(ranking: Ranking) -> Lines:
    if not (contenders := ranking.contenders):
        return []
    rows = [
        ["", *(found.node for found in contenders)],
        *([rule, *(str(found.scores[rule]) for found in contenders)] for rule in contenders[0].scores),
        ["Total", *(str(found.total) for found in contenders)],
    ]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        printable("  ".join(["", label.ljust(first), *map(str.rjust, cells, widths)]))
        for label, *cells in rows
    ]


def _timeline(entries: Sequence[Entry]) -> Lines:
    if not entries:
        return []
    start, width = entries[0].time, max(len(entry.stage) for entry in entries)
    rows = [
        (
            f"{f'+{entry.time - start:.3f}s':>10}  {entry.stage:{width}}",
            entry.what + (f" ({entry.times:,} times)" if entry.times > 1 else ""),
        )
        for entry in entries
    ]
    if len(rows) > _MOST_ENTRIES:
        half = _MOST_ENTRIES // 2
        rows[half:-half] = [("", f"... {len(rows) - _MOST_ENTRIES:,} more")]
    return _section(f"TIMELINE (from {moment(start)})", _labelled(rows))
