"""A plan as text for a person. It fits on a screen or two, however large the cluster."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

import click

from berth.facts.cluster import Node
from berth.facts.pods import Pod
from berth_cli.plan.dry_run import Plan
from berth_cli.plan.ownership import Workload
from berth_cli.plan.scenario import Scenario
from berth_cli.plan.stand_in import ZONE
from berth_cli.text import counted, printable

MOST_ROWS = 20
MOST_NAMES = 6
WIDTH = 100
BAR_WIDTH = 10


def summary(plan: Plan, scenario: Scenario) -> str:
    sections = (
        _workloads(plan, scenario.workloads),
        _nodes(plan),
        _evictions(plan),
        _pending(plan, scenario.workloads),
        _totals(plan, scenario.skipped),
    )
    return "\n\n".join("\n".join(lines) for lines in sections if lines)


def _workloads(plan: Plan, workloads: Mapping[str, Workload]) -> list[str]:
    """The workloads that the plan is about: those with pending pods first, then the largest."""
    placed = Counter(workloads[f"{pod.namespace}/{pod.name}"] for pod in plan.placements)
    pending = Counter(workloads[f"{pod.namespace}/{pod.name}"] for pod in plan.pending)
    names = sorted(placed.keys() | pending.keys(), key=lambda name: (-pending[name], -placed[name], name))
    nodes: dict[Workload, list[str]] = {name: [] for name in names[:MOST_ROWS]}
    for key, pod in plan.pods.items():
        if pod.node and workloads[key] in nodes:
            nodes[workloads[key]].append(pod.node)
    zones = {name: node.labels[ZONE] for name, node in plan.nodes.items() if ZONE in node.labels}
    rows = [
        (str(name), f"{placed[name]:,}", f"{pending[name]:,}", f"{len(set(used)):,}", _spread(used, zones))
        for name, used in nodes.items()
    ]
    return _table(("WORKLOAD", "PLACED", "PENDING", "NODES", "PODS BY ZONE"), rows, len(names))


def _spread(nodes: Iterable[str], zones: Mapping[str, str]) -> str:
    counts = Counter(zones.get(node, "(none)") for node in nodes)
    return _some([f"{zone} {pods:,}" for zone, pods in sorted(counts.items())]) if zones and counts else "-"


def _nodes(plan: Plan) -> list[str]:
    """Each node or, where they are many, each zone and the fullest few."""
    used: dict[str, Counter[str]] = {name: Counter() for name in plan.nodes}
    for (name, spec), pods in Counter((pod.node, pod.spec) for pod in _on_nodes(plan)).items():
        used[name].update({resource: amount * pods for resource, amount in spec.requests.items()}, pods=pods)

    def use(nodes: Sequence[Node]) -> list[str]:
        taken, room = (
            {resource: sum(row.get(resource, 0) for row in rows) for resource in ("cpu", "memory", "pods")}
            for rows in ([used[node.key] for node in nodes], [node.allocatable for node in nodes])
        )
        bars = [_bar(taken[resource], room[resource]) for resource in ("cpu", "memory")]
        return [*bars, f"{taken['pods']:,}/{room['pods']:,}"]

    def fullness(node: Node) -> float:
        return max(used[node.key][name] / (node.allocatable.get(name) or 1) for name in ("cpu", "memory"))

    def by_node(title: str, nodes: Sequence[Node]) -> list[str]:
        rows = [(node.key, node.labels.get(ZONE, "-"), *use([node])) for node in nodes]
        return _table((title, "ZONE", *columns), rows, len(rows))

    columns = ("CPU REQUESTED", "MEMORY REQUESTED", "PODS")
    nodes = [node for _, node in sorted(plan.nodes.items())]
    if len(nodes) <= MOST_ROWS:
        return by_node("NODE", nodes)
    zones: defaultdict[str, list[Node]] = defaultdict(list)
    for node in nodes:
        zones[node.labels.get(ZONE, "(none)")].append(node)
    rows = [(zone, f"{len(zones[zone]):,}", *use(zones[zone])) for zone in sorted(zones)[:MOST_ROWS]]
    fullest = sorted(nodes, key=fullness, reverse=True)[:MOST_NAMES]
    return [*_table(("ZONE", "NODES", *columns), rows, len(zones)), "", *by_node("FULLEST NODES", fullest)]


def _on_nodes(plan: Plan) -> Iterable[Pod]:
    return (pod for pod in plan.pods.values() if pod.node in plan.nodes)


def _bar(taken: int, room: int) -> str:
    if not room:
        return "-"
    filled = min(BAR_WIDTH, round(BAR_WIDTH * taken / room))
    return f"[{'#' * filled:.<{BAR_WIDTH}}] {taken / room:4.0%}"


def _evictions(plan: Plan) -> list[str]:
    rows = [(f"{pod.namespace}/{pod.name}", pod.node) for pod in plan.evictions[:MOST_ROWS]]
    return _table(("EVICTED", "FROM"), rows, len(plan.evictions))


def _pending(plan: Plan, workloads: Mapping[str, Workload]) -> list[str]:
    by_message: defaultdict[str, Counter[Workload]] = defaultdict(Counter)
    for pod in plan.pending:
        by_message[pod.message][workloads[f"{pod.namespace}/{pod.name}"]] += 1
    lines = [click.style("PENDING", bold=True)] if by_message else []
    for message, counts in sorted(by_message.items(), key=lambda item: -item[1].total())[:MOST_ROWS]:
        who = _some([f"{name} ({counted(pods, 'pod')})" for name, pods in counts.most_common()])
        lines.append(click.style(printable(who), fg="yellow"))
        lines += textwrap.wrap(printable(message), WIDTH, initial_indent="  ", subsequent_indent="  ")
    return lines + _more(len(by_message) - MOST_ROWS)


def _totals(plan: Plan, skipped: Counter[str]) -> list[str]:
    lines = []
    if skipped:
        kinds = _some([f"{objects:,} {kind}" for kind, objects in skipped.most_common()])
        lines.append(f"Skipped, as scheduling does not read them: {printable(kinds)}.")
    if not plan.nodes:
        lines.append("The input has no Nodes. Add some, such as the output of `kubectl get nodes -o yaml`.")
    elif absent := sorted({pod.node for pod in plan.pods.values()} - plan.nodes.keys() - {""}):
        lines.append(f"Some pods are on nodes that the input lacks: {printable(_some(absent))}.")
    verdict = (
        f"{counted(len(plan.placements), 'pod')} placed, {len(plan.pending):,} pending, "
        f"{len(plan.evictions):,} evicted, in a cluster of {counted(len(plan.nodes), 'node')}."
    )
    return [*lines, click.style(verdict, bold=True, fg="yellow" if plan.pending else "green")]


def _table(header: Sequence[str], rows: Sequence[Sequence[str]], total: int) -> list[str]:
    """Aligned columns, and how many of `total` rows are left out. No rows make no table."""
    if not rows:
        return []
    cells = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    title, *lines = ("   ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
    return [click.style(title, bold=True), *lines, *_more(total - len(rows))]


def _more(left_out: int) -> list[str]:
    return [f"... and {left_out:,} more"] if left_out > 0 else []


def _some(names: Sequence[str]) -> str:
    return ", ".join([*names[:MOST_NAMES], *_more(len(names) - MOST_NAMES)])
