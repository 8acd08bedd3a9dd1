"""Measure time and memory, and judge them against a target.

A suite is a module whose ``CASES`` maps the name of some work to a function that takes a `Bench`
and yields `Row` objects. Of its rows beside peers, that of the fastest peer comes first.
"""

import ctypes
import functools
import math
import multiprocessing
import re
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from .report import MB, megabytes, number, seconds

PAUSE = 0.3  # Seconds for the threads of the last contender's BLAS to stop spinning.
BUDGET = 0.4  # Seconds of repeats for each setting.
SLOW = 1.0  # A first call of more seconds than this is not repeated.
TOLERANCE = 1e-6  # Relative difference up to which two answers count as the same.


class Contender(NamedTuple):
    """One way to do the work.

    `calls` holds a function without arguments for each setting worth trying. It returns the
    answer, or a function that computes it off the clock, or None if it only stands for a cost.
    Its time is multiplied by `scale`.
    """

    name: str
    calls: Iterable[Callable]
    scale: float = 1.0


class Timing(NamedTuple):
    name: str
    seconds: float
    answer: object
    difference: float = 0.0
    setting: int = 0


class Usage(NamedTuple):
    bytes: float
    seconds: float
    answer: object


class Row(NamedTuple):
    ours: str
    peer: str = ""
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None


class Race(Row):
    """A row beside a peer that does the same work. It keeps both timings, for the page."""

    timings: tuple[Timing, Timing]


def contender(name, scale=1.0):
    """Make an adapter of a generator of calls. What it does between yields is not timed."""

    def decorate(generate):
        @functools.wraps(generate)
        def adapter(*args, **kwargs):
            return Contender(name, generate(*args, **kwargs), scale)

        return adapter

    return decorate


def resolve(result):
    return result() if callable(result) else result


def difference(answer, reference):
    """The largest error relative to the largest value; infinite where either has a NaN."""
    if answer is None or reference is None:
        return 0.0
    error = np.max(np.abs(np.asarray(answer) - reference)) / np.max(np.abs(reference))
    return math.inf if np.isnan(error) else float(error)


def clock(call):
    start = time.perf_counter()
    result = call()
    return time.perf_counter() - start, result


def best_time(call):
    """The shortest time of a call, and its first answer: a peer may overwrite its input."""
    time.sleep(PAUSE)
    best, result = clock(call)
    answer = resolve(result)
    deadline = time.perf_counter() + (BUDGET if best < SLOW else 0.0)
    while time.perf_counter() < deadline:
        best = min(best, clock(call)[0])
    return best, answer


def measure(entry, reference=None):
    """Time each setting, and keep the fastest that gives the reference answer, if any does."""
    timings = []
    for setting, call in enumerate(entry.calls):
        best, answer = best_time(call)
        error = difference(answer, reference)
        timings.append(Timing(entry.name, best * entry.scale, answer, error, setting))
    return min(timings, key=lambda timing: (timing.difference > TOLERANCE, timing.seconds))


def timed(call, name="ridgecore", reference=None):
    """Time a call that has only one setting."""
    return measure(Contender(name, [call]), reference)


def cost(name, call):
    """Time a call whose result is not compared with anything."""
    return Timing(name, best_time(call)[0], None)


class Bench(NamedTuple):
    """What the command line says about how to run a case."""

    skip_peers: bool = False

    def faster(self, ours, factor, *peers):
        """Yield a row for each peer, with the target of `factor` times as fast on the fastest."""
        if self.skip_peers:
            yield Row(seconds(ours.seconds), ", ".join(peer.name for peer in peers), "skipped")
        else:
            yield from faster_than_all(ours, factor, [measure(p, ours.answer) for p in peers])


def compare(ours, peer):
    name = peer.name
    if peer.difference > TOLERANCE:
        name += f" (answer differs by {peer.difference:.0e})"
    return Row(seconds(ours.seconds), name, seconds(peer.seconds))


def faster(ours, peer, factor=None):
    """A row for the target of being at least `factor` times as fast."""
    ratio = peer.seconds / ours.seconds
    row = compare(ours, peer)._replace(ratio=f"{number(ratio)}× as fast")
    if factor is not None:
        row = row._replace(target=f"≥ {factor:g}×", met=ratio >= factor)
    race = Race(*row)
    race.timings = ours._replace(answer=None), peer._replace(answer=None)
    return race


def faster_than_all(ours, factor, peers):
    fastest, *others = sorted(peers, key=lambda peer: peer.seconds)
    return [faster(ours, fastest, factor), *(faster(ours, peer) for peer in others)]


def within(ours, peer, factor=None):
    """A row for the target of taking at most `factor` times as long."""
    ratio = ours.seconds / peer.seconds
    row = compare(ours, peer)._replace(ratio=f"{number(ratio)}× as long")
    return row if factor is None else row._replace(target=f"≤ {factor:g}×", met=ratio <= factor)


def under(usage, limit):
    """A row for the target of using under `limit` megabytes."""
    met = None if math.isnan(usage.bytes) else usage.bytes < limit * MB
    return Row(megabytes(usage.bytes), target=f"< {megabytes(limit * MB)}", met=met)


def extra_memory(build, *args, setting=0):
    """Call the contender `build(*args)` once in a new process, and see how far its memory rises."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_watch, build, args, setting).result()


def _watch(build, args, setting):
    warnings.simplefilter("ignore")
    entry = build(*args)
    usage = watch(next(islice(entry.calls, setting, None)))
    return usage._replace(answer=resolve(usage.answer))


def watch(call):
    """See how far one call raises this process's memory."""
    before = _reset_peak()
    elapsed, result = clock(call)
    return Usage(_peak() - before, elapsed, result)


def _reset_peak():
    """Lower the peak resident size to the present one and return it. NaN except on Linux."""
    if not Path("/proc/self/clear_refs").exists():
        return math.nan
    # Freed pages that the allocator still holds would be reused without showing in the peak.
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return _peak()


def _peak():
    status = Path("/proc/self/status")
    if not status.exists():
        return math.nan
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1])
