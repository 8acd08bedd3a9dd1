"""Labels as users hold them, and their places among the labels of a fit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgecore._arrays import Integers, from_time_object, is_missing, is_too_wide, library_of
from ridgecore._engine.grouping import encode

CHUNK = 1 << 17  # Labels handled at a time, so that temporaries stay in the cache.
_FEW_LABELS = 10_000  # Python hashes these in the time that Polars takes to start a query.
Labels = NDArray[Any]


def encoded(labels: Any, dtype: Any) -> tuple[Integers, Labels]:
    """Codes, and the labels that they stand for. Only those need an order."""
    seen: dict[Any, int] = {}
    codes = np.empty(len(labels), np.int64)
    for start in range(0, len(labels), CHUNK):
        chunk = labels if len(labels) <= CHUNK else labels[start : start + CHUNK]
        items = chunk.tolist() if isinstance(chunk, np.ndarray) else chunk.to_list()
        encode(items, seen, codes[start : start + CHUNK])
    return codes, np.fromiter(seen, dtype, len(seen))


def _read_coded(codes: Labels, distinct: Labels) -> tuple[Labels, Labels, Any]:
    """A code of -1 is missing too."""
    missing = np.append(_find_missing(distinct), True)
    return (
        codes,
        distinct,
        missing[codes] if missing[:-1].any() or codes.min(initial=0) < 0 else None,
    )


def _find_missing(labels: Labels) -> NDArray[np.bool_]:
    if labels.dtype.kind == "O" or hasattr(labels.dtype, "na_object"):
        return np.fromiter(map(is_missing, labels.flat), bool).reshape(labels.shape)
    return np.asarray(labels != labels)


def read_labels(groups: Any, name: str) -> tuple[Labels, Labels | None, NDArray[np.bool_] | None]:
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
        return _read_coded(codes, np.asarray(distinct))
    if library == "polars" and dtype is not None and dtype.is_nested():
        items = (item.values() if isinstance(item, dict) else item for item in groups.to_list())
        return read_labels([None if item is None else tuple(item) for item in items], name)
    if library == "polars" and dtype is not None:
        plain = dtype.is_numeric() or dtype.is_temporal() or dtype.to_python() is bool
        if is_too_wide(dtype) or (not plain and len(groups) <= _FEW_LABELS):
            return _read_coded(*encoded(groups, object))
        if not plain:
            distinct = groups.drop_nulls().unique()
            codes = groups.replace_strict(distinct, np.arange(len(distinct)), default=-1)
            return _read_coded(codes.to_numpy(), np.asarray(distinct.to_numpy(), object))
        if groups.has_nulls():  # NumPy would make them NaN, and round large integers.
            labels, _, others = read_labels(groups.drop_nulls(), name)
            missing = groups.is_null().to_numpy(writable=True)
            filled = np.zeros(len(groups), labels.dtype)
            filled[~missing] = labels
            missing[~missing] = False if others is None else others
            return filled, None, missing
        groups = groups.to_numpy()
    labels = np.asarray(groups) if not _is_mixed(groups) else np.fromiter(groups, object)
    missing = np.ma.getmaskarray(groups) if isinstance(groups, np.ma.MaskedArray) else None
    gaps: NDArray[np.bool_] | None = None
    if labels.dtype.kind in "OT" or (
        labels.dtype.kind in "fMm" and labels.size and np.isnan(labels.min())
    ):
        gaps = _find_missing(labels)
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


def one_label(label: Any) -> Labels:
    return np.fromiter([label], object) if isinstance(label, tuple) else np.array([label])


def positions_of(labels: Labels, known: Labels) -> Integers:
    """Where each label is among the sorted labels of a fit."""
    kinds = {known.dtype.kind, labels.dtype.kind}
    try:
        if known.dtype.kind in "Mm" and labels.dtype.kind == "O":
            labels = np.array(list(map(from_time_object, labels)))
        elif "T" in kinds or (kinds <= set("iuO") and labels.dtype != known.dtype):
            # NumPy searches no mix of texts, and would compare mixed integers as floats.
            known, labels = known.astype(object), labels.astype(object)
        places = np.minimum(known.searchsorted(labels), len(known) - 1)
        found = known[places] == labels if len(known) else np.zeros(len(labels), bool)
    except (TypeError, ValueError):
        found = np.zeros(len(labels), bool)
    if np.count_nonzero(found) < len(labels):
        raise ValueError(f"groups has the label {labels[~found].tolist()[0]!r}, which no fit has.")
    return places.astype(np.int64)
