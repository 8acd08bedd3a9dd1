"""A running sum of summaries, which accumulators and Dask share. It is never changed in place."""

from typing import Any, NamedTuple

import numpy as np

from ridgecore._arrays import is_frame
from ridgecore._engine.limits import MAX_SQUARE
from ridgecore._engine.merging import merge_all
from ridgecore._engine.model import HEAD, Summaries
from ridgecore._engine.quick import summarise_quickly
from ridgecore._inputs import Inputs, check_nan_policy, check_same_variables
from ridgecore._source import Source, fit_one
from ridgecore._terms import Kind, Variables, check_square, checked_model, term_factors
from ridgecore._threads import Pool

# Summaries wait until this many of like size can be merged at once. The tree that results keeps
# rounding from growing with the number of chunks, and spreads the cost of a merge.
_RADIX = 16
_MOST_WAITING_VALUES = 1 << 15  # Larger summaries do not wait, so that few copies are kept.


class Total(NamedTuple):
    variables: Variables
    shape: tuple[int, ...]  # Of the targets.
    target_names: tuple[str, ...] | None
    weighted: bool
    levels: tuple[tuple[Summaries, ...], ...]

    def parts(self) -> list[Summaries]:
        return [part for level in self.levels for part in level]

    def merged(self, pool: Pool) -> Summaries:
        parts = self.parts()
        return parts[0] if len(parts) == 1 else _merge(parts, pool)

    def counts(self) -> np.ndarray:
        counts = sum(part.head("count") for part in self.parts())
        return np.asarray(counts, np.int64)

    def plus(self, other: "Total", pool: Pool) -> "Total":
        if other.shape != self.shape:
            raise ValueError(
                f"y has targets of shape {other.shape}, but before it had {self.shape}."
            )
        if other.variables != self.variables or other.target_names != self.target_names:
            other = _in_order_of(self, other, pool)
        levels, waiting = list(self.levels), other.levels
        first = waiting[-1][0]
        if _values_in(first, self.shape) > _MOST_WAITING_VALUES:
            levels, waiting = [_pile_up(self.parts() + other.parts(), pool)], ()
        height = 0
        carry: tuple[Summaries, ...] = ()
        while carry or height < len(waiting):
            if height == len(levels):
                levels.append(())
            level = levels[height] + carry + (waiting[height] if height < len(waiting) else ())
            carry = (_merge(list(level), pool),) if len(level) >= _RADIX else ()
            levels[height], height = () if carry else level, height + 1
        return Total(
            self.variables if self.variables.names else other.variables,
            self.shape,
            self.target_names or other.target_names,
            self.weighted or other.weighted,
            tuple(levels),
        )


def _values_in(summaries: Summaries, shape: tuple[int, ...]) -> int:
    if shape:
        return summaries.designs.size + summaries.targets.size
    return summaries.stride * summaries.model.size  # Without the cost of cutting out the arrays.


def _merge(parts: list[Summaries], pool: Pool) -> Summaries:
    if parts[0].model.size > MAX_SQUARE:
        rows = sum(int(part.head("height").max(initial=0)) for part in parts)
        check_square(min(rows, parts[0].model.size), "This fit")
    return merge_all(parts, pool)


def _pile_up(parts: list[Summaries], pool: Pool) -> tuple[Summaries, ...]:
    """Merge each part into the one before, unless that has `_RADIX` times its rows or more."""
    pile: list[Summaries] = []
    for part in parts:
        while pile and pile[-1].head("count").max() < _RADIX * max(1, part.head("count").max()):
            part = _merge([pile.pop(), part], pool)
        pile.append(part)
    return tuple(pile)


def _order(names: tuple[str, ...] | None, known: tuple[str, ...] | None, what: str) -> list[int]:
    """Where each known name is among the names; empty if there is nothing to move."""
    if not names or not known or names == known:
        return []
    if sorted(names) != sorted(known) or len(set(names)) < len(names):
        raise ValueError(f"{what} has the columns {names}, but before it had {known}.")
    return [names.index(name) for name in known]


def _with_variables_in(order: list[int], summaries: Summaries, pool: Pool) -> Summaries:
    model = summaries.model
    copy = summaries.take(np.arange(len(summaries)))
    nodes = copy.designs[:, len(HEAD) :][:, : 2 * model.variables * (model.degree + 1)]
    nodes[:] = nodes.reshape(len(nodes), 2, model.variables, -1)[:, :, order].reshape(nodes.shape)
    terms = {factors: k for k, factors in enumerate(term_factors(model.variables, model.degree))}
    columns = [terms[tuple(sorted(order[v] for v in factors))] for factors in terms]
    copy.factors()[:] = copy.factors()[:, :, columns]
    return merge_all([copy], pool)  # Which makes R triangular again.


def _in_order_of(total: Total, other: Total, pool: Pool) -> Total:
    variables = other.variables
    if order := _order(variables.names, total.variables.names, "X"):
        times = variables.times and "".join(variables.times[v] for v in order)
        variables = variables._replace(names=total.variables.names, times=times)
        other = other._replace(levels=((_with_variables_in(order, other.merged(pool), pool),),))
    check_same_variables(total.variables, variables)
    if order := _order(other.target_names, total.target_names, "y"):
        other = other._replace(levels=((other.merged(pool).take(np.array(order)),),))
    return other._replace(variables=variables)


class Chunk(NamedTuple):
    x: Any
    y: Any
    sample_weight: Any
    nan_policy: str
    first_row: int = 0  # For errors.
    axis: int = 0


def summarise_chunk(kind: Kind, degree: int, chunk: Chunk, pool: Pool) -> Total | None:
    """None if it has no rows."""
    x, y, weight, policy, _, axis = chunk
    plain = axis == 0 and check_nan_policy(policy)
    if (
        plain
        and (quick := summarise_quickly(x, y, weight, kind == "polynomial", degree)) is not None
    ):
        return Total(
            Variables(kind, quick.model.variables), (), None, weight is not None, ((quick,),)
        )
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
    model = checked_model(inputs.variables.width, degree, inputs.count)
    named = inputs.shape and not axis and is_frame(y)
    names = tuple(map(str, y.columns)) if named else None
    if inputs.shape:
        summaries = Source(inputs, None, pool).summarise(model)
    else:
        summaries = fit_one(inputs, model, None, 0.0, pool)[0]
    return Total(inputs.variables, inputs.shape, names, weight is not None, ((summaries,),))


def add(a: Total | None, b: Total | None, pool: Pool) -> Total | None:
    return b if a is None else a if b is None else a.plus(b, pool)
