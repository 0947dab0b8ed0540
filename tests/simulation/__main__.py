"""Run many seeds on every core, or tell the story of one."""

import gc
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import click

from tests.simulation.seeds import WORKLOADS, failure_of, run_seed
from tests.simulation.simulation import Breach


@click.command(help=__doc__)
@click.option("--seeds", default=10_000, help="How many seeds to run.")
@click.option("--first", default=0, help="The first of them.")
@click.option("--seed", type=int, help="Run only this seed, and print all that happens.")
@click.option("--workload", default="pods", type=click.Choice(list(WORKLOADS)))
@click.option("--jobs", type=int, help="Processes to use.  [default: one per core]")
def main(seeds, first, seed, workload, jobs):
    if seed is not None:
        try:
            print(*run_seed(seed, workload), sep="\n")
        except Breach as breach:
            print(*breach.story, sep="\n")
            sys.exit(str(breach))
        return
    failed = 0
    with ProcessPoolExecutor(jobs, initializer=gc.set_threshold, initargs=(50_000,)) as pool:
        runs = pool.map(partial(failure_of, workload=workload), range(first, first + seeds), chunksize=10)
        for done, failure in enumerate(runs, 1):
            failed += bool(failure)
            if failure:
                print(failure, flush=True)
            if done % 100 == 0 or done == seeds:
                print(f"{done} seeds run, {failed} failed", flush=True)
    sys.exit(bool(failed))


if __name__ == "__main__":
    main()
