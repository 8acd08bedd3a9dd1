"""Dask collections: a summary per block, a tree of merges, and lazy predictions.

Dask is imported only once one of its collections has been passed.
"""

import functools
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from ridgecore._arrays import Floats, library_of
from ridgecore._engine.model import Summaries
from ridgecore._inputs import check_axis, check_nan_policy, x_name
from ridgecore._terms import Kind, Variables
from ridgecore._threads import Pool
from ridgecore._total import Chunk, Total, add, summarise_chunk

if TYPE_CHECKING:
    from ridgecore._search import Search

ONE_THREAD = Pool(1)  # Dask's workers already use the cores.
_FAN_IN = 8


def is_lazy(*values: Any) -> bool:
    for value in values:
        if value is not None and type(value) is not np.ndarray and library_of(value) == "dask":
            return True
    return False


def refuse_options(search: "Search | None", groups: Any, workers: int | None) -> None:
    if groups is not None:
        raise ValueError("groups does not work with Dask collections. Fit each group by itself.")
    if search and search.method != "gcv":
        raise ValueError('With Dask collections cv can only be "gcv", which holds only for ridge.')
    if workers not in (None, 1):
        raise ValueError("workers does not apply to Dask collections; Dask's own workers are used.")


def _row_chunks(value: Any) -> tuple[float, ...]:
    """NaN where a block's length is not known."""
    return tuple(value.chunks[0]) if hasattr(value, "chunks") else (math.nan,) * value.npartitions


def _blocks(value: Any, name: str, chunks: tuple[float, ...]) -> list[Any]:
    """Delayed blocks of whole rows, cut as `chunks` says."""
    import dask.array

    if not is_lazy(value):
        if math.isnan(sum(chunks)):
            raise ValueError(f"{name} must be a Dask collection too, as chunk sizes are unknown.")
        value = dask.array.from_array(np.asanyarray(value), chunks=-1, name=False)
    if hasattr(value, "chunks"):
        if value.ndim == 0:
            raise ValueError(f"{name} must have an axis of samples.")
        cuts: dict[int, Any] = dict.fromkeys(range(1, value.ndim), -1)
        if not math.isnan(sum(chunks) + value.shape[0]):
            if value.shape[0] != sum(chunks):
                raise ValueError(f"{name} has {value.shape[0]} samples, but x has {sum(chunks)}.")
            cuts[0] = chunks
        blocks = list(value.rechunk(cuts).to_delayed(optimize_graph=False).ravel())
    else:
        blocks = value.to_delayed()
    if len(blocks) != len(chunks):
        raise ValueError(
            f"{name} has {len(blocks)} blocks, but x has {len(chunks)}, and their sizes are "
            "unknown. Call compute_chunk_sizes() on both."
        )
    return blocks


def _summarise_block(
    kind: Kind, degree: int, policy: str, place: tuple[int, float], x: Any, y: Any, weight: Any
) -> Total | None:
    block, first_row = place
    known = not math.isnan(first_row)
    try:
        chunk = Chunk(x, y, weight, policy, int(first_row) if known else 0)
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
        x, y = (each if hasattr(each, "ndim") else np.asanyarray(each) for each in (x, y))
        if kind != "polynomial" and x.ndim != 2:
            raise ValueError(f"X must have shape (samples, columns), not {x.ndim} dimension(s).")
        self.width = 1 if kind == "polynomial" else x.shape[1]
        self.axis, ndim = check_axis(axis, y.ndim), y.ndim
        self.names = tuple(map(str, x.columns)) if hasattr(x, "columns") else None

        def samples_first(value: Any) -> Any:
            moved = self.axis and getattr(value, "ndim", None) == ndim
            return np.moveaxis(value, self.axis, 0) if moved else value

        x = samples_first(x) if kind == "polynomial" else x
        y, weight = samples_first(y), samples_first(weight)
        self.shape = tuple(y.shape[1:])
        self.chunks = _row_chunks(next(each for each in (x, y, weight) if is_lazy(each)))
        self.x, self.y = _blocks(x, x_name(kind), self.chunks), _blocks(y, "y", self.chunks)
        self.weight = [None] * len(self.chunks)
        if weight is not None:
            self.weight = _blocks(weight, "sample_weight", self.chunks)

    def summarise(self, degree: int) -> tuple[Variables, Summaries]:
        from dask.delayed import delayed

        summarise = functools.partial(_summarise_block, self.kind, degree, self.nan_policy)
        places = enumerate(np.cumsum([0, *self.chunks[:-1]]).tolist())
        parts = [
            delayed(summarise)(*block)
            for block in zip(places, self.x, self.y, self.weight, strict=True)
        ]
        while len(parts) > 1:
            starts = range(0, len(parts), _FAN_IN)
            parts = [delayed(_add_all)(*parts[start : start + _FAN_IN]) for start in starts]
        total = parts[0].compute()
        if total is None:
            raise ValueError("x and y have no usable row: there are 0 rows.")
        names = None if self.kind == "polynomial" else self.names
        return total.variables._replace(names=names), total.merged(ONE_THREAD)


def predict(
    predict_block: Callable[[Any], Floats], x: Any, shape: tuple[int, ...], axis: int
) -> Any:
    """`shape` is that of the batch, among whose axes the samples go at `axis`."""
    import dask.array
    from dask.delayed import delayed

    chunks, function = _row_chunks(x), delayed(predict_block)
    parts = [
        dask.array.from_delayed(function(block), (*shape[:axis], rows, *shape[axis:]), float)
        for block, rows in zip(_blocks(x, "x", chunks), chunks, strict=True)
    ]
    return dask.array.concatenate(parts, axis)
