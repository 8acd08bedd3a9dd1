"""Data as users hold it becomes views that the engine reads in place."""

import datetime
import functools
import math
import numbers
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._engine.arrays import View
from ridgecore._engine.protocols import Floats as Floats
from ridgecore._engine.protocols import Integers as Integers

# Ticks per second or, if negative, seconds per tick.
_TICKS = {"W": -604800, "D": -86400, "h": -3600, "m": -60, "s": -1, "generic": -1} | {
    unit: 1000**power for power, unit in enumerate(["ms", "us", "ns", "ps", "fs", "as"], 1)
}
_SMALL_FRAME = 1 << 17  # Values that are copied sooner than pandas hands out their columns.
_TINY_FRAME = 1 << 11  # And sooner than it lists their dtypes.
KIND_NAMES = {"f": "numbers", "M": "dates", "m": "durations"}


class Values(NamedTuple):
    """One array of an argument. Times are int64."""

    array: NDArray[Any]
    hidden: NDArray[np.bool_] | None = None
    ticks: float = 0
    kind: str = "f"  # A key of KIND_NAMES.

    def reshaped(self, shape: tuple[int, ...]) -> "Values":
        hidden = None if self.hidden is None else self.hidden.reshape(shape)
        return Values(self.array.reshape(shape), hidden, self.ticks, self.kind)

    def samples_first(self, axis: int) -> "Values":
        if axis == 0 or self.array.ndim == 1:
            return self
        order = axis, *range(axis), *range(axis + 1, self.array.ndim)
        hidden = None if self.hidden is None else self.hidden.transpose(order)
        return Values(self.array.transpose(order), hidden, self.ticks, self.kind)

    def part(self, key: tuple[Any, ...]) -> "Values":
        hidden = None if self.hidden is None else self.hidden[key]
        return Values(self.array[key], hidden, self.ticks, self.kind)

    def view(self) -> View:
        return View(self.array, self.hidden, self.ticks)

    def floats(self, rows: Any = ...) -> Floats:
        """A converted copy of some rows, with NaN for NaT but the mask not applied."""
        part = self.array[rows]
        with np.errstate(over="ignore"):
            out = np.array(part, dtype=np.float64)
        if self.ticks:
            out = out / self.ticks if self.ticks > 0 else out * -self.ticks
            out = np.where(part == np.iinfo(np.int64).min, np.nan, out)
        return out


def library_of(value: object) -> str:
    """Which array library a value comes from, without importing any."""
    return _library_of(type(value))  # type: ignore[arg-type]


@functools.lru_cache(maxsize=64)
def _library_of(own: type) -> str:
    for kind in own.__mro__:
        library = kind.__module__.partition(".")[0]
        if library in ("pandas", "polars", "dask", "scipy", "sparse"):
            return library
    return ""


def is_frame(value: object) -> bool:
    kind = type(value)  # Asking these objects themselves for an attribute that they lack is slow.
    known = library_of(value) in ("pandas", "polars")
    return known and hasattr(kind, "columns") and hasattr(kind, "shape")


def subscript(name: str, index: tuple[Any, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def _from_pandas(series: Any) -> NDArray[Any]:
    dtype = series.dtype
    if not isinstance(dtype, np.dtype):
        if dtype.kind in "biuf":
            return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
        if hasattr(dtype, "tz"):
            return np.asarray(series.to_numpy(dtype.base))
    # NumPy's own conversion first asks for several attributes, which takes these libraries long.
    return np.asarray(series.to_numpy())


def is_missing(item: object) -> bool:
    return item is None or type(item).__name__ in ("NAType", "NaTType") or bool(item != item)


def from_time_object(item: Any) -> np.datetime64 | np.timedelta64:
    if hasattr(item, "to_numpy"):
        item = item.to_numpy()
    elif getattr(item, "tzinfo", None):
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return np.timedelta64(item)
    return np.datetime64(item)


def _from_objects(array: NDArray[Any], name: str) -> NDArray[Any]:
    times = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
    present = [(index, item) for index, item in np.ndenumerate(array) if not is_missing(item)]
    if not present and any(type(item).__name__ == "NaTType" for item in array.flat):
        return np.full(array.shape, "NaT", "M8[s]")
    timed = bool(present) and isinstance(present[0][1], times)
    items: list[Any] = []
    for index, item in present:
        real = isinstance(item, numbers.Number | np.bool_) and not isinstance(item, complex)
        if isinstance(item, times) != timed or not (timed or real):
            wanted = "a time like the first" if timed else "a real number"
            raise TypeError(f"{subscript(name, index)} is {item!r}, which is not {wanted}.")
        try:
            items.append(from_time_object(item) if timed else float(item))
        except OverflowError:
            items.append(math.inf)
    values = np.array(items)
    out = np.full(array.shape, "NaT" if timed else np.nan, values.dtype)
    for (index, _), value in zip(present, values, strict=True):
        out[index] = value
    return out


def _from_times(array: NDArray[Any], hidden: NDArray[np.bool_] | None, name: str) -> Values:
    kind = array.dtype.kind
    unit, multiple = np.datetime_data(array.dtype)
    if unit in "YM" and kind == "m":
        raise TypeError(f"{name} has dtype {array.dtype}, and months and years differ in length.")
    if unit in "YM" or multiple != 1:
        unit = "D" if unit in "YM" else unit
        array = array.astype(f"{kind}8[{unit}]")
    integers = np.dtype(np.int64).newbyteorder("=" if array.dtype.isnative else "S")
    return Values(array.view(integers), hidden, _TICKS[unit], kind)


def is_too_wide(polars_dtype: Any) -> bool:
    """NumPy has no integers of 128 bits."""
    return type(polars_dtype).__name__.endswith("Int128")


def _to_array(value: Any, name: str) -> NDArray[Any]:
    library = library_of(value)
    if library in ("scipy", "sparse"):
        raise TypeError(f"{name} is sparse ({type(value).__name__}). Pass a dense array.")
    if library == "dask":
        raise TypeError(f"{name} is a Dask collection, which would have to be loaded whole here.")
    if library == "polars" and not hasattr(type(value), "shape"):
        raise TypeError(f"{name} is a Polars {type(value).__name__}. Pass the result of collect().")
    if is_frame(value):
        if _has_one_dtype(value):
            return np.asarray(value.to_numpy())
        parts = frame_values(value, name)
        if len({part.kind for part in parts}) > 1:
            raise TypeError(f"{name} mixes columns of times with other columns.")
        return np.column_stack([_restored(part) for part in parts])
    if library == "pandas" and hasattr(value, "dtype"):
        return _from_pandas(value)
    if library == "polars" and hasattr(value, "dtype") and value.dtype.is_numeric():
        return np.asarray((value.cast(float) if is_too_wide(value.dtype) else value).to_numpy())
    if isinstance(value, range):
        return np.arange(value.start, value.stop, value.step)
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array: {error}") from None


def _restored(values: Values) -> NDArray[Any]:
    """Numbers as float64, and times as times again."""
    if not values.ticks:
        return values.floats()
    unit = next(unit for unit, ticks in _TICKS.items() if ticks == values.ticks)
    return values.array.view(f"{values.kind}8[{unit}]")


def _has_one_dtype(frame: Any) -> bool:
    """Such a frame is usually one array already."""
    first, *others = set(frame.dtypes) or [None]
    if library_of(frame) == "polars":
        return not others and first is not None and bool(first.is_float())
    return not others and isinstance(first, np.dtype) and first.kind != "O"


def as_values(value: Any, name: str) -> Values:
    if type(value) is np.ndarray and value.dtype.kind in "fiub":
        return Values(value)
    hidden = None
    if isinstance(value, np.ma.MaskedArray):
        hidden, value = None if value.mask is np.ma.nomask else np.asarray(value.mask), value.data
    array = _to_array(value, name)
    if array.dtype.kind == "O":
        array = _from_objects(array if hidden is None else np.where(hidden, np.nan, array), name)
    if array.dtype.kind in "Mm":
        return _from_times(array, hidden, name)
    if array.dtype.kind not in "fiub":
        first = f", such as {array.item(0)!r}" if array.size else ""
        held = {"c": "complex values", **dict.fromkeys("UST", "strings")}.get(array.dtype.kind)
        raise TypeError(
            f"{name} must hold real numbers or times, not {held or array.dtype}{first}."
        )
    return Values(array, hidden)


def frame_values(frame: Any, name: str) -> list[Values]:
    """A frame's columns, in one array if that costs no large copy, and otherwise one by one."""
    if library_of(frame) == "polars":
        columns = [(series.name, series) for series in frame.get_columns()]
    else:
        rows, count = frame.shape
        if rows * count <= _TINY_FRAME and (array := frame.to_numpy()).dtype.kind in "fiub":
            return [Values(array)]
        if (rows * count <= _SMALL_FRAME or rows < count or count > 256) and _has_one_dtype(frame):
            return [as_values(frame.to_numpy(), name)]
        columns = list(frame.items())
    return [as_values(series, f"{name}[{label!r}]") for label, series in columns]
