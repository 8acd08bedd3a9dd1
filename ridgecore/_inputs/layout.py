"""How the fits of a call are arranged, and what their axes are called."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.protocols import Integers
from ridgecore._inputs.alignment import by_name
from ridgecore._inputs.arrays import read
from ridgecore._inputs.axes import UNLABELLED, Axes, Axis, dimensions
from ridgecore._inputs.labels import meaning_of, names_of
from ridgecore._inputs.libraries import frame_library, library_of
from ridgecore._inputs.values import Values


class Layout(NamedTuple):
    shape: tuple[int, ...] = ()  # Groups first, if there are any.
    axis: int = 0  # Of the samples in y.
    groups: NDArray[Any] | None = None
    series_axes: Axes | None = None  # Those after the groups, if y said anything about them.
    group_meaning: str = ""  # The unit of the groups' labels, or the names of their parts.
    group_names: tuple[str, ...] = ()  # Of the columns that held the labels.
    library: str = ""  # Of the data frames that the data came in.

    @property
    def axes(self) -> Axes | None:
        """One for each entry of the shape."""
        if self.groups is None:
            return self.series_axes
        return (Axis(labels=self.groups), *(self.series_axes or [UNLABELLED] * len(self.shape[1:])))

    def with_groups(self, labels: NDArray[Any], given: Any) -> "Layout":
        """For the sorted labels of this argument."""
        return self._replace(
            shape=(len(labels), *self.shape),
            groups=labels,
            group_meaning=meaning_of(given, "groups"),
            group_names=names_of(given),
            library=self.library or frame_library(given),
        )

    def shaped(self, values: NDArray[Any]) -> Any:
        """A copy of per-fit results in the batch's shape; a Python number for a single scalar."""
        if not self.shape and values.ndim == 1:
            return values[0].item()
        return values.reshape(self.shape + values.shape[1:]).copy()

    def positional(self, key: Any) -> Any:
        """An index into the batch, with each labelled mask in it put in the batch's order."""
        axes, parts = self.axes, list(key) if isinstance(key, tuple) else [key]
        for at, part in enumerate(parts):
            if axes is None or part is None or part is Ellipsis:
                break
            if library_of(part) not in ("pandas", "xarray") or np.asarray(part).dtype != bool:
                continue
            mask = read(part, "The mask")
            if len(parts) == 1 and dimensions(mask.axes) and dimensions(axes):
                return self._along_dimensions(mask, axes)
            parts[at] = by_name(mask, "The mask", axes[at:][: mask.array.ndim], "the fits").array
        return tuple(parts)

    def _along_dimensions(self, mask: Values, axes: Axes) -> Any:
        placed = by_name(mask, "The mask", axes, "the fits")
        if mask.array.ndim > 1:
            return np.broadcast_to(placed.array, self.shape)
        return tuple(
            placed.array.ravel() if axis.name else slice(None) for axis in placed.axes or ()
        )

    def take(self, fits: Integers) -> "Layout":
        """The layout of an array of flat numbers of fits."""
        groups = self._groups_of(fits)
        if self.groups is not None and groups is None:
            axis = min(self.axis, fits.ndim)
        else:
            axis = max(0, self.axis - max(0, len(self.shape) - fits.ndim))
        numbers = range(groups is not None, fits.ndim if self.series_axes and fits.size else 0)
        axes = tuple(self._axis_along(fits, number) for number in numbers)
        return self._replace(shape=fits.shape, axis=axis, groups=groups, series_axes=axes or None)

    def _groups_of(self, fits: Integers) -> NDArray[Any] | None:
        """The labels along the first axis, if that still runs through groups in their order."""
        if self.groups is None or not (fits.ndim and fits.size):
            return None
        groups = fits.reshape(len(fits), -1) // math.prod(self.shape[1:])
        whole = (groups == groups[:, :1]).all() and (np.diff(groups[:, 0]) > 0).all()
        if whole and (len(fits) > 1 or len(self.groups) == 1 or fits.ndim == len(self.shape)):
            return self.groups[groups[:, 0]]
        return None

    def _axis_along(self, fits: Integers, number: int) -> Axis:
        """An axis of the fits keeps its labels if it runs along just one of ours."""
        lines = np.moveaxis(fits, number, -1).reshape(-1, fits.shape[number])
        moving = [
            (axis, places)
            for axis, places in zip(
                self.axes or (), np.unravel_index(lines, self.shape), strict=True
            )
            if (places != places[:, :1]).any()
        ]
        if len(moving) != 1:
            return UNLABELLED
        axis, places = moving[0]
        return axis.take(places[0]) if (places == places[0]).all() else UNLABELLED
