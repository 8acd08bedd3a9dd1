"""Cut Dask collections, and the arguments in memory beside them, into blocks of the same rows."""

import functools
import itertools
import math
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from ridgecore._inputs.alignment import find_axis, lacks_samples, require_samples
from ridgecore._inputs.arrays import read
from ridgecore._inputs.axes import UNLABELLED, Axes, Axis, check_same_samples, dimensions
from ridgecore._inputs.frames import as_frame
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.libraries import is_frame, library_of
from ridgecore._inputs.rows import sample_dimensions, series_axes
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import Kind, x_name
from ridgecore._inputs.wrappers import Unwrapped, unwrap

# Before this, the columns of one merged frame could each come with their rows in another order.
_OLDEST_FOR_FRAMES = (2024, 12)


def is_lazy(value: Any, name: str) -> bool:
    """xarray and Pint have Dask's hooks whether or not they wrap one of its arrays."""
    return hasattr(type(value), "__dask_graph__") and library_of(unwrap(value, name).data) == "dask"


def _check_version_for_frames() -> None:
    version = sys.modules["dask"].__version__
    if tuple(map(int, version.split(".")[:2])) < _OLDEST_FOR_FRAMES:
        raise ImportError(
            f"Dask {version} can pair the wrong rows of a data frame. "
            "Install Dask {}.{} or later.".format(*_OLDEST_FOR_FRAMES)
        )


class Block(NamedTuple):
    """Some rows of an argument."""

    data: Any  # Delayed, if the argument is lazy.
    labels: Unwrapped | None = None  # What was taken off a Dask array.


def _call(function: Callable[..., Any], labels: list[Any], *data: Any) -> Any:
    pairs = zip(data, labels, strict=True)
    return function(*(part if said is None else said._replace(data=part) for part, said in pairs))


def task(function: Callable[..., Any], blocks: Sequence[Block]) -> Any:
    """The function of these blocks, delayed."""
    from dask.delayed import delayed

    call = functools.partial(_call, function, [block.labels for block in blocks])
    return delayed(call)(*(block.data for block in blocks))


class Table:
    """One argument, neither computed nor copied."""

    def __init__(self, value: Any, name: str) -> None:
        self.name = name
        self.given = unwrap(value, name)
        data = self.given.data
        self.is_lazy = library_of(data) == "dask"
        self.is_array = hasattr(type(data), "rechunk")  # A frame's column could have that name.
        self.axes = self.given.axes
        if self.is_lazy and not hasattr(type(data), "shape"):
            raise TypeError(
                f"{name} is a Dask {type(data).__name__}. Pass a Dask array or data frame."
            )
        if self.is_lazy and not self.is_array:
            _check_version_for_frames()
            self.axes = (UNLABELLED, Axis(labels=data.columns)) if is_frame(data) else None
        elif not self.is_lazy and (frame := as_frame(data, name)):
            self.axes = frame.rows, frame.columns
        elif not self.is_lazy:
            data = read(value, name)
            self.axes = data.axes
        self.data = data
        self.shape = data.array.shape if isinstance(data, Values) else data.shape
        if not self.shape:
            raise ValueError(f"{name} must have an axis of samples.")

    def axis(self, number: int) -> Axis:
        return self.axes[number] if self.axes else UNLABELLED

    def place_of(self, dimension: str | None, otherwise: int) -> int:
        names = dimensions(self.axes)
        return names.index(dimension) if dimension in names else otherwise

    def chunks(self, axis: int) -> tuple[float, ...]:
        """NaN where a block's length is not known."""
        return (
            tuple(self.data.chunks[axis]) if self.is_array else (math.nan,) * self.data.npartitions
        )

    def blocks(self, chunks: tuple[float, ...], axis: int) -> list[Block]:
        """Whole samples, cut as `chunks` says."""
        if self.is_lazy and not self.is_array:
            # Dask's optimiser may join the partitions of x and of y in different ways.
            blocks = list(map(Block, self.data.to_delayed(optimize_graph=False)))
        else:
            count, own = sum(chunks), self.shape[axis]
            known = not math.isnan(count + own)
            if known and own != count:
                raise ValueError(f"{self.name} has {own} samples, but others have {count}.")
            if self.is_lazy:
                blocks = self._rechunked(chunks if known else None, axis)
            elif known:
                ends = itertools.pairwise([0, *itertools.accumulate(map(int, chunks))])
                blocks = [self._rows(slice(*end), axis) for end in ends]
            else:
                raise ValueError(
                    f"{self.name} must be a Dask collection too, as chunk sizes are unknown."
                )
        if len(blocks) != len(chunks):
            raise ValueError(
                f"{self.name} has {len(blocks)} blocks, but others have {len(chunks)}, and their "
                "sizes are unknown. Take all arguments from one collection, after its last "
                "filter, merge or shuffle."
            )
        return blocks

    def whole(self) -> Block:
        if not self.is_lazy:
            return Block(self.data)
        (part,) = self.data.rechunk(-1).to_delayed().ravel()
        return Block(part, self.given._replace(data=None))

    def _rechunked(self, chunks: tuple[float, ...] | None, axis: int) -> list[Block]:
        cuts = dict.fromkeys(range(len(self.shape)), -1) | {axis: chunks}
        parts = self.data.rechunk(cuts).to_delayed(optimize_graph=False).ravel()
        axes: Axes | None = self.axes and tuple(
            Axis(each.name) if at == axis else each for at, each in enumerate(self.axes)
        )
        labels = self.given._replace(data=None, axes=axes)
        if labels == Unwrapped(None):
            return list(map(Block, parts))
        return [Block(part, labels) for part in parts]

    def _rows(self, rows: slice, axis: int) -> Block:
        if isinstance(self.data, Values):
            part = self.data.along(axis, rows)
        else:
            frame = self.data.iloc if library_of(self.data) == "pandas" else self.data
            part = frame[(slice(None), rows) if axis else rows]
        return Block(part)


class Blocks:
    """The data of a fit, of which at least one part is a Dask collection."""

    def __init__(self, kind: Kind, x: Any, y: Any, weight: Any, axis: Any) -> None:
        tables = [Table(x, x_name(kind)), Table(y, "y")]
        tables += [] if weight is None else [Table(weight, "sample_weight")]
        x, y = tables[:2]
        if kind != "polynomial" and len(x.shape) != 2:
            raise ValueError(f"X must have shape (samples, columns), not {len(x.shape)} axes.")
        along = sample_dimensions(kind, x.axes)
        is_guess = axis is None and not along
        axis = find_axis(axis, len(y.shape), y.axes, along)
        constant = None
        if weight is not None and lacks_samples(tables[2].axes, y.axes, axis):
            constant = tables.pop()
            if is_guess:
                require_samples(constant.axes, constant.name, y.axes, axis)
        if axis and y.is_lazy and not y.is_array:
            raise ValueError("axis must be 0 for a Dask data frame, which is cut into rows.")
        shape = tuple(y.shape[:axis] + y.shape[axis + 1 :])
        self.layout = Layout(shape, axis, None, series_axes(y.axes, axis) or None)
        like_y = [each.name != "X" and len(each.shape) == len(y.shape) for each in tables]
        places = {
            table: table.place_of(y.axis(axis).name, axis if has_series else 0)
            for table, has_series in zip(tables, like_y, strict=True)
        }
        check_same_samples({table.name: table.axis(at) for table, at in places.items()})
        self.width = 1 if kind == "polynomial" else x.shape[1 - places[x]]
        if math.isnan(self.width + sum(shape)):
            raise ValueError("Only the axis of samples may have unknown chunk sizes.")
        cuts = (table.chunks(at) for table, at in places.items() if table.is_lazy)
        self.chunks: tuple[float, ...] = next(cuts, (y.shape[axis],))
        self.arguments = [table.blocks(self.chunks, at) for table, at in places.items()]
        if len(tables) == 2:
            self.arguments.append(
                [constant.whole() if constant else Block(None)] * len(self.chunks)
            )
