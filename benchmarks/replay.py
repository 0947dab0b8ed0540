"""Time `berth replay`, `berth export` and `berth why` as commands, on a log recorded from the real stages."""

import asyncio
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import orjson

from benchmarks.recording import record_cluster

TIMES_THE_LIVE_RATE = 10
WHY_SECONDS = 2.0


def _timed(*arguments: str | Path) -> tuple[float, bytes]:
    started = time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "berth_cli", *arguments], capture_output=True, check=False)
    if done.returncode:
        raise click.ClickException(f"berth {arguments[0]} failed:\n{(done.stdout + done.stderr).decode()}")
    return time.perf_counter() - started, done.stdout


def _judged(line: str, met: bool) -> bool:
    click.echo(f"{line}: {'met' if met else 'MISSED'}")
    return met


@click.command()
@click.option("--nodes", default=5000, type=click.IntRange(1), show_default=True)
@click.option("--pods", default=50_000, type=click.IntRange(1), show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--live-rate", default=700, show_default=True, help="Binds a second, from `make bench`.")
def main(nodes: int, pods: int, seed: int, live_rate: int) -> None:
    """Times include starting Python. Exits with 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as folder:
        log, saved = Path(folder) / "log.db", Path(folder) / "export.db"
        keys = asyncio.run(record_cluster(log, nodes, pods, seed))
        click.echo(f"{nodes:,} nodes, {pods:,} pods, a log of {log.stat().st_size / 1e6:.1f} MB")

        seconds, output = _timed("replay", "--log", log, "-o", "json")
        rate = orjson.loads(output)["placements"] / seconds
        target = TIMES_THE_LIVE_RATE * live_rate
        line = f"replay  {seconds:.2f} s, {rate:,.0f} pods/s; target {target:,} pods/s"
        met = _judged(line, rate >= target)

        seconds, _ = _timed("export", saved, "--log", log)
        click.echo(f"export  {seconds:.2f} s, {saved.stat().st_size / 1e6:.1f} MB")

        for which, key in {"first": keys[0], "middle": keys[len(keys) // 2], "last": keys[-1]}.items():
            namespace, _, name = key.partition("/")
            seconds, _ = _timed("why", name, "-n", namespace, "--log", log)
            line = f"why     {seconds:.2f} s for the {which} pod; target {WHY_SECONDS:g} s"
            met &= _judged(line, seconds < WHY_SECONDS)
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
