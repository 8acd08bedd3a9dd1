"""Every function on varied inputs, at each power of ten from 10 rows or series up.

A row shows the size at which ridgecore does worst beside its best peer, the worst rise in the cost
of a row from one size to the next, and the extra memory at the last two sizes. That may rise by
4 MB, unless the row names what must grow.

Peers need not give the same answer: `numpy.polyfit` ignores masks and penalties, and some peers are
a line of NumPy that checks nothing. A peer sits out the sizes after the one where it takes 0.3 s.
"""

import time
import warnings
from functools import partial
from itertools import pairwise

from .cells import CELLS
from .harness import PAUSE, clock, watch
from .report import MB, megabytes, number, seconds

BUDGET = 0.1  # Seconds of repeats in each cell.
SLOWEST_PEER = 0.3  # Seconds.
MEMORY_NOISE = 4 * MB  # Stripes of sums are added up to a bounded number.
SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
COLUMNS = (
    "work",
    "worst size",
    "ridgecore",
    "best peer",
    "times as fast (≥ 1)",
    "worst rise a row (< 2)",
    "largest size",
    "its time",
    "extra memory, a tenth of it → it",
    "result",
)


def best(call):
    shortest, deadline = clock(call)[0], time.perf_counter() + BUDGET
    while True:
        shortest = min(shortest, clock(call)[0])
        if time.perf_counter() > deadline:
            return shortest


def size(power):
    return f"10{str(power).translate(SUPERSCRIPTS)}"


def sweep(cell, bench):
    times, memory, ratios, peers_wanted = [], [], [], not bench.skip_peers
    for power in range(1, cell.largest + 1):
        ours, *peers = cell.build(10**power)
        warnings.simplefilter("ignore")  # Importing statsmodels turns some on again.
        times.append(best(ours))
        memory.append(watch(ours).bytes)
        if peers_wanted:
            theirs = min(map(best, peers))
            ratios.append((theirs / times[-1], power, theirs))
            peers_wanted = theirs < SLOWEST_PEER
            time.sleep(PAUSE / 2)
    ratio, power, theirs = min(ratios, default=(1, 0, 0))
    worst = size(power), seconds(times[power - 1]), seconds(theirs), number(ratio)
    rise = max(later / earlier / 10 for earlier, later in pairwise(times))
    growth = " → ".join(map(megabytes, memory[-2:])) + f" ({cell.grows})" * bool(cell.grows)
    flat = bool(cell.grows) or not memory[-1] > memory[-2] + MEMORY_NOISE
    yield (
        *(worst if ratios else [""] * 4),
        *(number(rise), size(cell.largest), seconds(times[-1]), growth),
        ratio >= 1 and rise < 2 and flat,
    )


CASES = {cell.name: partial(sweep, cell) for cell in CELLS}
