"""Data in any container becomes `Values`. Every argument that holds numbers is read here."""

import itertools
from collections import deque
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.arrays import PAIR
from ridgecore._inputs.alignment import by_name
from ridgecore._inputs.axes import UNLABELLED, Axes, Axis, check_same_samples
from ridgecore._inputs.frames import Frame, as_frame
from ridgecore._inputs.libraries import library_of, refuse_dask
from ridgecore._inputs.measures import Measure
from ridgecore._inputs.objects import from_objects, subscript
from ridgecore._inputs.series import from_series, is_series
from ridgecore._inputs.times import as_ticks
from ridgecore._inputs.values import Values, reaches_inexact_integers, stacked
from ridgecore._inputs.wrappers import Unwrapped, split_mask, unwrap

_SEQUENCES = (list, tuple, deque)
_MOST_AXES = 64  # NumPy's limit, which also ends a list that holds itself.


class ComplexValues(TypeError):
    """Apart from other dtypes, since `polyfit` hands these on to NumPy."""


def read(value: Any, name: str) -> Values:
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return Values(value)
    if type(value) is Values:
        return value
    if type(value) is float:
        return Values(np.array(value))
    if isinstance(value, _SEQUENCES) and not isinstance(value, Unwrapped):
        return _read_sequence(value, name)
    given = unwrap(value, name)
    if frame := as_frame(given.data, name):
        return _read_frame(frame, name)
    if is_series(given.data):
        return _read_series(given, name)
    return _read_array(given, name)


def index_of(value: Any) -> Axes | None:
    """The axes of a pandas series."""
    if library_of(value) == "pandas" and hasattr(type(value), "index"):
        return (Axis(labels=value.index, is_row_index=True),)
    return None


def read_columns(frame: Frame, name: str) -> list[Values]:
    """A frame's columns, in one array if that costs no large copy, and otherwise one by one."""
    if (array := frame.as_one_array()) is not None:
        return [Values(array)]
    columns = []
    for label, series in zip(frame.columns.labels.tolist(), frame.series(), strict=True):
        title = f"{name}[{label!r}]"
        column = read(from_series(series, title), title)
        if column.array.ndim != 1:
            raise TypeError(
                f"{title} holds several values in each row. Give each its own column, "
                "or pass that column alone as an array."
            )
        columns.append(column)
    return columns


def _read_frame(frame: Frame, name: str) -> Values:
    columns = read_columns(frame, name) or [Values(np.empty((0, 0)))]
    if columns[0].array.ndim == 2:
        values = columns[0]
    elif len(columns) == 1:
        values = columns[0].reshaped((-1, 1))
    else:
        values = stacked(columns, name, axis=1)
    return values._replace(axes=(frame.rows, frame.columns))


def _read_series(given: Unwrapped, name: str) -> Values:
    values = read(from_series(given.data, name), name)
    axes = given.axes or index_of(given.data)
    measure = values.measure
    if given.measure.unit and measure.kind == "f":
        measure = given.measure
    return Values(values.array, values.hidden, values.ticks, measure, axes)


def _leaf_types(items: Any) -> set[type]:
    """Of all that nested sequences hold."""
    leaves: set[type] = set()
    for _ in range(_MOST_AXES):
        kinds = set(map(type, items))
        nested = {kind for kind in kinds if issubclass(kind, _SEQUENCES)}
        leaves |= kinds - nested
        if not nested:
            break
        inner = items if nested == kinds else (item for item in items if type(item) in nested)
        items = list(itertools.chain.from_iterable(inner))
    return leaves


def _may_describe_itself(kind: type) -> bool:
    plain = kind is np.ndarray or issubclass(kind, np.generic)
    return not plain and hasattr(kind, "__array__")


def _read_sequence(items: Any, name: str) -> Values:
    kinds = _leaf_types(items)
    if any(map(_may_describe_itself, kinds)):
        return _read_items(items, name)
    try:
        array = np.asarray(items, float if kinds == {float} else None)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None
    has_integers = any(issubclass(kind, int | np.integer | np.ndarray) for kind in kinds)
    if has_integers and array.dtype.kind == "f" and reaches_inexact_integers(array):
        array = np.asarray(items, object)
    return read(array, name)


def _read_items(items: Any, name: str) -> Values:
    """NumPy would strip each item of its mask, its unit and its labels."""
    names = [subscript(name, (at,)) for at in range(len(items))]
    parts = list(map(read, items, names))
    first = next((at for at, part in enumerate(parts) if part.axes), None)
    if first is None:
        return stacked(parts, name)
    axes = parts[first].axes or ()
    wanted = (Axis(axes[0].name), *axes[1:])
    for at, part in enumerate(parts):
        if part.array.ndim == len(axes):
            parts[at] = by_name(part, names[at], wanted, names[first])
            check_same_samples({names[first]: axes[0], names[at]: parts[at].axis(0)})
    return stacked(parts, name)._replace(axes=(UNLABELLED, *axes))


def refuse_containers(data: Any, name: str) -> None:
    refuse_dask(data, name)
    library = library_of(data)
    if library == "sparse":
        raise TypeError(f"{name} is sparse ({type(data).__name__}). Pass a dense array.")
    if library in ("polars", "narwhals") and hasattr(type(data), "over"):
        raise TypeError(
            f"{name} is an expression, which holds no data. Pass frame.select(expression)."
        )


def _refuse_dtype(array: NDArray[Any], name: str) -> TypeError:
    if array.dtype.names:
        return TypeError(
            f"{name} holds records with the fields {array.dtype.names}. "
            "Pass one field, or a data frame."
        )
    first = f", such as {array.item(0)!r}" if array.size else ""
    held = {"c": "complex values", **dict.fromkeys("UST", "strings")}.get(array.dtype.kind)
    error = ComplexValues if array.dtype.kind == "c" else TypeError
    return error(f"{name} must hold real numbers or times, not {held or array.dtype}{first}.")


def _read_array(given: Unwrapped, name: str) -> Values:
    data, calendar = given.data, ""
    refuse_containers(data, name)
    if isinstance(data, range) and max(abs(data.start), abs(data.stop)) < 2**63:
        data = np.arange(data.start, data.stop, data.step)
    array, hidden = split_mask(data, given.fills)
    if array.dtype.kind == "O":
        visible = array if hidden is None else np.where(hidden, np.array(None), array)
        array, calendar = from_objects(visible, name)
    if array.dtype.kind in "Mm":
        ticks, per_second = as_ticks(array, name)
        measure = Measure(array.dtype.kind, calendar, binding=bool(calendar))
        return Values(ticks, hidden, per_second, measure, given.axes)
    if array.dtype.kind not in "fiub" and array.dtype != PAIR:
        raise _refuse_dtype(array, name)
    return Values(array, hidden, 0, given.measure, given.axes)
