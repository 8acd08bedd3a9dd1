"""The names and labels that an argument gives its axes, and how two sets of them compare."""

import datetime
import reprlib
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._inputs.times import from_time_object

_CHUNK = 1 << 16  # Labels compared at a time.


class Axis(NamedTuple):
    name: str | None = None  # Of an xarray dimension.
    labels: Any = None  # A pandas index or an array: coordinates, or the names of columns.
    is_row_index: bool = False  # Of a pandas series or frame, where even 0, 1, 2, … are meant.

    def has_text(self) -> bool:
        """Coordinates of text are names, as those of columns are."""
        return self.labels is not None and len(self.labels) > 0 and isinstance(self.labels[0], str)

    def take(self, key: Any) -> "Axis":
        return self if self.labels is None else self._replace(labels=self.labels[key])


Axes = tuple[Axis, ...]
UNLABELLED = Axis()


def dimensions(axes: Axes | None) -> tuple[str, ...]:
    """Empty if the axes have no names."""
    return tuple(axis.name for axis in axes or () if axis.name is not None)


def as_text(labels: Any) -> tuple[str, ...]:
    return tuple(map(str, labels.tolist()))


def listed(labels: Any) -> str:
    """The first few, for a message."""
    return reprlib.repr(as_text(labels[:7]))


def plain_labels(labels: Any) -> NDArray[Any]:
    """As numbers, as times in UTC, or else as text."""
    dtype = labels.dtype
    array = np.asarray(labels.to_numpy(dtype.base) if hasattr(dtype, "tz") else labels)
    if array.dtype.kind in "biufMm":
        return array
    items = labels.tolist()
    if items and all(isinstance(item, datetime.date | datetime.timedelta) for item in items):
        return np.array(list(map(from_time_object, items)))
    if items and all(isinstance(item, int | float) for item in items):
        return np.array(items)
    return np.array(as_text(labels), str)


def _comparable(first: Any, second: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    a, b = plain_labels(first), plain_labels(second)
    kinds = {a.dtype.kind, b.dtype.kind}
    if len(kinds) == 1 or kinds <= set("biuf"):
        common = np.result_type(a, b)
        return a.astype(common, copy=False), b.astype(common, copy=False)
    return np.array(as_text(first), str), np.array(as_text(second), str)


def same_labels(first: Any, second: Any) -> bool:
    """Whatever their dtypes and time zones."""
    if first is second or (hasattr(first, "equals") and first.equals(second)):
        return True
    if len(first) != len(second):
        return False
    levels = getattr(first, "nlevels", 1)
    if levels > 1 and levels == getattr(second, "nlevels", 1):
        pairs = ((first.get_level_values(k), second.get_level_values(k)) for k in range(levels))
        return all(same_labels(*pair) for pair in pairs)
    for start in range(0, len(first), _CHUNK):
        a, b = _comparable(first[start : start + _CHUNK], second[start : start + _CHUNK])
        if not ((a == b) | ((a != a) & (b != b))).all():
            return False
    return True


def _is_numbering(labels: Any) -> bool:
    """Whether they are 0, 1, 2, …, as pandas puts where it is given none."""
    return labels.dtype.kind == "i" and np.array_equal(labels, np.arange(len(labels)))


def _is_mere_numbering(numbered: Any, other: Any, are_samples: bool) -> bool:
    """Unless the other labels give those numbers a meaning."""
    if not _is_numbering(numbered):
        return False
    labels = plain_labels(other)
    if labels.dtype.kind not in "iu":
        return True
    shared = (labels >= 0) & (labels < len(numbered))
    return not (shared.all() if are_samples else shared.any())


def conflict(first: Axis, second: Axis, are_samples: bool = False) -> bool:
    """Whether pairing these axes by position would go against their labels."""
    a, b = first.labels, second.labels
    if a is None or b is None or same_labels(a, b):
        return False
    if (first.is_row_index and second.is_row_index) or (first.name and second.name):
        return True
    return not (_is_mere_numbering(a, b, are_samples) or _is_mere_numbering(b, a, are_samples))


def covers(first: Axis, second: Axis) -> bool:
    """Whether the first has every label of the second."""
    if first.labels is None or second.labels is None:
        return False
    own, needed = _comparable(first.labels, second.labels)
    return bool(np.isin(needed, own).all())


def positions_by_name(labels: Any, wanted: Any, name: str) -> list[int]:
    """Where each wanted label is among an argument's own."""
    own, needed = (each.tolist() for each in _comparable(labels, wanted))
    counts = Counter(own)
    for at, label in enumerate(needed):
        if counts[label] != 1:
            problem = "several entries" if counts[label] else "no entry"
            raise ValueError(
                f"{name} has {problem} labelled {as_text(wanted[at : at + 1])[0]!r}. Its labels "
                f"are {listed(labels)}, and it needs {listed(wanted)}. "
                "To match by position, pass an array."
            )
    positions = {label: at for at, label in enumerate(own)}
    return [positions[label] for label in needed]


def different_coordinates(first: str, second: str, dimension: str | None) -> ValueError:
    labels = "pandas indexes" if dimension is None else f"coordinates along {dimension!r}"
    return ValueError(
        f"{first} and {second} have different {labels}. "
        "Align them, or pass .to_numpy() to match by position."
    )


def check_same_samples(arguments: dict[str, Axis]) -> None:
    """Rows match by position, so arguments that name or label them differently are a mistake."""
    arguments = {name: axis for name, axis in arguments.items() if axis is not UNLABELLED}
    if len(arguments) < 2:
        return
    named = [(name, axis.name) for name, axis in arguments.items() if axis.name is not None]
    for name, dimension in named[1:]:
        if dimension != named[0][1]:
            raise ValueError(
                f"{name} has its samples along {dimension!r}, but {named[0][0]} along "
                f"{named[0][1]!r}. Rename the dimension, or choose another with axis."
            )
    labelled = [(name, axis) for name, axis in arguments.items() if axis.labels is not None]
    for at, (name, axis) in enumerate(labelled):
        for earlier_name, earlier in labelled[:at]:
            if len(axis.labels) == len(earlier.labels) and conflict(
                earlier, axis, are_samples=True
            ):
                raise different_coordinates(earlier_name, name, earlier.name or axis.name)
