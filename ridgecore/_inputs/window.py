"""Which rows each window of a rolling fit holds."""

import math
import numbers
import operator
from dataclasses import KW_ONLY, dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ridgecore._bindings.protocols import Integers
from ridgecore._bindings.rolling import Edges
from ridgecore._inputs.arrays import read
from ridgecore._inputs.axes import check_same_samples
from ridgecore._inputs.options import check_flag
from ridgecore._inputs.rows import Inputs
from ridgecore._inputs.times import NAT, is_time
from ridgecore._inputs.values import Values

_FARTHEST = 2**63 - 1  # In rows or ticks.


def _check_count(value: Any, name: str, hint: str = "") -> int:
    if isinstance(value, bool | np.timedelta64) or not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be a whole number of rows, not {value!r}.{hint}")
    if operator.index(value) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}.")
    return min(operator.index(value), _FARTHEST)


def _seconds_per_tick(values: Values) -> Fraction:
    ticks = Fraction(values.ticks or -1)
    return 1 / ticks if ticks > 0 else -ticks


def _read_span(size: Any) -> Values:
    if isinstance(size, str):
        raise TypeError(
            f"size must be a number or a duration, not {size!r}. "
            'Pass such as numpy.timedelta64(30, "D") or pandas.Timedelta("30D").'
        )
    span = read(size, "size")
    if span.array.ndim or span.measure.kind == "M" or span.array.dtype == bool:
        raise TypeError(f"size must be one number or duration, not {size!r}.")
    if not 0 < span.floats() < math.inf:
        raise ValueError(f"size must be a finite span above 0, not {size!r}.")
    return span


@dataclass(frozen=True, eq=False)
class Window:
    """The rows that each fit of `rolling_linear` or `rolling_polynomial` uses, as in pandas.

    Parameters
    ----------
    size
        A number of rows or, with `by`, a span of it. None is every row so far.
    by
        An ascending number or time for each row. A window then holds the rows up to its own that
        are less than `size` before it.
    center
        Put a window's own row in its middle, not at its end.
    min_samples
        With fewer usable rows a window is ``EMPTY``. The default is `size` for a number of rows,
        and the number of terms for other windows or under ``nan_policy="omit"``.
    """

    size: Any = None
    _: KW_ONLY
    by: ArrayLike | None = None
    center: bool = False
    min_samples: int | None = None

    def __post_init__(self) -> None:
        if check_flag(self.center, "center") and self.size is None:
            raise ValueError("A window of every row so far has no middle. Give it a size.")
        if self.min_samples is not None:
            _check_count(self.min_samples, "min_samples")
        if self.size is None:
            return
        if self.by is not None:
            _read_span(self.size)
            return
        is_span = is_time(self.size) or isinstance(self.size, float | str)
        hint = " For a span, pass Window(size, by=...) with a number or time for each row."
        size = _check_count(self.size, "A window's size", hint * is_span)
        if (self.min_samples or 0) > size:
            raise ValueError(f"min_samples is {self.min_samples}, but windows have {size} rows.")


def check_window(window: Any) -> Window:
    if window is None:
        raise TypeError("window is None. For every row so far, pass Window().")
    return window if isinstance(window, Window) else Window(window)


def _read_by(by: Any, inputs: Inputs) -> Values:
    values = read(by, "by")
    if values.array.shape != (inputs.count,):
        raise ValueError(
            f"by has shape {values.array.shape}, but there are {inputs.count} samples."
        )
    check_same_samples(inputs.samples | {"by": values.axis(0)})
    return values


def _sorted_keys(by: Values, bounds: Integers, index: Integers | None) -> NDArray[Any]:
    """int64 or float64, in the order of the groups."""
    keys = by.array
    if keys.dtype.kind == "u" and keys.itemsize == 8:
        keys = (keys ^ np.uint64(2**63)).view(np.int64)  # Only differences matter.
    elif keys.dtype.kind not in "iubf":
        keys = by.floats()
    keys = np.require(keys, float if keys.dtype.kind == "f" else np.int64, ["C", "A"])
    missing = keys == NAT if by.ticks else ~np.isfinite(keys)
    if by.hidden is not None:
        missing |= by.hidden
    if index is not None:
        keys, missing = keys[index], missing[index]
    rows = range(len(keys)) if index is None else index
    if missing.any():
        raise ValueError(
            f"by[{rows[missing.argmax()]}] is missing or infinite, so that row is in no window. "
            "Leave it out."
        )
    falls = keys[1:] < keys[:-1]
    falls[bounds[1:-1] - 1] = False
    if falls.any():
        at = falls.argmax()
        within = " within each group" * (len(bounds) > 2)
        raise ValueError(
            f"by must ascend{within}, but by[{rows[at + 1]}] is less than by[{rows[at]}]. "
            "Sort the rows by it."
        )
    return keys


def _span_of(size: Any, by: Values) -> Fraction:
    """In the units of by's array."""
    span = _read_span(size)
    if by.measure.kind == "f":
        agrees = span.measure.agrees_with(by.measure)
    else:
        agrees = span.measure.kind == "m"
    if not agrees:
        raise TypeError(
            f"by holds {by.measure}, but size is {size!r}. A span of times is a duration, "
            "and one of numbers is in their unit. To count rows, leave out by."
        )
    length = span.array.item() if span.array.dtype.kind in "iu" else float(span.floats())
    return Fraction(length) * _seconds_per_tick(span) / _seconds_per_tick(by)


def min_samples_of(window: Window, nan_policy: str, terms: int) -> int:
    counts_rows = window.size is not None and window.by is None and nan_policy != "omit"
    default = window.size if counts_rows else max(terms, 1)
    return min(operator.index(window.min_samples or default), _FARTHEST)


def edges_of(window: Window, inputs: Inputs, bounds: Integers, index: Integers | None) -> Edges:
    """For the rows of these groups."""
    if window.by is not None:
        by = _read_by(window.by, inputs)
        keys = _sorted_keys(by, bounds, index)
    if window.size is None:
        return Edges(None, _FARTHEST, 0, window.center)
    if window.by is None:
        others = min(operator.index(window.size), _FARTHEST) - 1
        ahead = others // 2 if window.center else 0
        return Edges(None, others - ahead, ahead, window.center)
    span = _span_of(window.size, by) / (2 if window.center else 1)
    if keys.dtype.kind == "f":
        epsilon = max(
            np.finfo(each).eps for each in (by.array.dtype, keys.dtype) if each.kind == "f"
        )
        return Edges(keys, float(span), float(span), window.center, float(epsilon))
    span = min(span, Fraction(_FARTHEST))
    return Edges(keys, math.ceil(span) - 1, math.floor(span), window.center)
