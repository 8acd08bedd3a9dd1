"""An argument that has been read: an array for the core, and all that it said about itself."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.arrays import PAIR, View
from ridgecore._bindings.protocols import Floats
from ridgecore._inputs.axes import UNLABELLED, Axes, Axis
from ridgecore._inputs.measures import NUMBERS, Measure
from ridgecore._inputs.times import NAT

EXACT_INTEGERS = 2.0**53  # float64 holds every integer under this.


class Values(NamedTuple):
    array: NDArray[Any]  # Real numbers, pairs of float64 that add up, or ticks as int64.
    hidden: NDArray[np.bool_] | None = None
    ticks: float = 0  # Per second or, if negative, seconds per tick. 0 unless it holds ticks.
    measure: Measure = NUMBERS
    axes: Axes | None = None

    def is_plain(self) -> bool:
        """Whether the array alone says as much."""
        return self.axes is None and self.hidden is None and self.measure is NUMBERS

    def axis(self, number: int) -> Axis:
        return self.axes[number] if self.axes else UNLABELLED

    def _changed(
        self, change: Callable[[NDArray[Any]], NDArray[Any]], axes: Axes | None = None
    ) -> "Values":
        hidden = None if self.hidden is None else change(self.hidden)
        return Values(change(self.array), hidden, self.ticks, self.measure, axes)

    def reshaped(self, shape: tuple[int, ...], axes: Axes | None = None) -> "Values":
        return self._changed(lambda array: array.reshape(shape), axes)

    def broadcast(self, shape: tuple[int, ...]) -> "Values":
        return self._changed(lambda array: np.broadcast_to(array, shape), self.axes)

    def transposed(self, order: Sequence[int]) -> "Values":
        axes = self.axes and tuple(self.axes[number] for number in order)
        return self._changed(lambda array: array.transpose(order), axes)

    def samples_first(self, axis: int) -> "Values":
        if axis == 0 or self.array.ndim == 1:
            return self
        return self.transposed((axis, *range(axis), *range(axis + 1, self.array.ndim)))

    def part(self, key: tuple[Any, ...]) -> "Values":
        """Without the axes' labels."""
        return self._changed(lambda array: array[key])

    def along(self, number: int, key: slice | list[int] | NDArray[np.int64]) -> "Values":
        """Some entries of one axis, with their labels."""
        axes = self.axes and tuple(
            axis.take(key) if at == number else axis for at, axis in enumerate(self.axes)
        )
        return self.part((*[slice(None)] * number, key))._replace(axes=axes)

    def view(self) -> View:
        return View(self.array, self.hidden, self.ticks)

    def floats(self, rows: Any = ...) -> Floats:
        """A converted copy of some rows, with NaN for NaT but the mask not applied."""
        part = self.array[rows]
        if part.dtype == PAIR:
            return np.asarray(part["high"] + part["low"])
        with np.errstate(over="ignore"):
            out = np.array(part, dtype=np.float64)
        if self.ticks:
            out = out / self.ticks if self.ticks > 0 else out * -self.ticks
            out = np.where(part == NAT, np.nan, out)
        return out

    def visible(self) -> Floats:
        """As floats, with NaN where they are masked. This may be the array itself."""
        floats = self.array if self.array.dtype == float else self.floats()
        return floats if self.hidden is None else np.where(self.hidden, np.nan, floats)


def reaches_inexact_integers(floats: NDArray[Any]) -> bool:
    """Whether integers could have been rounded on their way into these floats."""
    low = np.fmin.reduce(floats, axis=None, initial=0)
    high = np.fmax.reduce(floats, axis=None, initial=0)
    return max(-float(low), float(high)) >= EXACT_INTEGERS


def pairs_of(high: Any, low: Any) -> NDArray[Any]:
    pairs = np.empty(np.shape(high), PAIR)
    pairs["high"] = high
    pairs["low"] = low
    return pairs


def exact_pairs(values: Values) -> NDArray[Any]:
    """With the digits of times and large integers that float64 alone would lose."""
    array = values.array
    if array.dtype == PAIR:
        return array
    if values.ticks > 0:
        seconds, ticks = np.divmod(array, int(values.ticks))
        return pairs_of(np.where(array == NAT, np.nan, seconds), ticks / values.ticks)
    if array.dtype.kind in "iu" and array.itemsize == 8 and not values.ticks:
        low = array % 2048
        return pairs_of(array - low, low)
    return pairs_of(values.floats(), 0)


def stacked(parts: Sequence[Values], name: str, axis: int = 0) -> Values:
    """One array of parts that have one shape and one measure, without their axes' labels."""
    first = next((part for part in parts if part.measure.unit), parts[0])
    for part in parts:
        if part.array.shape != first.array.shape:
            raise ValueError(
                f"{name} is not a rectangular array: "
                f"it has parts of shape {first.array.shape} and {part.array.shape}."
            )
        if not part.measure.agrees_with(first.measure):
            raise TypeError(f"{name} mixes {first.measure} with {part.measure}.")
    hidden = None
    if any(part.hidden is not None for part in parts):
        visible = np.zeros(first.array.shape, bool)
        hidden = np.stack([visible if part.hidden is None else part.hidden for part in parts], axis)
    if len({(part.array.dtype, part.ticks) for part in parts}) == 1:
        array = np.stack([part.array for part in parts], axis)
        return Values(array, hidden, first.ticks, first.measure)
    array = np.stack([part.floats() for part in parts], axis)
    if first.measure.kind != "f" or reaches_inexact_integers(array):
        array = np.stack(list(map(exact_pairs, parts)), axis)
    return Values(array, hidden, 0, first.measure)
