"""From a label per row to the rows of each group."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._arrays import Integers, from_time_object, is_missing, library_of
from ridgecore._engine.grouping import Census, encode

_CHUNK = 1 << 17  # Labels handled at a time, so that temporaries stay in the cache.
_Labels = NDArray[Any]


class Grouping(NamedTuple):
    """Group g is rows bounds[g] to bounds[g + 1], of `rows` if that is not None."""

    labels: _Labels  # Sorted.
    bounds: Integers
    rows: Integers | None
    missing: Integers  # Rows without a label. They are in no group.


def _keys(labels: _Labels) -> Iterator[tuple[Integers, int]]:
    """Chunks of int64 that are equal where the labels are, and the row that each starts at."""
    for start in range(0, len(labels), _CHUNK):
        chunk = labels[start : start + _CHUNK]
        if chunk.dtype.kind == "f":
            chunk = np.add(chunk, 0, dtype=np.float64)  # No negative zeros.
        keys = chunk.view(np.int64) if chunk.itemsize == 8 else chunk
        yield np.ascontiguousarray(keys, np.int64), start


def _encoded(labels: Any, dtype: Any) -> tuple[Integers, _Labels]:
    """Codes, and the labels that they stand for. Only those need an order."""
    seen: dict[Any, int] = {}
    codes = np.empty(len(labels), np.int64)
    for start in range(0, len(labels), _CHUNK):
        chunk = labels if len(labels) <= _CHUNK else labels[start : start + _CHUNK]
        items = chunk.tolist() if isinstance(chunk, np.ndarray) else chunk.to_list()
        encode(items, seen, codes[start : start + _CHUNK])
    return codes, np.fromiter(seen, dtype, len(seen))


def _runs(labels: _Labels) -> tuple[_Labels, Integers] | None:
    """The labels and their bounds, if the rows are sorted by label."""
    starts = [np.zeros(min(len(labels), 1), np.int64)]
    for start in range(0, len(labels), _CHUNK):
        chunk = labels[start : start + _CHUNK + 1]
        changes = (chunk[1:] != chunk[:-1]).nonzero()[0]
        if np.count_nonzero(chunk[changes] < chunk[1:][changes]) < len(changes):
            return None
        starts.append(changes + (start + 1))
    bounds = np.concatenate([*starts, [len(labels)]])
    return labels[bounds[:-1]], bounds


def _sort_rows(labels: _Labels, distinct: _Labels | None) -> tuple[_Labels, Integers, Any]:
    """With `distinct`, the labels are positions among those values, which are in any order."""
    if runs := _runs(labels):
        found = runs[0] if distinct is None else distinct[runs[0]]
        if distinct is None or (found[:-1] < found[1:]).all():
            return found, runs[1], None
    if labels.dtype.kind not in "biufMm" or labels.itemsize > 8:
        return _sort_rows(*_encoded(labels, labels.dtype))
    census, index = Census(), np.zeros(len(labels), np.int64)
    for keys, start in _keys(labels):
        census.count(keys, start)
    found = labels[census.first_rows()]
    found = found if distinct is None else distinct[found]
    order = found.argsort()
    bounds = census.rank(order)
    for keys, start in _keys(labels):
        census.place(keys, start, index)
    return found[order], bounds, index


def _read_coded(codes: _Labels, distinct: _Labels) -> tuple[_Labels, _Labels, Any]:
    missing = [is_missing(label) for label in distinct]
    return codes, distinct, np.array(missing)[codes] if any(missing) else None


def _read_labels(
    groups: Any, name: str
) -> tuple[_Labels, _Labels | None, NDArray[np.bool_] | None]:
    """The labels, or their codes and what those stand for; and which are missing, if any can be."""
    library = library_of(groups)
    if library == "dask":
        raise TypeError(f"{name} is a Dask collection, which would have to be loaded whole here.")
    dtype: Any = getattr(groups, "dtype", None)
    if library == "pandas" and dtype is not None and not _is_plain(dtype):
        if hasattr(dtype, "categories"):
            codes, distinct = getattr(groups, "array", groups).codes, dtype.categories
        else:
            codes, distinct = groups.factorize()
        return codes, np.asarray(distinct), codes < 0 if codes.min(initial=0) < 0 else None
    if library == "polars" and dtype is not None and dtype.is_nested():
        items = (item.values() if isinstance(item, dict) else item for item in groups.to_list())
        return _read_labels([None if item is None else tuple(item) for item in items], name)
    if library == "polars" and dtype is not None:
        if not (dtype.is_numeric() or dtype.is_temporal() or dtype.to_python() is bool):
            return _read_coded(*_encoded(groups, object))
        if groups.has_nulls():  # NumPy would make them NaN, and round large integers.
            labels, _, others = _read_labels(groups.drop_nulls(), name)
            missing = groups.is_null().to_numpy(writable=True)
            filled = np.zeros(len(groups), labels.dtype)
            filled[~missing] = labels
            missing[~missing] = False if others is None else others
            return filled, None, missing
        groups = groups.to_numpy()
    labels = np.asarray(groups) if not _is_mixed(groups) else np.fromiter(groups, object)
    missing = np.ma.getmaskarray(groups) if isinstance(groups, np.ma.MaskedArray) else None
    gaps: NDArray[np.bool_] | None = None
    if labels.dtype.kind == "O" or hasattr(labels.dtype, "na_object"):
        gaps = np.fromiter(map(is_missing, labels.flat), bool).reshape(labels.shape)
    elif labels.dtype.kind in "fMm" and labels.size and np.isnan(labels.min()):
        gaps = np.isnan(labels)
    return labels, None, gaps if missing is None else missing if gaps is None else missing | gaps


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind != "O"


def _is_mixed(groups: Any) -> bool:
    """Whether NumPy would turn a list's labels into rows, text or rounded numbers."""
    if not isinstance(groups, list | tuple):
        return False
    types = set(map(type, groups))
    if any(issubclass(kind, tuple) for kind in types):
        return True
    if any(issubclass(kind, str | bytes) for kind in types):
        return len(types) > 1
    return any(isinstance(item, int | np.integer) and abs(int(item)) > 2**53 for item in groups)


def unmasked(groups: Any, rows: Integers) -> Integers:
    return rows[~groups.mask[rows]] if np.ma.is_masked(groups) else rows


def group_rows(groups: Any, count: int, name: str, refuse_missing: bool) -> Grouping:
    labels, distinct, missing = _read_labels(groups, name)
    if labels.ndim == 0:
        raise ValueError(f"{name} must hold a label for each row, not the single value {groups!r}.")
    if labels.shape != (count,):
        raise ValueError(f"{name} has shape {labels.shape}, but there are {count} samples.")
    absent = np.empty(0, np.int64) if missing is None else np.flatnonzero(missing)
    if refuse_missing and len(absent) and len(rows := unmasked(groups, absent)):
        raise ValueError(
            f"{name}[{rows[0]}] is missing."
            + ' Pass nan_policy="omit" to leave such rows out.' * (name == "groups")
        )
    present = np.flatnonzero(~missing) if missing is not None and len(absent) else None
    labels = labels if present is None else labels[present]
    try:
        found, bounds, index = _sort_rows(labels, distinct)
    except TypeError as error:
        raise TypeError(f"The labels in {name} cannot be sorted: {error}") from None
    if present is not None:
        index = present if index is None else present[index]
    return Grouping(found, bounds.astype(np.int64, copy=False), index, absent)


def one_label(label: Any) -> _Labels:
    return np.fromiter([label], object) if isinstance(label, tuple) else np.array([label])


def positions_of(labels: _Labels, known: _Labels) -> Integers:
    """Where each label is among the sorted labels of a fit."""
    try:
        if known.dtype.kind in "Mm" and labels.dtype.kind == "O":
            labels = np.array(list(map(from_time_object, labels)))
        elif (
            known.dtype.kind in "iuO" and labels.dtype.kind in "iuO" and labels.dtype != known.dtype
        ):
            known, labels = known.astype(object), labels.astype(object)  # No common float.
        places = np.minimum(known.searchsorted(labels), len(known) - 1)
        found = known[places] == labels if len(known) else np.zeros(len(labels), bool)
    except (TypeError, ValueError):
        found = np.zeros(len(labels), bool)
    if np.count_nonzero(found) < len(labels):
        raise ValueError(f"groups has the label {labels[~found].tolist()[0]!r}, which no fit has.")
    return places.astype(np.int64)
