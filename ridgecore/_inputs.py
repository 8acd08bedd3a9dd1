"""Check that the arguments of a call belong together, and bind them for the engine."""

import copy
import math
import operator
from collections import Counter
from typing import Any, Literal, get_args

import numpy as np

from ridgecore._arrays import (
    KIND_NAMES,
    Integers,
    Values,
    as_values,
    frame_values,
    is_frame,
    library_of,
)
from ridgecore._engine.arrays import Data
from ridgecore._faults import Argument, describe_fault
from ridgecore._terms import Kind, Variables

NanPolicy = Literal["raise", "omit", "propagate"]
_NAN_POLICIES = get_args(NanPolicy)
_POLYNOMIAL = Variables("polynomial", 1)


def check_indexes(**arguments: Any) -> None:
    """Rows match by position, so pandas objects that label them differently are a mistake."""
    indexed = [
        (name, value.index)
        for name, value in arguments.items()
        if library_of(value) == "pandas" and hasattr(value, "index")
    ]
    for name, index in indexed[1:]:
        if len(index) == len(indexed[0][1]) and not index.equals(indexed[0][1]):
            raise ValueError(
                f"{indexed[0][0]} and {name} have different pandas indexes. "
                "Align them, or pass .to_numpy() to match rows by position."
            )


def _column_names(frame: Any) -> tuple[str, ...]:
    names = tuple(map(str, frame.columns))
    if len(set(names)) < len(names):
        raise ValueError(f"X has several columns named {Counter(names).most_common(1)[0][0]!r}.")
    return names


def _in_known_order(frame: Any, known: tuple[str, ...]) -> Any:
    labels = dict(zip(_column_names(frame), frame.columns, strict=True))
    if tuple(labels) == known:
        return frame
    missing = [name for name in known if name not in labels]
    if missing:
        raise ValueError(f"X has no column named {missing[0]!r}. The columns needed are {known}.")
    return frame[[labels[name] for name in known]]


def read_variables(
    kind: Kind, x: Any, known: Variables | None = None
) -> tuple[list[Values], Variables]:
    """With `known`, the variables must be the same ones; named columns may come in any order."""
    if kind == "polynomial":
        values = frame_values(x, "x") if is_frame(x) and x.shape[1] == 1 else [as_values(x, "x")]
        times = values[0].kind
        found = _POLYNOMIAL if times == "f" else Variables(kind, 1, None, times)
    else:
        names = None
        if is_frame(x):
            x = _in_known_order(x, known.names) if known and known.names else x
            values, names, shape = frame_values(x, "X"), _column_names(x), x.shape
        else:
            values = [as_values(x, "X")]
            shape = values[0].array.shape
        if len(shape) != 2 or shape[1] == 0:
            raise ValueError(
                f"X must have shape (samples, columns) with at least one column, not {shape}."
                + " For a single column, pass X[:, None]." * (len(shape) == 1)
            )
        found = Variables(kind, shape[1], names)
        if names or values[0].kind != "f":
            times = "".join(each.kind * math.prod(each.array.shape[1:]) for each in values)
            found = Variables(kind, shape[1], names, times if times.strip("f") else None)
    if known is not None and known is not found:
        check_same_variables(known, found)
    return values, found


def check_same_variables(known: Variables, found: Variables) -> None:
    if found.width != known.width:
        raise ValueError(f"X has {found.width} columns, but {known.width} were fitted.")
    if found.times != known.times:
        plain = "f" * known.width
        for label, now, before in zip(
            known.labels(), found.times or plain, known.times or plain, strict=True
        ):
            if now != before:
                name = "x" if known.kind == "polynomial" else f"Column {label!r} of X"
                raise TypeError(
                    f"{name} holds {KIND_NAMES[now]}, but the fit was made on {KIND_NAMES[before]}."
                    " Times and numbers do not mix."
                )


def check_nan_policy(policy: Any) -> str:
    if not isinstance(policy, str) or policy not in _NAN_POLICIES:
        raise ValueError(f"nan_policy must be one of {_NAN_POLICIES}, not {policy!r}.")
    return policy


def check_axis(axis: Any, ndim: int) -> int:
    if not hasattr(axis, "__index__"):
        raise TypeError(f"axis must be an integer, not {axis!r}.")
    if not -ndim <= axis < ndim:
        raise ValueError(f"axis is {axis}, but y has {ndim} dimension(s).")
    return operator.index(axis) % ndim


def _along_y(values: Values, name: str, shape: tuple[int, ...], axis: int) -> Values:
    """An argument that is shared by all series or has y's shape, with its samples first."""
    own = values.array.shape
    if own == shape:
        return values.samples_first(axis)
    if own == (shape[axis],):
        return values
    if own == (shape[axis], 1):
        return values.reshaped(own[:1])
    if len(own) == 1:
        raise ValueError(f"{name} has {own[0]} samples, but y has {shape[axis]} along axis {axis}.")
    raise ValueError(
        f"{name} has shape {own}. It must be one-dimensional, or have y's shape {shape}."
    )


class Inputs:
    """The data of a fit, checked in shape but not yet in value. Samples are on axis 0."""

    first_row = 0  # Of these rows among all, for errors.

    def __init__(
        self,
        kind: Kind,
        x: Any,
        y: Any,
        sample_weight: Any,
        nan_policy: str,
        axis: int = 0,
        known: Variables | None = None,
    ) -> None:
        self.nan_policy = check_nan_policy(nan_policy)
        self.x, self.variables = read_variables(kind, x, known)
        self.y = as_values(y, "y")
        shape = self.y.array.shape
        if not shape:
            raise ValueError(f"y must have an axis of samples, but it is the scalar {y!r}.")
        self.axis = axis = 0 if type(axis) is int and axis == 0 else check_axis(axis, len(shape))
        self.count = shape[axis]
        self.shape = shape[:axis] + shape[axis + 1 :]  # Of the series.
        self.own_x, self.weight = False, None
        if axis:
            self.y = self.y.samples_first(axis)
        if kind == "polynomial":
            self.x[0] = _along_y(self.x[0], "x", shape, axis)
            self.own_x = self.x[0].array.ndim > 1
        elif len(self.x[0].array) != self.count:
            raise ValueError(
                f"X has {len(self.x[0].array)} rows, "
                f"but y has {self.count} samples along axis {axis}."
            )
        if sample_weight is not None:
            weight = as_values(sample_weight, "sample_weight")
            if weight.kind != "f":
                raise TypeError(f"sample_weight must hold numbers, not {KIND_NAMES[weight.kind]}.")
            self.weight = _along_y(weight, "sample_weight", shape, axis)
        if not axis and (type(x) is not np.ndarray or type(y) is not np.ndarray):
            check_indexes(**{x_name(kind): x}, y=y, sample_weight=sample_weight)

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

    def reading_order(self, groups: int = 1) -> Integers:
        """The flat numbers of all fits, with series that are near in memory next to each other."""
        fits = np.arange(groups * math.prod(self.shape), dtype=np.int64)
        if len(self.shape) < 2:
            return fits
        axes = np.argsort([-abs(stride) for stride in self.y.array.strides[1:]], kind="stable")
        return fits.reshape(groups, *self.shape).transpose(0, *axes + 1).ravel()

    def fault(self) -> ValueError:
        arguments = variable_arguments(self.variables, self.x, self.axis)
        arguments.append(Argument("y", self.y, self.axis))
        if self.weight is not None:
            arguments.append(Argument("sample_weight", self.weight, self.axis))
        return describe_fault(arguments, self.nan_policy == "raise", self.first_row)


def x_name(kind: Kind) -> str:
    return "x" if kind == "polynomial" else "X"


def variable_arguments(variables: Variables, x: list[Values], axis: int) -> list[Argument]:
    if variables.kind == "polynomial":
        return [Argument("x", x[0], axis)]
    return [
        Argument("X", each, 0, column if each.array.ndim == 1 else None, variables.names, True)
        for column, each in enumerate(x)
    ]
