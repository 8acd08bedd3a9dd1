"""How many threads a call may use, and the pool that lends them."""

import functools
import operator
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

_MOST_HELPERS = 256  # The executor starts threads only as they are needed.
_BLAS_VARIABLES = ("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS")
_executor: ThreadPoolExecutor


def _start_afresh() -> None:
    global _executor
    _executor = ThreadPoolExecutor(_MOST_HELPERS, thread_name_prefix="ridgecore")


_start_afresh()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_start_afresh)


def _usable_cpus() -> int:
    if hasattr(os, "process_cpu_count"):  # From Python 3.13, where PYTHON_CPU_COUNT sets it.
        return int(os.process_cpu_count() or 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _number_in(variable: str) -> int:
    """0 if it sets none."""
    value = os.environ.get(variable, "").partition(",")[0].strip()
    return int(value) if value.isdecimal() else 0


@functools.cache
def _blas_libraries() -> list[Any]:
    """Finding them takes milliseconds, and SciPy's is loaded before any fit."""
    controller = sys.modules["threadpoolctl"].ThreadpoolController()
    return list(controller.select(user_api="blas").lib_controllers)


def _limits_of_threadpoolctl() -> set[int]:
    """They show in BLAS. A limit that the environment gave BLAS alone is not meant for us."""
    if not hasattr(sys.modules.get("threadpoolctl"), "ThreadpoolController"):
        return set()
    limits = {library.num_threads for library in _blas_libraries()}
    return limits - {None, *map(_number_in, _BLAS_VARIABLES)}


def _default_workers() -> int:
    limits = {_usable_cpus(), _number_in("OMP_NUM_THREADS"), *_limits_of_threadpoolctl()}
    return min(limits - {0})


class Pool:
    """What the core asks for threads, and only when the work is large enough."""

    def __init__(self, workers: int | None) -> None:
        self.workers = workers

    def size(self) -> int:
        return min(self.workers or _default_workers(), _MOST_HELPERS)

    def start(self, work: Callable[[int], None], helpers: int) -> None:
        # At interpreter exit, or out of threads, the caller does all the work itself.
        with suppress(RuntimeError):
            for slot in range(1, helpers + 1):
                _executor.submit(work, slot)


DEFAULT_POOL = Pool(None)
ONE_THREAD = Pool(1)  # For Dask's tasks, whose workers already use the cores.


def pool_for(workers: int | None) -> Pool:
    if workers is None:
        return DEFAULT_POOL
    if isinstance(workers, bool) or not hasattr(workers, "__index__"):
        raise TypeError(f"workers must be an integer or None, not {workers!r}.")
    if workers < 1 and workers != -1:
        raise ValueError(f"workers must be at least 1, or None or -1 for all, not {workers}.")
    return DEFAULT_POOL if workers == -1 else Pool(operator.index(workers))
