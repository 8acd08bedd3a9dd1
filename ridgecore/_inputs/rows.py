"""Check that the arguments of a call belong together, and bind them for the core."""

import copy
import math
from collections.abc import Callable
from typing import Any, Literal, TypeVar, get_args

import numpy as np

from ridgecore._bindings.arrays import Data
from ridgecore._bindings.protocols import Integers
from ridgecore._bindings.threads import BadValue
from ridgecore._inputs.alignment import (
    along_series,
    find_axis,
    is_one_column,
    require_samples,
    with_samples,
)
from ridgecore._inputs.arrays import read
from ridgecore._inputs.axes import Axes, Axis, check_same_samples, dimensions
from ridgecore._inputs.faults import Argument, describe_fault, variable_arguments
from ridgecore._inputs.frames import Frame
from ridgecore._inputs.labels import axis_of
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.libraries import frame_library
from ridgecore._inputs.measures import KIND_NAMES, Measures
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import (
    Columns,
    Kind,
    Variables,
    common_variables,
    open_table,
    polynomial_variable,
    read_variables,
    x_name,
)

Result = TypeVar("Result")
NanPolicy = Literal["raise", "omit", "propagate"]
_NAN_POLICIES = get_args(NanPolicy)


def check_nan_policy(policy: Any) -> str:
    if not isinstance(policy, str) or policy not in _NAN_POLICIES:
        raise ValueError(f"nan_policy must be one of {_NAN_POLICIES}, not {policy!r}.")
    return policy


def read_weights(sample_weight: Any) -> Values:
    weight = read(sample_weight, "sample_weight")
    if weight.measure.kind != "f":
        raise TypeError(f"sample_weight must hold numbers, not {KIND_NAMES[weight.measure.kind]}.")
    return weight


def sample_dimensions(kind: Kind, x: Axes | None) -> tuple[str, ...]:
    """Those in which x may have its samples. An x for each series does not tell."""
    return dimensions(x) if kind != "polynomial" or len(x or ()) == 1 else ()


def series_axes(axes: Axes | None, axis: int) -> Axes | None:
    """All but that of the samples."""
    return axes and tuple(Axis(each.name, each.labels) for each in axes[:axis] + axes[axis + 1 :])


class Inputs:
    """The data of a fit, checked in shape and labels but not yet in value. Samples are first."""

    first_row = 0  # Of these rows among all, for errors.
    first_series: tuple[int, ...] = ()  # Likewise, along each axis of the series.

    def __init__(
        self,
        kind: Kind,
        x: Any,
        y: Any,
        sample_weight: Any,
        nan_policy: str,
        axis: int | str | None = None,
        known: Variables | None = None,
    ) -> None:
        self.nan_policy = check_nan_policy(nan_policy)
        given_x = read(x, "x") if kind == "polynomial" else open_table(x)
        given_y = read(y, "y")
        shape = given_y.array.shape
        if not shape:
            raise ValueError(f"y must have an axis of samples, but it is the scalar {y!r}.")
        along = sample_dimensions(kind, given_x.axes) if isinstance(given_x, Values) else ()
        is_guess = axis is None and not along
        self.axis = axis = find_axis(axis, len(shape), given_y.axes, along)
        self.count = shape[axis]
        self.shape = shape[:axis] + shape[axis + 1 :]  # Of the series.
        self.series_axes = series_axes(given_y.axes, axis)
        self.y = given_y.samples_first(axis)
        self.own_x = False
        self.library = frame_library(y, x)
        if kind == "polynomial" and isinstance(given_x, Values) and given_x.axes:
            require_samples(given_x.axes, "x", given_y.axes, axis)
        self.x, rows, self.variables = self._read_x(kind, given_x, known)
        self.samples = {x_name(kind): rows, "y": self.y.axis(0)}  # What each calls its samples.
        self.weight = None
        if sample_weight is not None:
            weight = read_weights(sample_weight)
            if is_guess:  # The weights may know better where the samples lie.
                require_samples(weight.axes, "sample_weight", given_y.axes, axis)
            self.weight = self._along_y(weight, "sample_weight")
            self.samples["sample_weight"] = self.weight.axis(0)
        check_same_samples(self.samples)

    def _read_x(self, kind: Kind, x: Frame | Values, known: Variables | None) -> Columns:
        if isinstance(x, Values) and kind == "polynomial":
            x, variables = self._along_y(x, "x"), polynomial_variable(x)
            if known is not None:
                common_variables(known, variables)
            self.own_x = x.array.ndim > 1
            if self.own_x and self.series_axes is None:
                self.series_axes = series_axes(x.axes, 0)
            return Columns([x], x.axis(0), variables)
        columns = read_variables(kind, x, self.y.axis(0).name, known)
        if len(columns.values[0].array) != self.count:
            raise ValueError(
                f"X has {len(columns.values[0].array)} rows, "
                f"but y has {self.count} samples along axis {self.axis}."
            )
        return columns

    def _along_y(self, values: Values, name: str) -> Values:
        """An argument that is shared by all series or has y's shape, with its samples first."""
        if values.array.shape == (self.count,) and values.axes is None:
            return values
        axis, shape = self.axis, (*self.shape[: self.axis], self.count, *self.shape[self.axis :])
        wanted = with_samples(self.series_axes, axis, self.y.axis(0).name)
        values = along_series(values, name, wanted, axis, shape, "y")
        own = values.array.shape
        if own == (self.count, 1) and is_one_column(values, wanted):
            return values.reshaped(own[:1], (values.axis(0),))
        if own == shape:
            return values.samples_first(axis)
        if own == (self.count,):
            return values
        if len(own) == 1:
            message = f"{name} has {own[0]} samples, but y has {self.count} along axis {axis}."
            if own[0] in shape:
                message += f" If the samples lie along another, pass axis={shape.index(own[0])}."
            raise ValueError(message)
        raise ValueError(
            f"{name} has shape {own}. It must be one-dimensional, or have y's shape {shape}."
        )

    @property
    def layout(self) -> Layout:
        return Layout(self.shape, self.axis, None, self.series_axes or None, library=self.library)

    @property
    def measures(self) -> Measures:
        return Measures(self.y.measure, self.weight and self.weight.measure)

    def labelled_samples(self) -> Axis:
        """What y calls its samples, or else what another argument does."""
        axes = [self.samples["y"], *self.samples.values()]
        return next((axis for axis in axes if axis.name or axis.labels is not None), axes[0])

    def check_labels(self, **labels: Any) -> None:
        """For further arguments with a label for each row."""
        given = {name: axis_of(value, name) for name, value in labels.items() if value is not None}
        check_same_samples(self.samples | given)

    def bind(
        self, bounds: Integers | None = None, index: Integers | None = None, dealt: bool = False
    ) -> Data:
        """With `bounds`, each range of the rows (or of the `index` into them) is a group."""
        weight = None if self.weight is None else self.weight.view()
        return Data(
            list(map(Values.view, self.x)),
            self.y.view(),
            weight,
            self.nan_policy,
            self.own_x,
            bounds,
            index,
            dealt,
        )

    def series(self, number: int) -> "Inputs":
        """The data of one series."""
        one, key = copy.copy(self), (slice(None), *np.unravel_index(number, self.shape or 1))
        if self.shape:
            one.shape, one.own_x, one.y = (), False, self.y.part(key)
            one.x = [self.x[0].part(key)] if self.own_x else self.x
            if self.weight is not None and self.weight.array.ndim > 1:
                one.weight = self.weight.part(key)
        return one

    def reading_order(self, bounds: Integers | None) -> Integers:
        """The flat numbers of all fits, with series that are near in memory next to each other."""
        groups = 1 if bounds is None else len(bounds) - 1
        fits = np.arange(groups * math.prod(self.shape), dtype=np.int64)
        if len(self.shape) < 2:
            return fits
        axes = np.argsort([-abs(stride) for stride in self.y.array.strides[1:]], kind="stable")
        return fits.reshape(groups, *self.shape).transpose(0, *axes + 1).ravel()

    def explain_faults(self, function: Callable[[], Result]) -> Result:
        """Call a function that reads these rows, and say which value it refused, if any."""
        try:
            return function()
        except BadValue:
            raise self._fault() from None

    def _fault(self) -> ValueError:
        arguments = variable_arguments(self.variables, self.x, self.axis)
        arguments.append(Argument("y", self.y, self.axis))
        if self.weight is not None:
            arguments.append(Argument("sample_weight", self.weight, self.axis))
        refuse_nan = self.nan_policy == "raise"
        return describe_fault(arguments, refuse_nan, self.first_row, self.first_series)
