"""One column of pandas, Polars or PyArrow as a NumPy array, in place where it can be."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgecore._inputs.libraries import library_of
from ridgecore._inputs.values import Values, exact_pairs, reaches_inexact_integers


def _refuse_categories(name: str) -> TypeError:
    return TypeError(
        f"{name} holds categories, which are not amounts. Encode them as dummies, as "
        "pandas.get_dummies does, or cast them to a numeric dtype if they are amounts."
    )


def _with_gaps(integers: NDArray[Any], missing: NDArray[np.bool_]) -> NDArray[Any]:
    """The libraries' own conversion to floats would round large integers."""
    floats = np.where(missing, np.nan, integers)
    if not reaches_inexact_integers(floats):
        return floats
    pairs = exact_pairs(Values(integers))
    pairs["high"][missing] = np.nan
    return pairs


def is_too_wide(polars_dtype: Any) -> bool:
    """NumPy has no integers of 128 bits."""
    return type(polars_dtype).__name__.endswith("Int128")


def _from_polars(series: Any, name: str) -> Any:
    dtype = series.dtype
    if type(dtype).__name__ in ("Categorical", "Enum"):
        raise _refuse_categories(name)
    if is_too_wide(dtype):
        floats = series.cast(float).to_numpy()
        return np.array(series.to_list(), object) if reaches_inexact_integers(floats) else floats
    if dtype.is_integer() and series.has_nulls():
        return _with_gaps(series.fill_null(0).to_numpy(), series.is_null().to_numpy())
    return series.to_numpy()


def _from_arrow(array: Any, name: str) -> Any:
    if hasattr(array.type, "index_type"):
        raise _refuse_categories(name)
    if str(array.type) in ("int64", "uint64") and array.null_count:
        return _with_gaps(np.asarray(array.fill_null(0)), np.asarray(array.is_null()))
    return np.asarray(array)


def _from_pandas(series: Any, name: str) -> Any:
    dtype = series.dtype
    if isinstance(dtype, np.dtype):
        return series.to_numpy()  # NumPy's own conversion first asks for several attributes.
    array = getattr(series, "array", series)
    if hasattr(dtype, "categories"):
        raise _refuse_categories(name)
    if hasattr(dtype, "pyarrow_dtype"):
        return _from_arrow(array.__arrow_array__(), name)
    if hasattr(dtype, "units"):
        return array.quantity
    if hasattr(dtype, "tz"):
        return array.to_numpy(dtype.base)
    if hasattr(dtype, "freq"):
        return array.to_timestamp().to_numpy()
    if dtype.kind in "iu":
        integers, missing = array.to_numpy(dtype.type, na_value=0), np.asarray(array.isna())
        return _with_gaps(integers, missing) if missing.any() else integers
    if dtype.kind in "bf":
        return array.to_numpy(dtype.type if dtype.kind == "f" else np.float64, na_value=np.nan)
    return array.to_numpy()


_READERS = {"pandas": _from_pandas, "polars": _from_polars, "pyarrow": _from_arrow}


def is_series(value: object) -> bool:
    kind = type(value)
    return library_of(value) in _READERS and hasattr(kind, "to_numpy") and hasattr(kind, "__len__")


def from_series(series: Any, name: str) -> Any:
    """An array with NaN, NaT or None for nulls; for a column with a unit, its quantity."""
    return _READERS[library_of(series)](series, name)
