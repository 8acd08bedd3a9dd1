"""Dask collections: a summary per block, a tree of merges, and lazy predictions.

Dask is imported only once one of its collections has been passed.
"""

import functools
import importlib
import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ridgecore._arrays import Floats, library_of
from ridgecore._engine.model import Summaries
from ridgecore._inputs import check_axis, check_nan_policy, x_name
from ridgecore._terms import Kind, Variables
from ridgecore._threads import Pool
from ridgecore._total import Chunk, Total, add, summarise_chunk

ONE_THREAD = Pool(1)  # Dask's workers already use the cores.
_FAN_IN = 8


def _unwrapped(value: Any) -> Any:
    """The Dask array inside an xarray object, which NumPy would load whole."""
    wraps = type(value).__module__.startswith("xarray") and getattr(value, "chunks", None)
    return value.data if wraps else value


def is_lazy(*values: Any) -> bool:
    for value in values:
        plain = value is None or type(value) is np.ndarray
        if not plain and library_of(_unwrapped(value)) == "dask":
            return True
    return False


def _as_table(value: Any, name: str) -> Any:
    """Something with a shape, and neither computed nor copied if it had one."""
    value = _unwrapped(value)
    if is_lazy(value) and not hasattr(type(value), "shape"):
        raise TypeError(
            f"{name} is a Dask {type(value).__name__}. Pass a Dask array or data frame."
        )
    value = value if hasattr(value, "shape") else np.asanyarray(value)
    if not value.shape:
        raise ValueError(f"{name} must have an axis of samples.")
    return value


def refuse_options(method: str | None, groups: Any, workers: int | None) -> None:
    if groups is not None:
        raise ValueError("groups does not work with Dask collections. Fit each group by itself.")
    if method not in (None, "gcv"):
        raise ValueError('With Dask collections cv can only be "gcv", which holds only for ridge.')
    if workers not in (None, 1):
        raise ValueError("workers does not apply to Dask collections; Dask's own workers are used.")


def _is_array(lazy: Any) -> bool:
    return hasattr(type(lazy), "rechunk")  # On a frame itself, a column could have that name.


def _row_chunks(value: Any, axis: int = 0) -> tuple[float, ...]:
    """NaN where a block's length is not known."""
    return tuple(value.chunks[axis]) if _is_array(value) else (math.nan,) * value.npartitions


def _blocks(value: Any, name: str, chunks: tuple[float, ...], axis: int = 0) -> list[Any]:
    """Blocks of whole samples, cut as `chunks` says. Those of a Dask collection are delayed."""
    lazy, count = is_lazy(value), sum(chunks)
    if lazy and not _is_array(value):
        # Dask's optimiser may join the partitions of x and of y in different ways.
        blocks: list[Any] = value.to_delayed(optimize_graph=False)
    else:
        known = not math.isnan(count + value.shape[axis])
        if known and value.shape[axis] != count:
            raise ValueError(f"{name} has {value.shape[axis]} samples, but others have {count}.")
        if lazy:
            cuts = dict.fromkeys(range(value.ndim), -1) | {axis: chunks if known else None}
            blocks = list(value.rechunk(cuts).to_delayed(optimize_graph=False).ravel())
        elif known:
            ends = itertools.pairwise([0, *itertools.accumulate(chunks)])
            rows, before = getattr(value, "iloc", value), [slice(None)] * axis
            blocks = [rows[(*before, slice(*end)) if axis else slice(*end)] for end in ends]
        else:
            raise ValueError(f"{name} must be a Dask collection too, as chunk sizes are unknown.")
    if len(blocks) != len(chunks):
        raise ValueError(
            f"{name} has {len(blocks)} blocks, but others have {len(chunks)}, and their sizes are "
            "unknown. Give all the same partitions, or use arrays of known chunk sizes."
        )
    return blocks


def _summarise_block(
    kind: Kind, degree: int, policy: str, axis: int, place: tuple[int, float], *data: Any
) -> Total | None:
    (block, first_row), (x, y, weight) = place, data
    known = not math.isnan(first_row)
    try:
        chunk = Chunk(x, y, weight, policy, int(first_row) if known else 0, axis)
        return summarise_chunk(kind, degree, chunk, ONE_THREAD)
    except ValueError as error:
        if known:
            raise
        raise ValueError(f"In block {block}: {error}") from None


def _add_all(*totals: Total | None) -> Total | None:
    total = functools.reduce(lambda a, b: add(a, b, ONE_THREAD), totals)
    return total and total._replace(levels=((total.merged(ONE_THREAD),),))


class Rows:
    """The data of a fit, of which at least one part is a Dask collection."""

    def __init__(self, kind: Kind, x: Any, y: Any, weight: Any, nan_policy: str, axis: int) -> None:
        self.kind, self.nan_policy = kind, check_nan_policy(nan_policy)
        given = {x_name(kind): x, "y": y} | ({} if weight is None else {"sample_weight": weight})
        tables = {name: _as_table(value, name) for name, value in given.items()}
        x_shape, y_shape = tables[x_name(kind)].shape, tables["y"].shape
        if kind != "polynomial" and len(x_shape) != 2:
            raise ValueError(f"X must have shape (samples, columns), not {len(x_shape)} axes.")
        self.width = 1 if kind == "polynomial" else x_shape[1]
        self.axis = check_axis(axis, len(y_shape))
        self.shape = tuple(y_shape[: self.axis] + y_shape[self.axis + 1 :])
        if self.axis and is_lazy(y) and not _is_array(tables["y"]):
            raise ValueError("axis must be 0 for a Dask data frame, which is cut into rows.")
        if math.isnan(self.width + sum(self.shape)):
            raise ValueError("Only the axis of samples may have unknown chunk sizes.")
        axes = {
            name: self.axis if name != "X" and len(value.shape) == len(y_shape) else 0
            for name, value in tables.items()
        }
        first = next(name for name, value in tables.items() if is_lazy(value))
        self.chunks = _row_chunks(tables[first], axes[first])
        self.blocks = [_blocks(tables[name], name, self.chunks, axes[name]) for name in tables]
        if weight is None:
            self.blocks.append([None] * len(self.chunks))

    def summarise(self, degree: int) -> tuple[Variables, Summaries]:
        from dask.delayed import delayed

        summarise = functools.partial(
            _summarise_block, self.kind, degree, self.nan_policy, self.axis
        )
        places = enumerate(np.cumsum([0, *self.chunks[:-1]]).tolist())
        parts = [delayed(summarise)(*block) for block in zip(places, *self.blocks, strict=True)]
        while len(parts) > 1:
            starts = range(0, len(parts), _FAN_IN)
            parts = [delayed(_add_all)(*parts[start : start + _FAN_IN]) for start in starts]
        total = parts[0].compute()
        if total is None:
            raise ValueError("x and y have no usable row: there are 0 rows.")
        return total.variables, total.merged(ONE_THREAD)


def predict(
    predict_block: Callable[[Any], Floats], x: Any, shape: tuple[int, ...], axis: int
) -> Any:
    """`shape` is that of the batch, among whose axes the samples go at `axis`."""
    from dask.delayed import delayed

    array, x = importlib.import_module("dask.array"), _as_table(x, "x")
    chunks, function = _row_chunks(x), delayed(predict_block)
    parts = [
        array.from_delayed(function(block), (*shape[:axis], rows, *shape[axis:]), float)
        for block, rows in zip(_blocks(x, "x", chunks), chunks, strict=True)
    ]
    return array.concatenate(parts, axis)
