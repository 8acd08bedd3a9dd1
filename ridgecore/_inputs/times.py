"""Dates and durations of any library become NumPy's, and those become counts of ticks."""

import datetime
from typing import Any

import numpy as np
from numpy.typing import NDArray

NAT = np.iinfo(np.int64).min

# Ticks per second or, if negative, seconds per tick.
_TICKS = {"W": -604800, "D": -86400, "h": -3600, "m": -60, "s": -1, "generic": -1} | {
    unit: 1000**power for power, unit in enumerate(["ms", "us", "ns", "ps", "fs", "as"], 1)
}
_TIME_TYPES = (datetime.date, datetime.timedelta, np.datetime64, np.timedelta64)
_CIVIL_CALENDARS = ("standard", "gregorian", "proleptic_gregorian")


def is_time(item: object) -> bool:
    """The two attributes are those of pandas' periods and of cftime's dates."""
    kind = type(item)
    return isinstance(item, _TIME_TYPES) or hasattr(kind, "start_time") or hasattr(kind, "calendar")


def calendar_of(item: Any) -> str:
    """Empty for a calendar in which seconds since 1970 are those of NumPy."""
    calendar = getattr(item, "calendar", "")
    return "" if calendar in _CIVIL_CALENDARS else calendar


def from_time_object(item: Any) -> np.datetime64 | np.timedelta64:
    """A date of another calendar keeps its distance from that calendar's 1970."""
    if hasattr(item, "calendar"):
        epoch = item.replace(year=1970, month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
        return np.datetime64(0, "us") + np.timedelta64(item - epoch)
    item = getattr(item, "start_time", item)
    if hasattr(item, "to_numpy"):
        item = item.to_numpy()
    elif getattr(item, "tzinfo", None):
        item = item.astimezone(datetime.UTC).replace(tzinfo=None)
    if isinstance(item, datetime.timedelta | np.timedelta64):
        return np.timedelta64(item)
    return np.datetime64(item)


def as_ticks(times: NDArray[Any], name: str) -> tuple[NDArray[Any], float]:
    """A view as int64, and its ticks per second."""
    unit, multiple = np.datetime_data(times.dtype)
    if unit in "YM" and times.dtype.kind == "m":
        raise TypeError(f"{name} has dtype {times.dtype}, and months and years differ in length.")
    if unit in "YM" or multiple != 1:
        unit = "D" if unit in "YM" else unit
        times = times.astype(f"{times.dtype.kind}8[{unit}]")
    integers = np.dtype(np.int64).newbyteorder("=" if times.dtype.isnative else "S")
    return times.view(integers), _TICKS[unit]
