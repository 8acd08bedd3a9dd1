"""Dask collections: a summary per block, a tree of merges per tile of series, and their union.

Dask is imported only once one of its collections has been passed.
"""

import functools
import itertools
import math
import uuid
from collections.abc import Callable, Sequence
from typing import Any

from ridgecore._bindings.pool import ONE_THREAD
from ridgecore._inputs.dask import Block, Blocks, Chunks, Tile, with_labels
from ridgecore._inputs.variables import Kind
from ridgecore._results.total import Chunk, Total, add, side_by_side, summarise_chunk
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


class _Graph:
    """Tasks in one layer. `delayed` makes a layer of each, which takes quadratic time to cull."""

    def __init__(self) -> None:
        self.name = f"summarise-{uuid.uuid4().hex}"
        self.tasks: dict[Any, Any] = {}
        self.inputs: list[Any] = []

    def add(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Returns the key, which stands for the result among later arguments."""
        key = self.name, len(self.tasks)
        self.tasks[key] = function, *arguments
        return key

    def add_on_blocks(self, function: Callable[..., Any], blocks: Sequence[Block]) -> Any:
        return self.add(with_labels(function, blocks), *(self._refer(each.data) for each in blocks))

    def _refer(self, data: Any) -> Any:
        from dask.core import literal
        from dask.delayed import Delayed

        if not isinstance(data, Delayed):
            return (literal(data),)  # type: ignore[no-untyped-call]
        self.inputs.append(data)
        return data.key

    def compute(self, keys: list[Any]) -> Any:
        from dask.delayed import Delayed
        from dask.highlevelgraph import HighLevelGraph

        layer = self.tasks | {self.name: (list, keys)}
        graph = HighLevelGraph.from_collections(self.name, layer, self.inputs)
        return Delayed(self.name, graph).compute()  # type: ignore[no-untyped-call]


def _summarise_block(
    kind: Kind,
    degree: int,
    policy: str,
    axis: int,
    first_series: tuple[int, ...],
    number: int,
    first_row: float,
    *data: Any,
) -> Total | None:
    x, y, weight = data
    known = not math.isnan(first_row)
    try:
        chunk = Chunk(x, y, weight, policy, int(first_row) if known else 0, axis, first_series)
        return summarise_chunk(kind, degree, chunk, ONE_THREAD)
    except ValueError as error:
        if known:
            raise
        raise ValueError(f"In block {number}: {error}") from None


def _add_all(*totals: Total | None) -> Total | None:
    total = functools.reduce(lambda a, b: add(a, b, ONE_THREAD), totals)
    return total and total._replace(levels=((total.merged(ONE_THREAD),),))


def _plan_tile(graph: _Graph, summarise: Callable[..., Any], tile: Tile, chunks: Chunks) -> Any:
    """The key of its total over all rows."""
    first_rows = itertools.accumulate(chunks, initial=0)
    parts = []
    for number, (arguments, first_row) in enumerate(zip(tile.arguments, first_rows, strict=False)):
        function = functools.partial(summarise, tile.first_series, number, first_row)
        parts.append(graph.add_on_blocks(function, arguments))
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [graph.add(_add_all, *parts[start : start + _FAN_IN]) for start in starts]
    return parts[0]


def summarise(blocks: Blocks, kind: Kind, degree: int, nan_policy: str) -> Total:
    graph, tiles = _Graph(), blocks.tiles()
    function = functools.partial(_summarise_block, kind, degree, nan_policy, blocks.layout.axis)
    keys = [_plan_tile(graph, function, tile, blocks.chunks) for tile in tiles]
    totals: list[Total] = graph.compute(keys)
    if totals[0] is None:
        raise ValueError("x and y have no usable row: there are 0 rows.")
    if len(totals) == 1:
        return totals[0]
    places = (tile.fits(blocks.layout.shape) for tile in tiles)
    return side_by_side(totals, places, blocks.layout, ONE_THREAD)
