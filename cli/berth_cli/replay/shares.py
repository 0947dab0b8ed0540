"""Any step can be recomputed from the log alone, so a long period is shared out among processes."""

import os
import signal
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise

from berth.history import Period, steps_in
from berth_cli.options import Target
from berth_cli.past import read_log
from berth_cli.replay.verify import Verdict, verify_steps

# Each process holds the whole cluster, and must first rebuild it.
_MAX_PROCESSES = 4
_MIN_RECORDS_PER_PROCESS = 64


def verify_in_shares(target: Target, period: Period) -> Verdict:
    offsets = read_log(target, partial(steps_in, period=period))
    count = min(os.cpu_count() or 1, _MAX_PROCESSES, len(offsets) // _MIN_RECORDS_PER_PROCESS)
    if count < 2:
        return _verify(target, offsets)
    bounds = [offsets.start + len(offsets) * number // count for number in range(count + 1)]
    verdict = Verdict()
    # Ctrl-C reaches the workers too, and should end them without a traceback each.
    with ProcessPoolExecutor(
        count, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_DFL)
    ) as pool:
        for share in pool.map(partial(_verify, target), [range(*pair) for pair in pairwise(bounds)]):
            verdict.extend(share)
            if verdict.difference:
                break
    return verdict


def _verify(target: Target, offsets: range) -> Verdict:
    return read_log(target, partial(verify_steps, offsets=offsets))
