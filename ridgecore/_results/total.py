"""A running sum of summaries, which accumulators and Dask share. It is never changed in place."""

import math
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ridgecore._bindings.bases import with_variables_in
from ridgecore._bindings.merging import merge_all
from ridgecore._bindings.pool import Pool
from ridgecore._bindings.protocols import Integers
from ridgecore._bindings.quick import summarise_quickly
from ridgecore._bindings.records import Summaries
from ridgecore._inputs.alignment import by_name
from ridgecore._inputs.axes import as_text, dimensions, positions_by_name, same_labels
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.measures import UNWEIGHTED, WEIGHTED, Measures
from ridgecore._inputs.rows import Inputs, check_nan_policy
from ridgecore._inputs.source import Source
from ridgecore._inputs.terms import check_square, checked_model
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import Kind, Variables, common_variables
from ridgecore._kernels.limits import MAX_SQUARE
from ridgecore._results.state import check_in_range

# Summaries wait until this many of like size can be merged at once. The tree that results keeps
# rounding from growing with the number of chunks, and spreads the cost of a merge.
_RADIX = 16
_MOST_WAITING_VALUES = 1 << 15  # Larger summaries do not wait, so that few copies are kept.
_SINGLE = Layout()


class Total(NamedTuple):
    variables: Variables
    layout: Layout
    measures: Measures
    levels: tuple[tuple[Summaries, ...], ...]

    def parts(self) -> list[Summaries]:
        return [part for level in self.levels for part in level]

    def merged(self, pool: Pool) -> Summaries:
        parts = self.parts()
        return parts[0] if len(parts) == 1 else _merge(parts, self.layout, pool)

    def counts(self) -> np.ndarray:
        counts = sum(part.head("count") for part in self.parts())
        return np.asarray(counts, np.int64)

    def plus(self, other: "Total", pool: Pool) -> "Total":
        other = _in_order_of(self, other, pool)
        variables, measures = _common_meaning(self, other)
        levels, waiting = list(self.levels), other.levels
        first = waiting[-1][0]
        if _values_in(first, self.layout.shape) > _MOST_WAITING_VALUES:
            levels, waiting = [_pile_up(self.parts() + other.parts(), self.layout, pool)], ()
        height = 0
        carry: tuple[Summaries, ...] = ()
        while carry or height < len(waiting):
            if height == len(levels):
                levels.append(())
            level = levels[height] + carry + (waiting[height] if height < len(waiting) else ())
            carry = (_merge(list(level), self.layout, pool),) if len(level) >= _RADIX else ()
            levels[height], height = () if carry else level, height + 1
        layout = self.layout if self.layout.axes or not other.layout.axes else other.layout
        return Total(variables, layout, measures, tuple(levels))


def _common_meaning(a: Total, b: Total) -> tuple[Variables, Measures]:
    """A chunk of nulls alone has no type, so one without usable rows takes the other's."""
    if a.variables.measures != b.variables.measures or a.measures != b.measures:
        for empty, filled in ((b, a), (a, b)):
            if not empty.counts().any():
                typed = empty.variables._replace(measures=filled.variables.measures)
                return common_variables(filled.variables, typed), filled.measures
    return common_variables(a.variables, b.variables), a.measures.common(b.measures)


def _values_in(summaries: Summaries, shape: tuple[int, ...]) -> int:
    if shape:
        return summaries.designs.size + summaries.targets.size
    return summaries.stride * summaries.model.size  # Without the cost of cutting out the arrays.


def _merge(parts: list[Summaries], layout: Layout, pool: Pool) -> Summaries:
    if parts[0].model.size > MAX_SQUARE:
        rows = sum(int(part.head("height").max(initial=0)) for part in parts)
        check_square(min(rows, parts[0].model.size), "This fit")
    merged = merge_all(parts, pool)
    if not layout.shape:
        check_in_range(merged)
    return merged


def _pile_up(parts: list[Summaries], layout: Layout, pool: Pool) -> tuple[Summaries, ...]:
    """Merge each part into the one before, unless that has `_RADIX` times its rows or more."""
    pile: list[Summaries] = []
    for part in parts:
        while pile and pile[-1].head("count").max() < _RADIX * max(1, part.head("count").max()):
            part = _merge([pile.pop(), part], layout, pool)
        pile.append(part)
    return tuple(pile)


def _order(labels: Any, known: Any, what: str) -> list[int]:
    """Where each known column is among the labels; empty if there is nothing to move."""
    if labels is None or known is None or same_labels(labels, known):
        return []
    if len(labels) == len(known):
        with suppress(ValueError):
            if len(set(order := positions_by_name(labels, known, what))) == len(order):
                return order
    raise ValueError(
        f"{what} has the columns {as_text(labels)}, but before it had {as_text(known)}."
    )


def _order_of_fits(layout: Layout, known: Layout) -> list[int]:
    """Where each known fit is among those of the layout; empty if there is nothing to move."""
    shape, order = layout.shape, []
    if dimensions(layout.axes) and dimensions(known.axes):
        numbers = Values(np.arange(math.prod(shape)).reshape(shape), axes=layout.axes)
        arranged = by_name(numbers, "y", known.axes, "the earlier targets").array
        if not np.array_equal(arranged.ravel(), numbers.array.ravel()):
            order = arranged.ravel().tolist()
        shape = arranged.shape
    elif layout.axes and known.axes and len(shape) == 1 and shape == known.shape:
        order = _order(layout.axes[0].labels, known.axes[0].labels, "y")
    if shape != known.shape:
        raise ValueError(f"y has targets of shape {layout.shape}, but before it had {known.shape}.")
    return order


def _in_order_of(total: Total, other: Total, pool: Pool) -> Total:
    if order := _order_of_fits(other.layout, total.layout):
        other = other._replace(levels=((other.merged(pool).take(np.array(order)),),))
    variables, names = other.variables, total.variables.names
    if variables.names and names and variables.names != names:
        order = _order(np.array(variables.names, object), np.array(names, object), "X")
        measures = variables.measures and tuple(variables.measures[v] for v in order)
        other = other._replace(
            variables=variables._replace(names=names, measures=measures),
            levels=((with_variables_in(other.merged(pool), np.array(order), pool),),),
        )
    return other


class Chunk(NamedTuple):
    x: Any
    y: Any
    sample_weight: Any
    nan_policy: str
    first_row: int = 0  # For errors.
    axis: int | None = None
    first_series: tuple[int, ...] = ()  # For errors.


def summarise_chunk(kind: Kind, degree: int, chunk: Chunk, pool: Pool) -> Total | None:
    """None if it has no rows."""
    x, y, weight, policy, _, axis, _ = chunk
    plain = not axis and check_nan_policy(policy)
    if (
        plain
        and (quick := summarise_quickly(x, y, weight, kind == "polynomial", degree)) is not None
    ):
        measures = UNWEIGHTED if weight is None else WEIGHTED
        return Total(Variables(kind, quick.model.variables), _SINGLE, measures, ((quick,),))
    try:
        inputs = Inputs(kind, x, y, weight, policy, axis)
    except ValueError:
        # An empty list of rows cannot say how many columns it has.
        if all(isinstance(each, list | tuple) and not each for each in (x, y)):
            return None
        raise
    if inputs.count == 0:
        return None
    inputs.first_row = chunk.first_row
    inputs.first_series = chunk.first_series
    model = checked_model(inputs.variables.width, degree, inputs.count)
    source = Source(inputs, None, pool)
    return Total(inputs.variables, source.layout, inputs.measures, ((source.summarise(model),),))


def add(a: Total | None, b: Total | None, pool: Pool) -> Total | None:
    return b if a is None else a if b is None else a.plus(b, pool)


def _with_stride(part: Summaries, stride: int) -> Summaries:
    """With room for more rows of R, which only fits of several variables can lack."""
    more = stride - part.stride
    if not more:
        return part
    up_to_sizes = part.designs[:, : -part.stride * part.model.size]
    columns = np.pad(part.factors().transpose(0, 2, 1), [(0, 0), (0, 0), (0, more)])
    designs = [np.pad(up_to_sizes, [(0, 0), (0, more)]), columns.reshape(len(columns), -1)]
    targets = np.insert(part.targets, [part.stride] * more, 0, axis=1)
    return Summaries(part.model, stride, np.hstack(designs), targets, part.design_of)


def _interleave(parts: list[Summaries], places: Iterable[Integers]) -> Summaries:
    stride, count = max(part.stride for part in parts), sum(map(len, parts))
    parts = [_with_stride(part, stride) for part in parts]
    targets = np.empty((count, parts[0].targets.shape[1]))
    design_of = np.empty(count, np.int64)
    designs, used = [], 0
    shared: dict[bytes, int] = {}
    for part, fits in zip(parts, places, strict=True):
        # Series without gaps have the first design of each part. It is kept, and solved, once.
        first = used
        if part.design_of is not None:
            first = shared.setdefault(part.designs[0].tobytes(), used)
        repeated = int(first != used)
        own = part.design_numbers()
        design_of[fits] = np.where(own == 0, first, own + used - repeated)
        targets[fits] = part.targets
        designs.append(part.designs[repeated:])
        used += len(designs[-1])
    return Summaries(parts[0].model, stride, np.concatenate(designs), targets, design_of)


def side_by_side(
    totals: list[Total], places: Iterable[Integers], layout: Layout, pool: Pool
) -> Total:
    """Totals of different series as one. `places` has the flat numbers of the fits of each."""
    first = totals[0]
    for total in totals[1:]:
        variables, measures = _common_meaning(first, total)
        first = first._replace(variables=variables, measures=measures)
    summaries = _interleave([total.merged(pool) for total in totals], places)
    return first._replace(layout=layout, levels=((summaries,),))
