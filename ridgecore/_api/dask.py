"""Dask collections: a summary per block and a tree of merges.

Dask is imported only once one of its collections has been passed.
"""

import functools
import math
from typing import Any

import numpy as np

from ridgecore._bindings.pool import ONE_THREAD
from ridgecore._inputs.dask import Blocks, task
from ridgecore._inputs.variables import Kind
from ridgecore._results.total import Chunk, Total, add, summarise_chunk
from ridgecore._selection.plan import FROM_SUMMARY

_FAN_IN = 8


def refuse_options(method: str | None, groups: Any, workers: int | None) -> None:
    if groups is not None:
        raise ValueError("groups does not work with Dask collections. Fit each group by itself.")
    if method not in (None, *FROM_SUMMARY):
        raise ValueError(
            'With Dask collections cv can only be "guarded" or "gcv", which hold only for ridge.'
        )
    if workers not in (None, 1):
        raise ValueError("workers does not apply to Dask collections; Dask's own workers are used.")


def _summarise_block(
    kind: Kind, degree: int, policy: str, axis: int, number: int, first_row: float, *data: Any
) -> Total | None:
    x, y, weight = data
    known = not math.isnan(first_row)
    try:
        chunk = Chunk(x, y, weight, policy, int(first_row) if known else 0, axis)
        return summarise_chunk(kind, degree, chunk, ONE_THREAD)
    except ValueError as error:
        if known:
            raise
        raise ValueError(f"In block {number}: {error}") from None


def _add_all(*totals: Total | None) -> Total | None:
    total = functools.reduce(lambda a, b: add(a, b, ONE_THREAD), totals)
    return total and total._replace(levels=((total.merged(ONE_THREAD),),))


def summarise(blocks: Blocks, kind: Kind, degree: int, nan_policy: str) -> Total:
    from dask.delayed import delayed

    common = kind, degree, nan_policy, blocks.layout.axis
    first_rows = np.cumsum([0, *blocks.chunks[:-1]]).tolist()
    parts = [
        task(functools.partial(_summarise_block, *common, number, first_rows[number]), arguments)
        for number, arguments in enumerate(zip(*blocks.arguments, strict=True))
    ]
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [delayed(_add_all)(*parts[start : start + _FAN_IN]) for start in starts]
    total: Total | None = parts[0].compute()
    if total is None:
        raise ValueError("x and y have no usable row: there are 0 rows.")
    return total
