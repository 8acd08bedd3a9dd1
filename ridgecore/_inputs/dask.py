"""Cut Dask collections, and the arguments in memory beside them, into blocks that match."""

import functools
import itertools
import math
import sys
from collections.abc import Callable, Container, Sequence
from typing import Any, NamedTuple

import numpy as np

from ridgecore._bindings.protocols import Integers
from ridgecore._inputs.alignment import find_axis, lacks_samples, require_samples
from ridgecore._inputs.arrays import read
from ridgecore._inputs.axes import UNLABELLED, Axes, Axis, check_same_samples, conflict, dimensions
from ridgecore._inputs.frames import as_frame
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.libraries import is_frame, library_of
from ridgecore._inputs.rows import sample_dimensions, series_axes
from ridgecore._inputs.values import Values
from ridgecore._inputs.variables import Kind, x_name
from ridgecore._inputs.wrappers import Unwrapped, unwrap

# Before this, the columns of one merged frame could each come with their rows in another order.
_OLDEST_FOR_FRAMES = (2024, 12)

# The summary of a series with gaps is as large as this many of its values, so thinner blocks only
# add memory and merges. That outweighs the cost of joining them once there are many series.
_LEAST_ROWS = 32
_MANY_SERIES = 1000

Chunks = tuple[float, ...]  # NaN where a block's length is not known.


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
    """Some rows of an argument, for some or all of the series."""

    data: Any  # Delayed, if the argument is lazy.
    labels: Unwrapped | None = None  # What was taken off a Dask array.


Grid = dict[tuple[int, ...], Block]


def _call(function: Callable[..., Any], labels: list[Any], *data: Any) -> Any:
    pairs = zip(data, labels, strict=True)
    return function(*(part if said is None else said._replace(data=part) for part, said in pairs))


def with_labels(function: Callable[..., Any], blocks: Sequence[Block]) -> Callable[..., Any]:
    """A function of the blocks' bare data, which gives them their labels back."""
    return functools.partial(_call, function, [block.labels for block in blocks])


def task(function: Callable[..., Any], blocks: Sequence[Block]) -> Any:
    """The function of these blocks, delayed."""
    from dask.delayed import delayed

    return delayed(with_labels(function, blocks))(*(block.data for block in blocks))


def _slices(chunks: Chunks) -> list[slice]:
    ends = itertools.accumulate(map(int, chunks), initial=0)
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def _joined(chunks: Chunks, least: int) -> Chunks:
    """Neighbours are joined until each has at least this length, or one is left."""
    joined = [0.0]
    for length in chunks:
        if joined[-1] >= least:
            joined.append(0)
        joined[-1] += length
    if joined[-1] < least:
        joined[-2:] = [sum(joined[-2:])]
    return tuple(map(int, joined))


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

    def chunks(self, axis: int) -> Chunks:
        return (
            tuple(self.data.chunks[axis]) if self.is_array else (math.nan,) * self.data.npartitions
        )

    def blocks(self, chunks: Chunks, axis: int) -> list[Block]:
        """Whole samples, cut as `chunks` says."""
        return list(self.grid({axis: chunks}, axis).values())

    def grid(self, cuts: dict[int, Chunks], axis: int | None) -> Grid:
        """Blocks by their number along each axis of `cuts`. Any samples lie along `axis`."""
        lengths: dict[int, Chunks | None] = dict(cuts)
        if axis is not None and not self._can_cut(cuts[axis], axis):
            self._check_partitions(len(cuts[axis]), axis)
            lengths[axis] = None
        numbers = list(np.ndindex(*map(len, cuts.values())))
        if not self.is_lazy:
            keys = itertools.product(*map(_slices, cuts.values()))
            blocks = [self._part(dict(zip(cuts, key, strict=True))) for key in keys]
        elif self.is_array:
            blocks = self._rechunked(lengths)
        else:
            # Dask's optimiser may join the partitions of x and of y in different ways.
            blocks = list(map(Block, self.data.to_delayed(optimize_graph=False)))
        return dict(zip(numbers, blocks, strict=True))

    def _can_cut(self, chunks: Chunks, axis: int) -> bool:
        """Whether its own number of samples and that of the chunks are known."""
        if self.is_lazy and not self.is_array:
            return False
        count, own = sum(chunks), self.shape[axis]
        known = not math.isnan(count + own)
        if known and own != count:
            raise ValueError(f"{self.name} has {own} samples, but others have {count}.")
        return known

    def _check_partitions(self, count: int, axis: int) -> None:
        if not self.is_lazy:
            raise ValueError(
                f"{self.name} must be a Dask collection too, as chunk sizes are unknown."
            )
        if len(self.chunks(axis)) != count:
            raise ValueError(
                f"{self.name} has {len(self.chunks(axis))} blocks, but others have {count}, and "
                "their sizes are unknown. Take all arguments from one collection, after its last "
                "filter, merge or shuffle."
            )

    def _unlabelled(self, cut: Container[int]) -> Axes | None:
        """Labels have been compared whole, and parts of them might compare differently."""
        return self.axes and tuple(
            Axis(each.name) if at in cut else each for at, each in enumerate(self.axes)
        )

    def _rechunked(self, cuts: dict[int, Chunks | None]) -> list[Block]:
        whole = [at for at in range(len(self.shape)) if at not in cuts]
        array = self.data.rechunk(dict.fromkeys(whole, -1) | cuts)
        parts = array.to_delayed(optimize_graph=False).transpose(*cuts, *whole).ravel()
        labels = self.given._replace(data=None, axes=self._unlabelled(cuts))
        if labels == Unwrapped(None):
            return list(map(Block, parts))
        return [Block(part, labels) for part in parts]

    def _part(self, slices: dict[int, slice]) -> Block:
        key = tuple(slices.get(at, slice(None)) for at in range(len(self.shape)))
        if isinstance(self.data, Values):
            return Block(self.data.part(key)._replace(axes=self._unlabelled(slices)))
        frame = self.data.iloc if library_of(self.data) == "pandas" else self.data
        return Block(frame[key if 1 in slices else key[0]])

    def along_series(self, y: "Table", axis: int) -> dict[int, int]:
        """For each axis of y's series that it has too, its own number for that axis."""
        series = [at for at in range(len(y.shape)) if at != axis]
        names = dimensions(self.axes)
        if self.name == "X":
            return {}
        if names and dimensions(y.axes):
            return {
                at: self.place_of(y.axis(at).name, 0) for at in series if y.axis(at).name in names
            }
        is_one_column = self is not y and self.shape[1:] == (1,)
        if len(self.shape) != len(y.shape) or is_one_column:
            return {}
        return {at: at for at in series}

    def lines_up(self, own: int, y: "Table", at: int) -> bool:
        """Whether one of its axes can be cut at the same positions as one of y."""
        is_array = self.is_array or isinstance(self.data, Values)
        if not is_array or self.shape[own] != y.shape[at]:
            return False
        return not conflict(self.axis(own), y.axis(at))


class Tile(NamedTuple):
    """A box of series."""

    slices: tuple[slice, ...]
    arguments: list[list[Block]]  # x, y and the weights, for each block of rows.

    @property
    def first_series(self) -> tuple[int, ...]:
        return tuple(each.start for each in self.slices)

    def fits(self, shape: tuple[int, ...]) -> Integers:
        """Their flat numbers among all series."""
        return np.ravel_multi_index(np.ogrid[self.slices], shape).ravel()


def _cuts_of_samples(places: dict[Table, int], count: int, series: int) -> Chunks:
    """Those of the largest lazy argument, which would cost the most to cut again."""
    cuts = {table: table.chunks(at) for table, at in places.items() if table.is_lazy}
    if not cuts:
        return (count,)
    if math.isnan(sum(map(sum, cuts.values()))):
        return next(iter(cuts.values()))
    chunks = cuts[max(cuts, key=lambda table: table.data.size)]
    return _joined(chunks, _LEAST_ROWS) if series >= _MANY_SERIES else chunks


def _cuts_of_series(tables: list[Table], axis: int, least: int) -> dict[int, Chunks]:
    """By axis of y. Small tiles are joined until they have about `least` series."""
    y = tables[1]
    cuts: dict[int, Chunks] = {}
    for at, size in enumerate(y.shape):
        if at == axis:
            continue
        places = {table: table.along_series(y, axis).get(at) for table in tables}
        having = {table: own for table, own in places.items() if own is not None}
        lazy = [table for table in (y, *having) if table.is_lazy]
        cuts[at] = (size,)
        if lazy and all(table.lines_up(own, y, at) for table, own in having.items()):
            cuts[at] = lazy[0].chunks(having[lazy[0]])
    for at in reversed(cuts):
        others = math.prod(max(1, min(cuts[other])) for other in cuts if other != at)
        cuts[at] = _joined(cuts[at], math.ceil(least / others))
    return cuts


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
        axes = series_axes(y.axes, axis)
        if axes is None and x.along_series(y, axis):
            axes = series_axes(x.axes, axis)
        self.layout = Layout(shape, axis, None, axes or None)
        like_y = [each.name != "X" and len(each.shape) == len(y.shape) for each in tables]
        places = {
            table: table.place_of(y.axis(axis).name, axis if has_series else 0)
            for table, has_series in zip(tables, like_y, strict=True)
        }
        check_same_samples({table.name: table.axis(at) for table, at in places.items()})
        self.width = 1 if kind == "polynomial" else x.shape[1 - places[x]]
        if math.isnan(self.width + sum(shape)):
            raise ValueError("Only the axis of samples may have unknown chunk sizes.")
        self.chunks = _cuts_of_samples(places, y.shape[axis], math.prod(shape))
        tables += [constant] if constant else []
        # Each tile summarises the variables again, so it has more series than there are of those.
        self.across = _cuts_of_series(tables, axis, self.width + 1)
        self._grids = [self._cut(table, places.get(table), y) for table in tables]

    def _cut(self, table: Table, place: int | None, y: Table) -> Grid:
        """Its blocks, by their number along the samples and then along each axis of the series."""
        own = table.along_series(y, self.layout.axis)
        axes = [place, *(own.get(at) if len(c) > 1 else None for at, c in self.across.items())]
        chunks = [self.chunks, *self.across.values()]
        cuts = {at: each for at, each in zip(axes, chunks, strict=True) if at is not None}
        grid = table.grid(cuts, place)
        is_cut = [at is not None for at in axes]
        numbers = np.ndindex(*map(len, chunks))
        return {number: grid[tuple(itertools.compress(number, is_cut))] for number in numbers}

    def tiles(self) -> list[Tile]:
        numbers = np.ndindex(*map(len, self.across.values()))
        boxes = itertools.product(*map(_slices, self.across.values()))
        no_weights = [Block(None)] * (3 - len(self._grids))
        tiles = []
        for number, box in zip(numbers, boxes, strict=True):
            keys = [(rows, *number) for rows in range(len(self.chunks))]
            arguments = [[grid[key] for grid in self._grids] + no_weights for key in keys]
            tiles.append(Tile(box, arguments))
        return tiles
