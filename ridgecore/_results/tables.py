"""Results with the labels that their data came with, as a data frame or an xarray Dataset."""

import math
from collections.abc import Container, Iterable
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._inputs.axes import UNLABELLED, Axes, Axis
from ridgecore._inputs.layout import Layout

if TYPE_CHECKING:
    from xarray import Dataset

Arrays = dict[str, NDArray[Any]]


class Dimension(NamedTuple):
    name: str
    size: int
    levels: dict[str, Any]  # The parts of its labels, by name. Empty if it has none.


def unused(name: str, taken: Container[str]) -> str:
    while name in taken:
        name += "_"
    return name


def _levels(labels: Any, name: str, names: tuple[str, ...] = ()) -> dict[str, Any]:
    """Tuples of one length are taken apart."""
    if labels is None:
        return {}
    if getattr(labels, "nlevels", 1) > 1:
        parts = [labels.get_level_values(k) for k in range(labels.nlevels)]
        names = () if None in labels.names else tuple(map(str, labels.names))
    elif (
        labels.dtype == object and len({type(each) is tuple and len(each) for each in labels}) == 1
    ):
        columns = zip(*labels, strict=True) if type(labels[0]) is tuple else [labels]
        parts = [np.fromiter(column, object) for column in columns]
    else:
        parts = [labels]
    if len(parts) == 1:
        return {name: parts[0]}
    if len(set(names)) != len(parts):
        names = tuple(f"{name}_{k}" for k in range(len(parts)))
    return dict(zip(names, parts, strict=True))


def _dimension(axis: Axis, size: int, default: str) -> Dimension:
    name = axis.name or getattr(axis.labels, "name", None)
    name = default if name is None else str(name)
    return Dimension(name, size, _levels(axis.labels, name))


def series_dimensions(axes: Axes | None, shape: tuple[int, ...]) -> list[Dimension]:
    defaults = ["series"] if len(shape) == 1 else [f"series_{k}" for k in range(len(shape))]
    return list(map(_dimension, axes or [UNLABELLED] * len(shape), shape, defaults))


def sample_dimension(axis: Axis, size: int) -> Dimension:
    return _dimension(axis, size, "sample")


def dimensions_of(layout: Layout) -> list[Dimension]:
    """Of the fits of a batch."""
    if layout.groups is None:
        return series_dimensions(layout.series_axes, layout.shape)
    name = layout.group_names[0] if len(layout.group_names) == 1 else "group"
    groups = Dimension(name, layout.shape[0], _levels(layout.groups, name, layout.group_names))
    return [groups, *series_dimensions(layout.series_axes, layout.shape[1:])]


def term_dimension(terms: tuple[str, ...]) -> Dimension:
    return Dimension("term", len(terms), {"term": np.array(terms, object)})


def _apart(dimensions: list[Dimension], results: Iterable[str]) -> list[Dimension]:
    """A name that a result or a later dimension has too gains an underscore."""
    taken, renamed = set(results), []
    for dimension in reversed(dimensions):
        name = unused(dimension.name, taken)
        levels: dict[str, Any] = {}
        for level, labels in dimension.levels.items():
            is_own = len(dimension.levels) == 1
            levels[name if is_own else unused(level, {name, *taken, *levels})] = labels
        taken |= {name, *levels}
        renamed.append(Dimension(name, dimension.size, levels))
    return renamed[::-1]


def _labels_of_rows(labels: Any, rows: NDArray[Any], library: str) -> Any:
    """The library finds a dtype for objects, before they are repeated."""
    import narwhals.stable.v2 as nw

    if labels.dtype != object and (library == "pandas" or isinstance(labels, np.ndarray)):
        return labels[rows]
    column = nw.new_series("", labels.tolist(), backend=library)  # type: ignore[arg-type]
    return nw.maybe_reset_index(column[rows]).to_native()


def _with_nulls(values: NDArray[Any], library: str) -> Any:
    """Only pandas counts NaN as missing."""
    if library == "polars":
        return import_module(library).Series(values, nan_to_null=True)
    if library == "pyarrow":
        return import_module(library).array(values, from_pandas=True)
    return values


def frame_of(dimensions: list[Dimension], results: Arrays, library: str) -> Any:
    """A row for each entry of the results, which have these dimensions."""
    import narwhals.stable.v2 as nw

    library = library or "pandas"
    columns = {}
    shape = [dimension.size for dimension in dimensions]
    for at, dimension in enumerate(_apart(dimensions, results)):
        numbers = np.arange(dimension.size)
        rows = np.tile(numbers.repeat(math.prod(shape[at + 1 :])), math.prod(shape[:at]))
        for name, labels in (dimension.levels or {dimension.name: numbers}).items():
            columns[name] = _labels_of_rows(labels, rows, library)
    columns |= {name: _with_nulls(values.flatten(), library) for name, values in results.items()}
    return nw.from_dict(columns, backend=library).to_native()  # type: ignore[arg-type]


def indexed_frame(dimensions: list[Dimension], results: Arrays, layout: Layout) -> Any:
    """As `frame_of`, but pandas has the labels of the samples as its index."""
    frame = frame_of(dimensions, results, layout.library)
    if layout.library not in ("", "pandas"):
        return frame
    samples = _apart(dimensions, results)[layout.axis]
    frame = frame.set_index(list(samples.levels) or samples.name)
    return frame.rename_axis(index=lambda name: None if name == "sample" else name)


def dataset_of(dimensions: list[Dimension], results: Arrays) -> "Dataset":
    """Each result has the first of these dimensions, as many as it has axes."""
    import pandas as pd
    import xarray as xr

    dimensions = _apart(dimensions, results)
    names = [dimension.name for dimension in dimensions]
    dataset = xr.Dataset({name: (names[: np.ndim(each)], each) for name, each in results.items()})
    for name, _, levels in dimensions:
        if len(levels) > 1:
            index = pd.MultiIndex.from_arrays(list(levels.values()), names=list(levels))
            dataset = dataset.assign_coords(xr.Coordinates.from_pandas_multiindex(index, name))
        elif levels:
            dataset = dataset.assign_coords(
                {name: pd.Index(levels[name]).infer_objects().rename(name)}
            )
    return dataset
