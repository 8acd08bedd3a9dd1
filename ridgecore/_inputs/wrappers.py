"""Take the dimensions, units and fill values off an array, without reading or copying it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._inputs.axes import Axes, Axis
from ridgecore._inputs.libraries import is_frame, library_of
from ridgecore._inputs.measures import NUMBERS, Measure

_FILL_NOTES = ("_FillValue", "missing_value")  # In `attrs` if a file was opened without decoding.


class Unwrapped(NamedTuple):
    data: Any  # Perhaps a Dask array. Series and frames are left as they are.
    axes: Axes | None = None
    measure: Measure = NUMBERS
    fills: tuple[Any, ...] = ()  # Values that stand for a mask.


def _unit_text(unit: Any) -> str:
    text = "" if unit is None else str(unit)
    return "" if text == "dimensionless" else text


def _unwrap_xarray(value: Any, name: str) -> Unwrapped:
    if not hasattr(type(value), "data"):
        raise TypeError(
            f"{name} is an xarray {type(value).__name__}. "
            "Pass one of its variables, or the result of to_dataarray()."
        )
    indexes = getattr(value, "indexes", {})  # A bare Variable has none.
    axes = tuple(Axis(str(dimension), indexes.get(dimension)) for dimension in value.dims)
    inner, notes = unwrap(value.data, name), value.attrs
    measure = inner.measure if inner.measure.unit else Measure("f", _unit_text(notes.get("units")))
    fills = [np.ravel(notes[key]).tolist() for key in _FILL_NOTES if key in notes]
    numbers = {fill for fill in sum(fills, []) if isinstance(fill, int | float) and fill == fill}
    return Unwrapped(inner.data, axes, measure, tuple(numbers))


def unwrap(value: Any, name: str) -> Unwrapped:
    if type(value) is Unwrapped:
        return value
    library = library_of(value)
    if library == "xarray":
        return _unwrap_xarray(value, name)
    if library == "narwhals" and hasattr(type(value), "to_native"):
        return Unwrapped(value.to_native())
    if library or is_frame(value):
        return Unwrapped(value)
    unit = _unit_text(getattr(value, "unit", getattr(value, "units", None)))
    if hasattr(type(value), "magnitude"):  # Pint's quantities are not arrays themselves.
        inner = unwrap(value.magnitude, name)
        return inner._replace(measure=Measure("f", unit, binding=bool(unit)))
    if not unit:
        return Unwrapped(value)
    # Astropy's and unyt's quantities have this method. A table's column only notes its unit.
    return Unwrapped(value, measure=Measure("f", unit, binding=hasattr(type(value), "to_value")))


def split_mask(data: Any, fills: tuple[Any, ...]) -> tuple[NDArray[Any], NDArray[np.bool_] | None]:
    """A plain array, and the mask of the object or of the array that it turns into."""
    array = np.asanyarray(data)
    mask = getattr(array, "mask", getattr(data, "mask", None))
    array = np.asarray(array)
    hidden = None
    is_mask = mask is not np.ma.nomask and not callable(mask) and not array.dtype.names
    if mask is not None and is_mask and np.ndim(mask) <= array.ndim:
        hidden = np.broadcast_to(np.asarray(mask, bool), array.shape)
    for fill in fills if array.dtype.kind in "fiu" else ():
        filled = array == fill  # A Python number is rounded to the array's own precision.
        hidden = filled if hidden is None else hidden | filled
    return array, hidden
