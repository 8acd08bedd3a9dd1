"""Match new x with the fits of a batch, and evaluate them there."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.arrays import Data
from ridgecore._bindings.caching import cached_property
from ridgecore._bindings.predict import fitted_values, response_norms, takes_scattered_rows
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.threads import BadValue
from ridgecore._inputs.alignment import along_series, by_name, require_samples, with_samples
from ridgecore._inputs.arrays import read
from ridgecore._inputs.axes import Axes, check_same_samples
from ridgecore._inputs.faults import Argument, describe_fault, variable_arguments
from ridgecore._inputs.groups import Groups
from ridgecore._inputs.labels import are_same, axis_of, meaning_of, one_label, positions_of
from ridgecore._inputs.measures import Measures
from ridgecore._inputs.options import non_negative
from ridgecore._inputs.rows import read_weights
from ridgecore._inputs.terms import check_derivative
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import (
    common_variables,
    open_table,
    polynomial_variable,
    read_variables,
)
from ridgecore._results.state import State

Item = TypeVar("Item", bound=np.generic)


class _Sorted(NamedTuple):
    """The rows of each of a fit's groups, as in a `Grouping`."""

    bounds: Integers | None = None
    rows: Integers | None = None


class Points:
    """Where to evaluate. Results are (series, rows) until `arranged`."""

    name = "x"  # Of a polynomial's argument.

    def __init__(self, state: State, x: Any, groups: Any, derivative: Any = 0) -> None:
        self.state = state
        layout, variables = state.setup.layout, state.setup.variables
        self.derivative = check_derivative(derivative, variables)
        if groups is not None and layout.groups is None:
            raise ValueError("groups was given, but this fit was made without groups.")
        self.series = layout.shape if groups is None else layout.shape[1:]
        self.wanted = with_samples(
            layout.axes if groups is None else layout.series_axes, layout.axis
        )
        self.own_x = False
        self.samples: tuple[int, ...]  # The shape that the rows take in results,
        self.sample_axes: Axes  # and what x calls its axes.
        if variables.kind == "polynomial":
            given = read(x, self.name)
            self._check_measure(given)
            self.x = [self._polynomial_x(given)]
        else:
            self.x, rows, _ = read_variables(variables.kind, open_table(x), known=variables)
            self.samples, self.sample_axes = self.x[0].array.shape[:1], (rows,)
        self.count = len(self.x[0].array)
        self.groups = None if groups is None else self._read_groups(groups)

    def _check_measure(self, x: Values) -> None:
        common_variables(self.state.setup.variables, polynomial_variable(x))

    def _along_series(self, values: Values, name: str, count: int) -> Values:
        axis = self.state.setup.layout.axis
        shape = (*self.series[:axis], count, *self.series[axis:])
        return along_series(values, name, self.wanted, axis, shape, "the fits")

    def _polynomial_x(self, x: Values) -> Values:
        if x.axes:
            require_samples(x.axes, self.name, self.wanted, self.state.setup.layout.axis)
            x = self._along_series(x, self.name, 0)
        shape, axis = x.array.shape, self.state.setup.layout.axis
        others = shape[:axis] + shape[axis + 1 :]
        if self.series and len(shape) > len(others) and others == self.series:
            self.own_x, self.samples, self.sample_axes = True, (shape[axis],), (x.axis(axis),)
            return x.samples_first(axis)
        if len(shape) == 2 and shape[1] == 1:
            shape = shape[:1]
        if self.series and len(shape) > 1:
            raise ValueError(
                f"{self.name} has shape {shape}. It must be one-dimensional, or have samples along "
                f"axis {axis} and the fits' shape {self.series} on the others."
            )
        self.samples, self.sample_axes = shape, tuple(map(x.axis, range(len(shape))))
        return x if x.array.ndim == 1 else x.reshaped((-1,))

    def _read_groups(self, groups: Any) -> Groups:
        before, now = self.state.setup.layout.group_meaning, meaning_of(groups, "groups")
        if before and now and before != now:
            raise ValueError(f"groups has {now}, but the fit was made with {before}.")
        if np.isscalar(groups) or not hasattr(groups, "__len__"):
            groups = np.broadcast_to(one_label(groups), self.count)
        elif len(self.samples) == 1:
            check_same_samples({"x": self.sample_axes[0], "groups": axis_of(groups, "groups")})
        return Groups(groups, self.count, "groups", False, self.state.setup.pool)

    @cached_property
    def _sorted(self) -> _Sorted:
        known = self.state.setup.layout.groups
        if self.groups is None or known is None:
            return _Sorted()
        found, bounds, index = self.groups.sorted()
        if not are_same(found, known):
            counts = np.zeros(len(known) + 1, np.int64)
            counts[positions_of(found, known) + 1] = bounds[1:] - bounds[:-1]
            bounds = counts.cumsum()
        return _Sorted(bounds, index)

    def _scattered_groups(self) -> Integers | None:
        """Each row's group, if that is quicker than sorting the rows."""
        groups, known = self.groups, self.state.setup.layout.groups
        if groups is None or known is None or self.count < len(known):
            return None
        if not (takes_scattered_rows(self.state.summaries) and groups.are_scattered):
            return None
        return groups.positions(known)

    def _beside_x(self, values: Values, name: str) -> Values:
        """A further argument about these points, with its samples last as in the results."""
        values = self._along_series(values, name, self.count)
        if self.series and values.array.ndim == len(self.series) + 1:
            axis, last = self.state.setup.layout.axis, len(self.series)
            values = values.transposed((*range(axis), *range(axis + 1, last + 1), axis))
        if len(self.samples) == 1 and values.array.ndim:
            check_same_samples({"x": self.sample_axes[0], name: values.axis(-1)})
        elif not self.series:
            values = by_name(values, name, self.sample_axes, "x")
        return values

    def weights(self, sample_weight: Any, allows_gaps: bool = False) -> Floats:
        """Those of measurements at these points, in the shape of the results."""
        given = read_weights(sample_weight)
        self.state.setup.measures.common(Measures(None, given.measure))
        weight = self._beside_x(given, "sample_weight")
        if allows_gaps:
            floats = weight.visible()
            weight = Values(np.where(np.isnan(floats), 0, floats))
        floats = non_negative(weight, "sample_weight")
        try:
            floats = np.broadcast_to(floats, self.series + self.samples)
        except ValueError:
            shape = given.array.shape
            raise ValueError(f"sample_weight has shape {shape}, which does not match x.") from None
        return floats.reshape(math.prod(self.series), self.count)

    def observed(self, y: Any) -> Floats:
        """A y for each result, which is NaN where it is masked."""
        given = read(y, "y")
        self.state.setup.measures.common(Measures(given.measure))
        floats = self._beside_x(given, "y").visible()
        if floats.shape != self.series + self.samples:
            wanted = self.arranged(np.broadcast_to(0.0, self.series + self.samples)).shape
            raise ValueError(f"y has shape {given.array.shape}, but predict gives {wanted} here.")
        if np.isinf(floats).any():
            listed = given if given.array.ndim else given.reshaped((1,))
            raise describe_fault([Argument("y", listed)], False)
        return floats.reshape(math.prod(self.series), self.count)

    def _evaluate(
        self, function: Callable[..., None], order: _Sorted, *coefficients: Any
    ) -> Floats:
        state = self.state
        views = [each.view() for each in self.x]
        data = Data(views, None, None, "omit", self.own_x, order.bounds, order.rows)
        out = np.empty((math.prod(self.series), self.count))
        if self.groups and len(self.groups.absent):
            out[:, self.groups.absent] = np.nan
        try:
            function(data, state.summaries, *coefficients, out, state.setup.pool, state.spares)
        except BadValue:
            arguments = variable_arguments(state.setup.variables, self.x, state.setup.layout.axis)
            if state.setup.variables.kind == "polynomial":
                arguments = [arguments[0]._replace(name=self.name)]
            raise describe_fault(arguments, False) from None
        return out

    def values(self) -> Floats:
        group_of = None if self.derivative else self._scattered_groups()
        order = self._sorted if group_of is None else _Sorted()
        function = partial(fitted_values, groups=group_of, derivative=self.derivative)
        return self._evaluate(function, order, self.state.solutions)

    def norms(self, z: Floats, z_of: Integers) -> Floats:
        """Of the values of several vectors of working coefficients, z[z_of[fit]] for each fit."""
        return self._evaluate(
            partial(response_norms, derivative=self.derivative), self._sorted, z, z_of
        )

    def for_each_row(self, per_fit: Floats) -> Floats:
        """A value of each fit, in a shape that broadcasts with the results."""
        bounds, index = self._sorted
        if bounds is None:
            return per_fit[:, None]
        by_group = per_fit.reshape(len(bounds) - 1, math.prod(self.series)).T
        out = np.full((len(by_group), self.count), np.nan)
        rows = slice(None) if index is None else index
        out[:, rows] = np.repeat(by_group, np.diff(bounds), axis=1)
        return out

    def arranged(self, results: NDArray[Item]) -> NDArray[Item]:
        """Put the samples back on their axis."""
        out = results.reshape(self.series + self.samples)
        if self.series and self.samples:
            axis, last = self.state.setup.layout.axis, len(self.series)
            return out.transpose(*range(axis), last, *range(axis, last))
        return out if out.ndim else out[()]
