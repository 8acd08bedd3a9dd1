"""Put one argument in the order of another, by the names of its dimensions and columns."""

import operator
from typing import Any

import numpy as np

from ridgecore._inputs.axes import (
    UNLABELLED,
    Axes,
    Axis,
    conflict,
    covers,
    different_coordinates,
    dimensions,
    positions_by_name,
)
from ridgecore._inputs.values import Values


def _place_dimensions(values: Values, name: str, wanted: Axes, owner: str) -> Values:
    """Axes without a match take the wanted ones that have no name, from the last."""
    own, names = values.axes or (), [axis.name for axis in wanted]
    free = [at for at, dimension in enumerate(names) if dimension is None]
    places = {}
    for at in reversed(range(len(own))):
        if own[at].name is not None and own[at].name in names:
            places[names.index(own[at].name)] = at
        elif free:
            places[free.pop()] = at
        else:
            raise ValueError(
                f"{name} has the dimensions {dimensions(own)}, but those of {owner} are "
                f"{dimensions(wanted)}. Rename them, or pass .to_numpy() to match by position."
            )
    sources = [places.get(place) for place in range(len(wanted))]
    shape = tuple(1 if at is None else values.array.shape[at] for at in sources)
    axes = tuple(UNLABELLED if at is None else own[at] for at in sources)
    return values.transposed([at for at in sources if at is not None]).reshaped(shape, axes)


def _place_index(values: Values, wanted: Axes) -> Values:
    """A series goes along the axis that its index is named after, or else has the labels of."""
    own = values.axis(0)
    title = getattr(own.labels, "name", None)
    places = [at for at, axis in enumerate(wanted) if axis.name is not None and axis.name == title]
    places = places or [at for at, axis in enumerate(wanted) if covers(own, axis)]
    after = len(wanted) - 1 - places[-1] if places else 0
    return values.reshaped((-1, *[1] * after), (own, *[UNLABELLED] * after))


def by_name(values: Values, name: str, wanted: Axes | None, owner: str) -> Values:
    """Named dimensions move to their places, and one that is absent gets a length of 1.

    Other axes pair up from the last, as in broadcasting. Labels then select from columns, but
    the coordinates of two named dimensions must be equal unless they are text.
    """
    if not values.axes or not wanted:
        return values
    if dimensions(values.axes) and dimensions(wanted):
        values = _place_dimensions(values, name, wanted, owner)
    elif values.array.ndim == 1 < len(wanted):
        values = _place_index(values, wanted)
    for at, target in zip(reversed(range(values.array.ndim)), reversed(wanted), strict=False):
        own = values.axis(at)
        if conflict(own, target):
            if own.name and target.name and not own.has_text():
                raise different_coordinates(name, owner, own.name)
            values = values.along(at, positions_by_name(own.labels, target.labels, name))
    return values


def is_one_column(values: Values, wanted: Axes | None) -> bool:
    """Such an argument counts as one-dimensional, whatever its column is called."""
    return values.array.shape[1:] == (1,) and values.axis(1).name not in dimensions(wanted)


def along_series(
    values: Values, name: str, wanted: Axes | None, axis: int, shape: tuple[int, ...], owner: str
) -> Values:
    """For an argument that all series share, or that has their axes beside one of samples.

    `wanted` and `shape` have the samples at `axis`. Named dimensions that are absent are broadcast.
    """
    if not values.axes or not wanted or is_one_column(values, wanted):
        return values
    if not (dimensions(values.axes) and dimensions(wanted)):
        return by_name(values, name, wanted, owner) if len(values.axes) == len(wanted) else values
    placed = by_name(values, name, wanted, owner)
    own = placed.array.shape
    absent = [placed.axis(at).name is None and size == 1 for at, size in enumerate(own)]
    if values.array.ndim == 1 and not absent[axis]:
        return values
    return placed.broadcast(tuple(np.where(absent, shape, own).tolist()))


def lacks_samples(axes: Axes | None, wanted: Axes | None, axis: int) -> bool:
    """Whether an argument's dimensions are all those of the series."""
    if not axes or not wanted:
        return False
    return {each.name for each in axes} <= set(dimensions(wanted)) - {wanted[axis].name}


def require_samples(axes: Axes | None, name: str, wanted: Axes | None, axis: int) -> None:
    if wanted and lacks_samples(axes, wanted, axis):
        along = repr(wanted[axis].name) if wanted[axis].name else "none of them"
        raise ValueError(
            f"{name} has the dimensions {dimensions(axes)}, but the samples lie along {along}. "
            "In a fit, axis names their dimension."
        )


def with_samples(series: Axes | None, axis: int, dimension: str | None = None) -> Axes | None:
    """The axes of the series, with one of samples among them."""
    return None if series is None else (*series[:axis], Axis(dimension), *series[axis:])


def find_axis(axis: Any, ndim: int, y: Axes | None, along: tuple[str, ...]) -> int:
    """The axis of y that holds the samples. `along` has the dimensions in which x may have them."""
    names = [each.name for each in y or ()]
    if axis is None:
        return next((names.index(name) for name in along if name in names), 0)
    if isinstance(axis, str):
        if axis not in names:
            has = f"the dimensions {dimensions(y)}" if dimensions(y) else "no named dimensions"
            raise ValueError(f"axis is {axis!r}, but y has {has}.")
        return names.index(axis)
    if not hasattr(axis, "__index__"):
        raise TypeError(f"axis must be an integer or the name of a dimension, not {axis!r}.")
    if not -ndim <= axis < ndim:
        raise ValueError(f"axis is {axis}, but y has {ndim} dimension(s).")
    return operator.index(axis) % ndim
