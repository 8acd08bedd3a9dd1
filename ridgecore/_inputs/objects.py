"""Arrays of Python objects: numbers of any type, times of any library, and missing values."""

import math
import numbers
import reprlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgecore._inputs.times import calendar_of, from_time_object, is_time
from ridgecore._inputs.values import EXACT_INTEGERS, pairs_of


def subscript(name: str, index: tuple[Any, ...]) -> str:
    return f"{name}[{', '.join(map(str, index))}]" if index else name


def is_missing(item: object) -> bool:
    if item is None or type(item).__name__ in ("NAType", "NaTType", "MaskedConstant"):
        return True
    return not hasattr(item, "__len__") and bool(item != item)


def _refuse(name: str, index: tuple[int, ...], item: object, wanted: str) -> TypeError:
    problem = f"{subscript(name, index)} is {reprlib.repr(item)}, which is not {wanted}."
    if hasattr(type(item), "jd1"):  # Astropy's times, whose scales NumPy's do not know.
        problem += ' Pass numbers, as from to_value("mjd"), or to_value("s") of a duration.'
    return TypeError(problem)


def _from_numbers(present: dict[Any, Any], shape: tuple[int, ...], name: str) -> NDArray[Any]:
    high, low = np.full(shape, np.nan), np.zeros(shape)
    has_large_integers = False
    for index, item in present.items():
        real = isinstance(item, numbers.Number | np.bool_)
        if not real or isinstance(item, complex | np.complexfloating | np.timedelta64):
            raise _refuse(name, index, item, "a real number")
        try:
            high[index] = rounded = float(item)
        except OverflowError:
            high[index] = math.inf
            continue
        if isinstance(item, numbers.Integral) and abs(rounded) >= EXACT_INTEGERS:
            has_large_integers = True
            low[index] = int(item) - int(rounded)
    return pairs_of(high, low) if has_large_integers else high


def _from_times(present: dict[Any, Any], shape: tuple[int, ...], name: str) -> NDArray[Any]:
    first = next(iter(present.values()))
    calendar, kind = calendar_of(first), type(from_time_object(first))
    times = []
    for index, item in present.items():
        time = from_time_object(item) if is_time(item) else None
        if type(time) is not kind or calendar_of(item) != calendar:
            raise _refuse(name, index, item, "a time like the first")
        times.append(time)
    values = np.array(times)
    out = np.full(shape, "NaT", values.dtype)
    for index, value in zip(present, values, strict=True):
        out[index] = value
    return out


def from_objects(array: NDArray[Any], name: str) -> tuple[NDArray[Any], str]:
    """An array of numbers or times, and the calendar of the times."""
    present = {index: item for index, item in np.ndenumerate(array) if not is_missing(item)}
    if not present and any(type(item).__name__ == "NaTType" for item in array.flat):
        return np.full(array.shape, "NaT", "M8[s]"), ""
    first = next(iter(present.values()), None)
    if is_time(first):
        return _from_times(present, array.shape, name), calendar_of(first)
    return _from_numbers(present, array.shape, name), ""
