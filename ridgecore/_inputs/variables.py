"""The variables of a fit: read from x, remembered, and found again in a later x."""

from collections import Counter
from typing import Any, Literal, NamedTuple

import numpy as np

from ridgecore._inputs.arrays import read, read_columns
from ridgecore._inputs.axes import UNLABELLED, Axes, Axis, as_text, dimensions
from ridgecore._inputs.frames import Frame, as_frame
from ridgecore._inputs.measures import NUMBERS, Measure, common_measure
from ridgecore._inputs.series import is_series
from ridgecore._inputs.values import Values
from ridgecore._inputs.wrappers import unwrap

Kind = Literal["polynomial", "linear", "surface"]


class Variables(NamedTuple):
    """What x was, so that later calls can be matched with it."""

    kind: Kind
    width: int
    names: tuple[str, ...] | None = None  # Of the columns.
    measures: tuple[Measure, ...] | None = None  # None if all are plain numbers.
    dimension: str | None = None  # That the columns of an xarray object lay along.

    def labels(self) -> tuple[str, ...]:
        if self.kind == "polynomial":
            return ("x",)
        return self.names or tuple(f"x{v}" for v in range(self.width))

    def each_measure(self) -> tuple[Measure, ...]:
        return self.measures or (NUMBERS,) * self.width


class Columns(NamedTuple):
    """X as arrays of one or more columns each, with samples first."""

    values: list[Values]
    rows: Axis
    variables: Variables


_POLYNOMIAL = Variables("polynomial", 1)


def x_name(kind: Kind) -> str:
    return "x" if kind == "polynomial" else "X"


def polynomial_variable(x: Values) -> Variables:
    return _POLYNOMIAL if x.measure == NUMBERS else Variables("polynomial", 1, None, (x.measure,))


def open_table(X: Any) -> Frame | Values:
    """A frame's columns stay unread, since only some of them may be wanted."""
    if type(X) is not np.ndarray and (frame := as_frame(X, "X")):
        return frame
    table = read(X, "X")
    if table.array.ndim != 2:
        raise wrong_shape(table.array.shape, X)
    return table


def wrong_shape(shape: tuple[int, ...], X: Any) -> ValueError:
    if hasattr(type(X), "to_frame"):
        column = "X.to_frame()"
    elif dimensions(unwrap(X, "X").axes):
        column = 'X.expand_dims("column", axis=1)'
    else:
        column = "numpy.asarray(X)[:, None]" if is_series(X) or type(X) is list else "X[:, None]"
    return ValueError(
        f"X must have shape (samples, columns) with at least one column, not {shape}."
        + f" For a single column, pass {column}; for one row, transpose that." * (len(shape) == 1)
    )


def _holds_columns(axis: Axis, known: Variables) -> bool:
    if axis.name == known.dimension:
        return True
    return bool(axis.has_text() and known.names and known.names[0] in axis.labels)


def axis_of_rows(axes: Axes | None, samples: str | None, known: Variables | None) -> int:
    """Named dimensions may come in either order. `samples` is the one that y has its samples in."""
    if not axes or len(dimensions(axes)) != 2:
        return 0
    if samples is not None or known is None:
        return int(axes[1].name == samples)
    return int(not _holds_columns(axes[1], known) and _holds_columns(axes[0], known))


def _column_names(columns: Axis) -> tuple[str, ...] | None:
    if columns.labels is None:
        return None
    names = as_text(columns.labels)
    if len(set(names)) < len(names):
        raise ValueError(f"X has several columns named {Counter(names).most_common(1)[0][0]!r}.")
    return names


def _positions(names: tuple[str, ...], known: tuple[str, ...]) -> list[int]:
    positions = {name: at for at, name in enumerate(names)}
    for name in known:
        if name not in positions:
            raise ValueError(f"X has no column named {name!r}. The columns needed are {known}.")
    return [positions[name] for name in known]


def read_variables(
    kind: Kind, table: Frame | Values, samples: str | None = None, known: Variables | None = None
) -> Columns:
    """With `known`, the variables must be the same ones; named columns may come in any order."""
    if isinstance(table, Values) and table.is_plain() and table.array.shape[1]:
        found = Variables(kind, table.array.shape[1])
        if known is not None:
            common_variables(known, found)
        return Columns([table], UNLABELLED, found)
    if isinstance(table, Values):
        table = table.samples_first(axis_of_rows(table.axes, samples, known))
        rows, columns = table.axis(0), table.axis(1)
    else:
        rows, columns = table.rows, table.columns
    names, positions = _column_names(columns), None
    if known and known.names and names and names != known.names:
        names, positions = known.names, _positions(names, known.names)
    if isinstance(table, Frame):
        values = read_columns(table.select(positions) if positions else table, "X")
    else:
        values = [table.part((slice(None), at)) for at in positions] if positions else [table]
    widths = [1 if each.array.ndim == 1 else each.array.shape[1] for each in values]
    if not any(widths):
        raise wrong_shape((len(values[0].array) if values else 0, 0), None)
    measures = None
    if any(each.measure != NUMBERS for each in values):
        repeated = ([each.measure] * width for each, width in zip(values, widths, strict=True))
        measures = tuple(measure for run in repeated for measure in run)
    found = Variables(kind, sum(widths), names, measures, columns.name)
    if known is not None:
        common_variables(known, found)
    return Columns(values, rows, found)


def common_variables(known: Variables, found: Variables) -> Variables:
    """All that the two say about variables in the same order. Raises if they disagree."""
    if found == known:
        return known
    by_name = known.names and found.names
    if known.dimension and found.dimension and known.dimension != found.dimension and not by_name:
        raise ValueError(
            f"X has its columns along {found.dimension!r}, but before they lay along "
            f"{known.dimension!r}."
        )
    if found.width != known.width:
        raise ValueError(f"X has {found.width} columns, but {known.width} were fitted.")
    measures = known.measures
    if found.measures != known.measures:
        names = (known if known.names else found).labels()
        titles = names if known.kind == "polynomial" else [f"Column {n!r} of X" for n in names]
        common = map(common_measure, known.each_measure(), found.each_measure(), titles)
        measures = tuple(common)
    names_of_either, dimension = known.names or found.names, known.dimension or found.dimension
    return Variables(known.kind, known.width, names_of_either, measures, dimension)
