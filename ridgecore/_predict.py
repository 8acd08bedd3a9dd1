"""Match new x with the fits of a batch, and evaluate them there."""

import math
from typing import Any

import numpy as np

from ridgecore._arrays import Floats, Integers, Values
from ridgecore._engine.arrays import Data
from ridgecore._engine.predict import evaluate
from ridgecore._engine.threads import BadValue
from ridgecore._faults import describe_fault
from ridgecore._groups import group_rows
from ridgecore._inputs import check_indexes, read_variables, variable_arguments
from ridgecore._labels import one_label, positions_of
from ridgecore._state import Z_OFFSET, State


class Points:
    """Where to evaluate. Results are (series, rows) until `arranged`."""

    def __init__(self, state: State, x: Any, groups: Any) -> None:
        self.state, layout = state, state.setup.layout
        self.x, _ = read_variables(state.setup.variables.kind, x, state.setup.variables)
        if groups is not None and layout.groups is None:
            raise ValueError("groups was given, but this fit was made without groups.")
        self.series = layout.shape if groups is None else layout.shape[1:]
        self.own_x = False
        self.samples = self.x[0].array.shape[:1]  # The shape that the rows take in results.
        if state.setup.variables.kind == "polynomial":
            self.x = [self._polynomial_x(self.x[0])]
        self.count = len(self.x[0].array)
        self.bounds: Integers | None = None
        self.index: Integers | None = None
        self.unlabelled = np.empty(0, np.int64)
        if groups is not None and layout.groups is not None:
            check_indexes(x=x, groups=groups)
            labels = groups
            if np.isscalar(groups) or not hasattr(groups, "__len__"):
                labels = np.broadcast_to(one_label(groups), self.count)
            found, bounds, self.index, self.unlabelled = group_rows(
                labels, self.count, "groups", False
            )
            counts = np.zeros(len(layout.groups) + 1, np.int64)
            counts[positions_of(found, layout.groups) + 1] = bounds[1:] - bounds[:-1]
            self.bounds = counts.cumsum()

    def _polynomial_x(self, x: Values) -> Values:
        shape, axis = x.array.shape, self.state.setup.layout.axis
        others = shape[:axis] + shape[axis + 1 :]
        if self.series and len(shape) > len(others) and others == self.series:
            self.own_x, self.samples = True, (shape[axis],)
            return x.samples_first(axis)
        if len(shape) == 2 and shape[1] == 1:
            shape = shape[:1]
        if self.series and len(shape) > 1:
            raise ValueError(
                f"x has shape {shape}. It must be one-dimensional, or have samples along axis "
                f"{axis} and the fits' shape {self.series} on the others."
            )
        self.samples = shape
        return x if x.array.ndim == 1 else x.reshaped((-1,))

    def evaluate(self, z: Floats, offset: int, z_of: Integers | None) -> Floats:
        state = self.state
        views = [each.view() for each in self.x]
        data = Data(views, None, None, "omit", self.own_x, self.bounds, self.index)
        out = np.empty((math.prod(self.series), self.count))
        if len(self.unlabelled):
            out[:, self.unlabelled] = np.nan
        try:
            if len(z):
                evaluate(data, state.summaries, z, offset, z_of, out, state.setup.pool)
        except BadValue:
            arguments = variable_arguments(state.setup.variables, self.x, state.setup.layout.axis)
            raise describe_fault(arguments, False) from None
        return out

    def values(self) -> Floats:
        return self.evaluate(self.state.solutions, Z_OFFSET, None)

    def for_each_row(self, per_fit: Floats) -> Floats:
        """A value of each fit, in a shape that broadcasts with the results."""
        if self.bounds is None:
            return per_fit[:, None]
        by_group = per_fit.reshape(len(self.bounds) - 1, math.prod(self.series)).T
        out = np.full((len(by_group), self.count), np.nan)
        rows = slice(None) if self.index is None else self.index
        out[:, rows] = np.repeat(by_group, np.diff(self.bounds), axis=1)
        return out

    def arranged(self, results: Floats) -> Floats:
        """Put the samples back on their axis."""
        out = results.reshape(self.series + self.samples)
        if self.series and self.samples:
            axis, last = self.state.setup.layout.axis, len(self.series)
            return out.transpose(*range(axis), last, *range(axis, last))
        return out if out.ndim else out[()]
