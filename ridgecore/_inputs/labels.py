"""Labels as users hold them, and their places among the labels of a fit."""

import re
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.grouping import Census, encode
from ridgecore._bindings.keys import Keys
from ridgecore._bindings.pool import ONE_THREAD
from ridgecore._bindings.protocols import Integers
from ridgecore._inputs.arrays import index_of, refuse_containers
from ridgecore._inputs.axes import UNLABELLED, Axis
from ridgecore._inputs.frames import as_frame
from ridgecore._inputs.libraries import is_frame, library_of
from ridgecore._inputs.objects import is_missing
from ridgecore._inputs.series import is_too_wide
from ridgecore._inputs.times import from_time_object, is_time
from ridgecore._inputs.wrappers import Unwrapped, split_mask, unwrap

CHUNK = 1 << 17  # Labels handled at a time, so that temporaries stay in the cache.
_FEW_LABELS = 10_000  # Python hashes these in the time that Polars takes to start a query.
Labels = NDArray[Any]


def has_keys(labels: Labels) -> bool:
    return labels.dtype.kind in "biufMm" and labels.itemsize <= 8


def encoded(labels: Any, dtype: Any) -> tuple[Integers, Labels]:
    """Codes, and the labels that they stand for. Only those need an order."""
    seen: dict[Any, int] = {}
    codes = np.empty(len(labels), np.int64)
    for start in range(0, len(labels), CHUNK):
        chunk = labels if len(labels) <= CHUNK else labels[start : start + CHUNK]
        items = chunk.tolist() if isinstance(chunk, np.ndarray) else chunk.to_list()
        encode(items, seen, codes[start : start + CHUNK])
    return codes, np.fromiter(seen, dtype, len(seen))


class RowLabels(NamedTuple):
    labels: Labels  # Or, with `distinct`, their codes.
    distinct: Labels | None = None
    missing: NDArray[np.bool_] | None = None
    masked: NDArray[np.bool_] | None = None


def _read_coded(codes: Labels, distinct: Labels) -> RowLabels:
    """A code of -1 is missing too."""
    missing = np.append(_find_missing(distinct), True)
    has_gaps = missing[:-1].any() or codes.min(initial=0) < 0
    return RowLabels(codes, distinct, missing[codes] if has_gaps else None)


def _find_missing(labels: Labels) -> NDArray[np.bool_]:
    if labels.dtype.kind == "O" or hasattr(labels.dtype, "na_object"):
        return np.fromiter(map(is_missing, labels.flat), bool).reshape(labels.shape)
    return np.asarray(labels != labels)


def _around_nulls(present: Any, nulls: Any, name: str) -> RowLabels:
    """NumPy would make nulls NaN, and round large integers with them."""
    found, missing = read_labels(present, name), np.array(nulls)
    filled = np.zeros(len(missing), found.labels.dtype)
    filled[~missing] = found.labels
    if found.missing is not None:
        missing[~missing] = found.missing
    return RowLabels(filled, found.distinct, missing)


def _read_pandas(series: Any) -> RowLabels:
    if hasattr(series.dtype, "categories"):
        codes, distinct = getattr(series, "array", series).codes, series.dtype.categories
    else:
        codes, distinct = series.factorize()
    return _read_coded(codes, np.asarray(distinct))


def _read_polars(series: Any, name: str) -> RowLabels:
    dtype = series.dtype
    if dtype.is_nested():
        items = (item.values() if isinstance(item, dict) else item for item in series.to_list())
        return read_labels([None if item is None else tuple(item) for item in items], name)
    plain = dtype.is_numeric() or dtype.is_temporal() or dtype.to_python() is bool
    if is_too_wide(dtype) or (not plain and len(series) <= _FEW_LABELS):
        return _read_coded(*encoded(series, object))
    if not plain:
        distinct = series.drop_nulls().unique()
        codes = series.replace_strict(distinct, np.arange(len(distinct)), default=-1)
        return _read_coded(codes.to_numpy(), np.asarray(distinct.to_numpy(), object))
    if series.has_nulls():
        return _around_nulls(series.drop_nulls(), series.is_null().to_numpy(), name)
    return _read_array(Unwrapped(series.to_numpy()))


def _read_array(given: Unwrapped) -> RowLabels:
    data = given.data
    if _is_mixed(data):
        masked = np.fromiter((item is np.ma.masked for item in data), bool)
        data = np.ma.array(np.fromiter(data, object), mask=masked)
    labels, masked_rows = split_mask(data, given.fills)
    may_have_gaps = labels.dtype.kind in "OT" or (
        labels.dtype.kind in "fMm" and labels.size and np.isnan(labels.min())
    )
    return RowLabels(labels, None, _find_missing(labels) if may_have_gaps else None, masked_rows)


def _numbered(labels: Labels) -> tuple[Integers, Labels]:
    """As `encoded`, and sooner where the labels are numbers."""
    if not (has_keys(labels) and labels.dtype.isnative):
        return encoded(labels, labels.dtype)
    census = Census(Keys(labels), ONE_THREAD)
    numbers = census.look_up(Keys(labels), np.arange(len(census.labels)))
    return np.asarray(numbers), census.labels


def _as_objects(labels: Labels) -> Labels:
    """Times in nanoseconds would turn into integers."""
    if labels.dtype.kind not in "Mm" or np.datetime_data(labels.dtype)[0] != "ns":
        return labels.astype(object)
    coarse = labels.astype(f"{labels.dtype.kind}8[us]")
    is_whole = np.array_equal(coarse, labels, equal_nan=True)
    return coarse.astype(object) if is_whole else np.fromiter(labels, object)


def _read_columns(columns: list[Any], name: str) -> RowLabels:
    """A label is a tuple, which is missing if any part is. Only the distinct ones are made."""
    if len(columns) < 2:
        return read_labels(columns[0] if columns else [], name)
    numbers = np.zeros(len(columns[0]), np.int64)
    missing = np.zeros(len(numbers), bool)
    parts: list[Labels] = []
    for column in columns:
        found = read_labels(column, name)
        codes, distinct = _numbered(found.labels)
        if found.distinct is not None:  # A code of -1 is missing.
            distinct = np.append(_as_objects(found.distinct), [None])[distinct]
        numbers, pairs = _numbered(numbers * len(distinct) + codes)
        earlier, own = np.divmod(pairs, max(len(distinct), 1))
        parts = [*(part[earlier] for part in parts), _as_objects(distinct)[own]]
        if found.missing is not None:
            missing |= found.missing
    tuples = np.fromiter(zip(*parts, strict=True), object)
    return RowLabels(numbers, tuples, missing if missing.any() else None)


def read_labels(groups: Any, name: str) -> RowLabels:
    given = unwrap(groups, name)
    data = given.data
    refuse_containers(data, name)
    if is_frame(data) and (frame := as_frame(data, name)):
        return _read_columns(frame.series(), name)
    library = library_of(data)
    is_column = hasattr(type(data), "dtype")
    if library == "pandas" and is_column and not _is_plain(data.dtype):
        return _read_pandas(data)
    if library == "polars" and is_column:
        return _read_polars(data, name)
    if library == "pyarrow" and hasattr(data, "null_count") and data.null_count:
        return _around_nulls(data.drop_null(), data.is_null(), name)
    return _read_array(given)


def names_of(labels: Any) -> tuple[str, ...]:
    """Of the columns that hold them. Empty if those have none."""
    data = unwrap(labels, "groups").data
    library = library_of(data)
    if is_frame(data) and (frame := as_frame(data, "groups")):
        names = list(frame.columns.labels)
    elif library == "pandas" and getattr(type(data), "levels", None):
        names = data.names
    elif library == "polars" and hasattr(getattr(data, "dtype", None), "fields"):
        names = data.struct.fields
    else:
        names = [getattr(labels, "name", None) or None]
    return () if None in names else tuple(map(str, names))


def meaning_of(labels: Any, name: str) -> str:
    """Their unit, or the names of their parts, without which equal labels could differ."""
    if len(names := names_of(labels)) > 1:
        return f"the parts {names}"
    unit = unwrap(labels, name).measure.unit
    return f"the unit {unit!r}" if unit else ""


def axis_of(labels: Any, name: str) -> Axis:
    """What an argument with a label for each row calls its rows."""
    given = unwrap(labels, name)
    return (given.axes or index_of(given.data) or [UNLABELLED])[0]


def _is_plain(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind != "O"


def _is_mixed(groups: Any) -> bool:
    """Whether NumPy would unmask a list's labels, or make them rows, text or rounded numbers."""
    if not isinstance(groups, list | tuple):
        return False
    types = set(map(type, groups))
    if any(issubclass(kind, tuple | np.ma.MaskedArray) for kind in types):
        return True
    if any(issubclass(kind, str | bytes) for kind in types):
        return len(types) > 1
    return any(isinstance(item, int | np.integer) and abs(int(item)) > 2**53 for item in groups)


def one_label(label: Any) -> Labels:
    return np.fromiter([label], object) if isinstance(label, tuple) else np.array([label])


def _wall_clock(item: Any) -> np.datetime64 | np.timedelta64:
    return from_time_object(item.replace(tzinfo=None) if getattr(item, "tzinfo", None) else item)


def _dates_from_text(texts: list[str], known: Labels) -> tuple[Labels, Labels]:
    """Both as NumPy's dates. Text without an offset is read in the zone of the known labels."""
    if re.search(r"[T ].*[Z+-]", texts[0]):
        dates = np.array([from_time_object(datetime.fromisoformat(text)) for text in texts])
        convert = from_time_object
    else:
        dates, convert = np.array(texts, "M8"), _wall_clock
    return dates, known if known.dtype.kind == "M" else np.array(list(map(convert, known)))


def are_same(labels: Labels, known: Labels) -> bool:
    return labels.dtype == known.dtype and np.array_equal(labels, known)


def positions_of(labels: Labels, known: Labels) -> Integers:
    """Where each label is among the sorted labels of a fit."""
    if are_same(labels, known):
        return np.arange(len(known), dtype=np.int64)
    kinds = {known.dtype.kind, labels.dtype.kind}
    given = labels
    try:
        if known.dtype.kind in "Mm" and labels.dtype.kind == "O":
            labels = np.array(list(map(from_time_object, labels)))
        elif labels.dtype.kind in "UTO" and isinstance(labels[0], str) and is_time(known[0]):
            labels, known = _dates_from_text(labels.tolist(), known)
        elif "T" in kinds or (kinds <= set("iuO") and labels.dtype != known.dtype):
            # NumPy searches no mix of texts, and would compare mixed integers as floats.
            known, labels = known.astype(object), labels.astype(object)
        places = np.minimum(known.searchsorted(labels), len(known) - 1)
        found = known[places] == labels if len(known) else np.zeros(len(labels), bool)
    except (IndexError, TypeError, ValueError):
        places = found = np.zeros(len(labels), bool)
    if np.count_nonzero(found) < len(labels):
        raise ValueError(f"groups has the label {given[~found].tolist()[0]!r}, which no fit has.")
    return places.astype(np.int64)
