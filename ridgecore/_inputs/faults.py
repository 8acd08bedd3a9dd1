"""The core only says that some value was refused. Find it, and say what to do."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ridgecore._inputs.objects import subscript
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import Variables

_CHUNK = 1 << 18  # Values converted at a time.


class Argument(NamedTuple):
    name: str
    values: Values  # Samples first.
    axis: int = 0  # Where the caller had the samples.
    column: int | None = None  # Of a frame.
    names: tuple[str, ...] | None = None  # Of a frame's columns.
    is_variables: bool = False  # Its columns belong to one row, not to separate fits.


def variable_arguments(variables: Variables, x: list[Values], axis: int) -> list[Argument]:
    if variables.kind == "polynomial":
        return [Argument("x", x[0], axis)]
    return [
        Argument("X", each, 0, column if each.array.ndim == 1 else None, variables.names, True)
        for column, each in enumerate(x)
    ]


def _spread(mask: np.ndarray, argument: Argument, like: np.ndarray) -> np.ndarray:
    """Which entries of `like` lie in rows that an argument's mask leaves out."""
    if mask.shape == like.shape and not argument.is_variables:
        return mask
    reduce = np.any if argument.is_variables else np.all
    rows = reduce(mask.reshape(len(mask), -1), axis=1)
    return np.asarray(rows).reshape(-1, *[1] * (like.ndim - 1))


def _first_fault(
    argument: Argument,
    arguments: Sequence[Argument],
    rows: slice,
    refuse_nan: bool,
    first_row: int,
    first_series: tuple[int, ...],
) -> tuple[int, str] | None:
    values = argument.values.floats(rows)
    bad = np.isinf(values)
    if argument.name == "sample_weight":
        bad |= values < 0
    if refuse_nan:
        missing = np.isnan(values)
        for other in arguments:
            if other.values.hidden is not None:
                missing &= ~_spread(other.values.hidden[rows], other, values)
            if other.name == "sample_weight":
                missing &= ~_spread(other.values.floats(rows) == 0, other, values)
        bad |= missing
    if argument.values.hidden is not None:
        bad &= ~argument.values.hidden[rows]
    if not bad.any():
        return None
    place = np.unravel_index(bad.argmax(), bad.shape)
    value, row, index = values[place], first_row + rows.start + int(place[0]), list(place[1:])
    if index and first_series and not argument.is_variables:
        index = list(np.add(index, first_series))
    index.insert(argument.axis if index else 0, row)
    where = subscript(argument.name, (*index, *[argument.column] * (argument.column is not None)))
    if argument.names:
        label = argument.names[index[1] if argument.column is None else argument.column]
        where = f"In column {label!r}, {where}"
    if np.isnan(value):
        shown = "nan" if argument.values.measure.kind == "f" else "NaT"
        return row, f'{where} is {shown}. Pass nan_policy="omit" to leave such rows out.'
    if argument.name == "sample_weight":
        return row, f"{where} is {value}. Weights must be finite and not negative."
    return row, f"{where} is {value}. Infinite values are refused; remove or mask them."


def describe_fault(
    arguments: Sequence[Argument],
    refuse_nan: bool,
    first_row: int = 0,
    first_series: tuple[int, ...] = (),
) -> ValueError:
    count = len(arguments[0].values.array)
    step = max(1, _CHUNK * count // sum(each.values.array.size for each in arguments))
    for start in range(0, count, step):
        rows = slice(start, start + step)
        faults = [
            _first_fault(each, arguments, rows, refuse_nan, first_row, first_series)
            for each in arguments
        ]
        if any(faults):
            return ValueError(min(filter(None, faults), key=lambda fault: fault[0])[1])
    return ValueError("The data held NaN or infinity, and changed while they were being read.")
