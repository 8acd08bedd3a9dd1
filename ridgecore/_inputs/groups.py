"""From a label per row to the rows of each group."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ridgecore._bindings.grouping import CountingSort
from ridgecore._bindings.protocols import Integers
from ridgecore._inputs.labels import CHUNK, Labels, encoded, read_labels


class Grouping(NamedTuple):
    """Group g is rows bounds[g] to bounds[g + 1], of `rows` if that is not None."""

    labels: Labels  # Sorted.
    bounds: Integers
    rows: Integers | None
    unlabelled: Integers  # Rows whose label is masked or missing. They are in no group.
    has_missing: bool  # Whether any of those is not masked.


def _keys(labels: Labels) -> Iterator[tuple[Integers, int]]:
    """Chunks of int64 that are equal where the labels are, and the row that each starts at."""
    for start in range(0, len(labels), CHUNK):
        chunk = labels[start : start + CHUNK]
        if chunk.dtype.kind == "f":
            chunk = np.add(chunk, 0, dtype=np.float64)  # No negative zeros.
        keys = chunk.view(np.int64) if chunk.itemsize == 8 else chunk
        yield np.ascontiguousarray(keys, np.int64), start


def _runs(labels: Labels) -> tuple[Labels, Integers] | None:
    """The labels and their bounds, if the rows are sorted by label."""
    starts = [np.zeros(min(len(labels), 1), np.int64)]
    for start in range(0, len(labels), CHUNK):
        chunk = labels[start : start + CHUNK + 1]
        changes = (chunk[1:] != chunk[:-1]).nonzero()[0]
        if np.count_nonzero(chunk[changes] < chunk[1:][changes]) < len(changes):
            return None
        starts.append(changes + (start + 1))
    bounds = np.concatenate([*starts, [len(labels)]])
    return labels[bounds[:-1]], bounds


def _sort_rows(labels: Labels, distinct: Labels | None) -> tuple[Labels, Integers, Any]:
    """With `distinct`, the labels are positions among those values, which are in any order."""
    if runs := _runs(labels):
        found = runs[0] if distinct is None else distinct[runs[0]]
        if distinct is None or (found[:-1] < found[1:]).all():
            return found, runs[1], None
    if labels.dtype.kind not in "biufMm" or labels.itemsize > 8:
        return _sort_rows(*encoded(labels, labels.dtype))
    counts, index = CountingSort(), np.zeros(len(labels), np.int64)
    for keys, start in _keys(labels):
        counts.count(keys, start)
    found = labels[counts.first_rows()]
    found = found if distinct is None else distinct[found]
    order = found.argsort()
    bounds = counts.rank(order)
    for keys, start in _keys(labels):
        counts.place(keys, start, index)
    return found[order], bounds, index


def group_rows(groups: Any, count: int, name: str, refuse_missing: bool) -> Grouping:
    labels, distinct, missing, masked = read_labels(groups, name)
    if labels.ndim == 0:
        raise ValueError(f"{name} must hold a label for each row, not the single value {groups!r}.")
    if labels.shape != (count,):
        raise ValueError(f"{name} has shape {labels.shape}, but there are {count} samples.")
    unusable = masked if missing is None else missing if masked is None else missing | masked
    absent = np.empty(0, np.int64) if unusable is None else np.flatnonzero(unusable)
    gaps = absent if masked is None else absent[~masked[absent]]
    if refuse_missing and len(gaps):
        raise ValueError(
            f"{name}[{gaps[0]}] is missing."
            + ' Pass nan_policy="omit" to leave such rows out.' * (name == "groups")
        )
    present = np.flatnonzero(~unusable) if unusable is not None and len(absent) else None
    labels = labels if present is None else labels[present]
    try:
        found, bounds, index = _sort_rows(labels, distinct)
    except TypeError as error:
        raise TypeError(f"The labels in {name} cannot be sorted: {error}") from None
    if present is not None:
        index = present if index is None else present[index]
    found = found if found.dtype.isnative else found.astype(found.dtype.newbyteorder("="))
    return Grouping(found, bounds.astype(np.int64, copy=False), index, absent, len(gaps) > 0)
