"""Data frames of any library, through Narwhals, which is imported when the first one arrives."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._inputs.axes import UNLABELLED, Axis
from ridgecore._inputs.libraries import is_frame, library_of, refuse_dask
from ridgecore._inputs.values import reaches_inexact_integers

_SMALL_FRAME = 1 << 17  # Values that are copied sooner than their columns are handed out.
_WIDE_PANDAS = 256  # Columns from which a pandas frame of one dtype is usually one array already.
_INTEGERS = {f"{sign}Int{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)}
_JOIN_FLOAT64 = {"Float64", "Boolean", *_INTEGERS}


class Frame(NamedTuple):
    table: Any  # Narwhals' data frame.
    rows: Axis
    columns: Axis

    def select(self, positions: list[int]) -> "Frame":
        return Frame(self.table[:, positions], self.rows, self.columns.take(positions))

    def series(self) -> list[Any]:
        """Each column in the frame's own library. Narwhals is slow to hand out many."""
        native = self.table.to_native()
        if library_of(native) == "polars":
            return list(native.get_columns())
        if library_of(native) == "pandas":
            return [column for _, column in native.items()]
        return [column.to_native() for column in self.table.iter_columns()]

    def _dtype_names(self) -> set[str]:
        """Polars has the names of Narwhals, which would take longer than a fit to convert many."""
        native = self.table.to_native()
        dtypes = native.dtypes if library_of(native) == "polars" else self.table.schema.values()
        return {type(dtype).__name__ for dtype in dtypes}

    def as_one_array(self) -> NDArray[Any] | None:
        """All the columns, if that takes no large copy and hides no value or rounding."""
        rows, count = self.table.shape
        is_pandas, is_small = self.rows.is_row_index, rows * count <= _SMALL_FRAME
        if is_pandas:
            may_copy = is_small or rows < count or count > _WIDE_PANDAS
            return _join_pandas(self.table.to_native(), may_copy, is_small)
        if not (is_small or rows < count):
            return None
        dtypes = self._dtype_names()
        floats = {dtype for dtype in dtypes if dtype.startswith("Float")}
        if len(dtypes) == len(floats) == 1:
            return np.asarray(self.table.to_numpy())
        if floats and is_small and dtypes <= _JOIN_FLOAT64:
            return _if_exact(self.table.to_numpy())
        return None


def _if_exact(array: NDArray[Any]) -> NDArray[Any] | None:
    return array if array.dtype.kind == "f" and not reaches_inexact_integers(array) else None


def _is_one_block(frame: Any) -> bool:
    """Whether `to_numpy` gives a view of its memory."""
    head = frame.iloc[:1]
    return np.may_share_memory(head.to_numpy(), head.to_numpy())


def _join_pandas(frame: Any, may_copy: bool, may_convert: bool) -> NDArray[Any] | None:
    """Narwhals would look at each column's dtype in turn, which takes longer than the fit."""
    first, *others = dtypes = set(frame.dtypes.tolist()) or {np.dtype(float)}
    if not all(dtype.kind in "fiub" and not hasattr(dtype, "units") for dtype in dtypes):
        return None
    if not others and isinstance(first, np.dtype):
        return np.asarray(frame.to_numpy()) if may_copy or _is_one_block(frame) else None
    stored = (getattr(dtype, "subtype", dtype) for dtype in dtypes)  # Of sparse columns.
    if not may_convert or any(dtype.kind == "f" and dtype.itemsize < 8 for dtype in stored):
        return None
    return _if_exact(frame.to_numpy(np.float64, na_value=np.nan))


def as_frame(value: Any, name: str) -> Frame | None:
    """None unless the value has named columns."""
    library = library_of(value)
    if library == "polars" and hasattr(getattr(value, "dtype", None), "fields"):
        value = value.struct.unnest()
    if not is_frame(value):
        return None
    refuse_dask(value, name)
    import narwhals.stable.v2 as nw

    if library == "pandas":
        rows, labels = Axis(labels=value.index, is_row_index=True), value.columns
        if not labels.is_unique:  # Targets may share a name, which Narwhals does not allow.
            value = value.set_axis(range(len(labels)), axis=1)
        return Frame(nw.from_native(value), rows, Axis(labels=labels))
    if library == "pyarrow":  # A record batch becomes a table, without a copy.
        table = nw.from_arrow(value, backend="pyarrow")
    else:
        table = nw.from_native(value, pass_through=True)
    if not isinstance(table, nw.DataFrame):
        advice = "the result of collect()" if library == "polars" else "a frame that is in memory"
        title = f"{library.title()} {type(value).__name__}".strip()
        raise TypeError(f"{name} is a {title}. Pass {advice}.")
    return Frame(table, UNLABELLED, Axis(labels=np.array(table.columns, object)))
