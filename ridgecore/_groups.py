"""From a label per row to the rows of each group."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._arrays import Integers, from_time_object, is_missing, library_of
from ridgecore._engine.grouping import count_codes, place_rows

_CHUNK = 1 << 17  # Labels handled at a time, so that temporaries stay in the cache.
_Labels = NDArray[Any]


class Grouping(NamedTuple):
    """Group g is rows bounds[g] to bounds[g + 1], of `rows` if that is not None."""

    labels: _Labels  # Sorted.
    bounds: Integers
    rows: Integers | None
    missing: Integers  # Rows without a label. They are in no group.


def _chunks(labels: _Labels) -> Iterator[tuple[int, _Labels]]:
    return ((start, labels[start : start + _CHUNK]) for start in range(0, len(labels), _CHUNK))


def _runs(labels: _Labels) -> tuple[_Labels, Integers] | None:
    """The labels and their bounds, if the rows are sorted by label."""
    starts = [np.zeros(min(len(labels), 1), np.int64)]
    for start in range(0, len(labels), _CHUNK):
        chunk = labels[start : start + _CHUNK + 1]
        changes = np.flatnonzero(chunk[1:] != chunk[:-1])
        if not (chunk[changes] < chunk[changes + 1]).all():
            return None
        starts.append(changes + (start + 1))
    first = np.concatenate(starts)
    return labels[first], np.append(first, len(labels))


def _counting_sort(
    labels: _Labels, encode: Callable[[_Labels], Integers], codes: int
) -> tuple[Integers, Integers]:
    """The number of rows with each code, and an index that lists them code by code."""
    counts, index = np.zeros(codes, np.int64), np.empty(len(labels), np.int64)
    for _, chunk in _chunks(labels):
        count_codes(encode(chunk), counts)
    cursors = np.cumsum(counts) - counts
    for start, chunk in _chunks(labels):
        place_rows(encode(chunk), start, cursors, index)
    return counts, index


def _sort_rows(labels: _Labels) -> tuple[_Labels, Integers, Integers | None]:
    if runs := _runs(labels):
        return *runs, None
    if labels.dtype.kind in "OUST":
        # Hashing beats sorting on text, and only the distinct labels need an order.
        seen: dict[Any, int] = {}
        codes = np.empty(len(labels), np.int64)
        for start, chunk in _chunks(labels):
            items = chunk.tolist()
            for item in dict.fromkeys(items):
                seen.setdefault(item, len(seen))
            codes[start : start + len(chunk)] = list(map(seen.__getitem__, items))
        return _sort_coded(codes, np.fromiter(seen, labels.dtype, len(seen)))
    lowest = labels.min()
    if labels.dtype.kind in "iu" and (span := int(labels.max()) - int(lowest) + 1) <= len(labels):
        counts, index = _counting_sort(
            labels, lambda chunk: np.subtract(chunk, lowest, dtype=np.int64, casting="unsafe"), span
        )
        used = np.flatnonzero(counts)
        distinct, counts = used.astype(labels.dtype) + lowest, counts[used]
    else:
        distinct = np.unique(labels)

        def encode(chunk: _Labels) -> Integers:
            own, positions = np.unique(chunk, return_inverse=True)
            return np.searchsorted(distinct, own).astype(np.int64)[positions]

        counts, index = _counting_sort(labels, encode, len(distinct))
    return distinct, np.append(0, np.cumsum(counts)), index


def _sort_coded(codes: _Labels, distinct: _Labels) -> tuple[_Labels, Integers, Integers | None]:
    """For labels given as positions among distinct values, which are in any order."""
    order = np.argsort(distinct, kind="stable")
    if (np.diff(order) > 0).all():
        ranks, bounds, index = _sort_rows(codes)
    else:
        ranks, bounds, index = _sort_rows(np.argsort(order)[codes])
    return distinct[order][ranks], bounds, index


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
    if (library == "polars" and dtype is not None) and (
        groups.has_nulls() or not (dtype.is_numeric() or dtype.is_temporal())
    ):
        distinct = groups.drop_nulls().unique()
        codes = groups.replace_strict(distinct, np.arange(len(distinct)), default=-1).to_numpy()
        values = distinct.to_numpy()
        return codes, values, np.append(values != values, True)[codes]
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
    if refuse_missing and len(rows := unmasked(groups, absent)):
        raise ValueError(
            f"{name}[{rows[0]}] is missing."
            + ' Pass nan_policy="omit" to leave such rows out.' * (name == "groups")
        )
    present = np.flatnonzero(~missing) if missing is not None and len(absent) else None
    labels = labels if present is None else labels[present]
    try:
        found, bounds, index = (
            _sort_rows(labels) if distinct is None else _sort_coded(labels, distinct)
        )
    except TypeError as error:
        raise TypeError(f"The labels in {name} cannot be sorted: {error}") from None
    if present is not None:
        index = present if index is None else present[index]
    return Grouping(found, bounds.astype(np.int64), index, absent)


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
        places = np.searchsorted(known, labels).clip(0, len(known) - 1)
        found = known[places] == labels if len(known) else np.zeros(len(labels), bool)
    except (TypeError, ValueError):
        found = np.zeros(len(labels), bool)
    if not found.all():
        raise ValueError(f"groups has the label {labels[~found].tolist()[0]!r}, which no fit has.")
    return places.astype(np.int64)
