"""From a label per row to the rows of each group."""

from typing import Any, NamedTuple

import numpy as np

from ridgecore._bindings.caching import cached_property
from ridgecore._bindings.grouping import Census
from ridgecore._bindings.keys import Keys
from ridgecore._bindings.pool import Pool
from ridgecore._bindings.protocols import Integers
from ridgecore._inputs.labels import CHUNK, Labels, encoded, has_keys, positions_of, read_labels


class Grouping(NamedTuple):
    """Group g is rows bounds[g] to bounds[g + 1], of `rows` if that is not None."""

    labels: Labels  # Sorted.
    bounds: Integers
    rows: Integers | None

    def numbers(self, count: int) -> Integers:
        """The group of each of this many rows, and 0 for those in none."""
        numbers = np.zeros(count, np.int64)
        rows = slice(None) if self.rows is None else self.rows
        numbers[rows] = np.repeat(np.arange(len(self.labels)), np.diff(self.bounds))
        return numbers


def _runs_of_objects(labels: Labels) -> tuple[Labels, Integers] | None:
    """As `Keys.runs`, for labels that have no keys."""
    starts = [np.zeros(min(len(labels), 1), np.int64)]
    for start in range(0, len(labels), CHUNK):
        chunk = labels[start : start + CHUNK + 1]
        changes = (chunk[1:] != chunk[:-1]).nonzero()[0]
        if np.count_nonzero(chunk[changes] < chunk[1:][changes]) < len(changes):
            return None
        starts.append(changes + (start + 1))
    bounds = np.concatenate([*starts, [len(labels)]])
    return labels[bounds[:-1]], bounds


class Groups:
    """The labels of the rows, checked. They are sorted only if that is asked for."""

    def __init__(
        self, groups: Any, count: int, name: str, refuse_missing: bool, pool: Pool
    ) -> None:
        labels, self._distinct, missing, masked = read_labels(groups, name)
        if labels.ndim == 0:
            raise ValueError(
                f"{name} must hold a label for each row, not the single value {groups!r}."
            )
        if labels.shape != (count,):
            raise ValueError(
                f"{name} has shape {labels.shape}, but there are {count} samples. "
                "It takes a label for each row; for several columns, pass a frame of them."
            )
        unusable = masked if missing is None else missing if masked is None else missing | masked
        absent = np.empty(0, np.int64) if unusable is None else np.flatnonzero(unusable)
        gaps = absent if masked is None else absent[~masked[absent]]
        if refuse_missing and len(gaps):
            raise ValueError(
                f"{name}[{gaps[0]}] is missing."
                + ' Pass nan_policy="omit" to leave such rows out.' * (name != "cv")
            )
        self._name, self._pool = name, pool
        self.absent = absent  # Rows whose label is masked or missing, which are in no group,
        self.gaps = gaps  # and those of them that are not masked.
        self._present = np.flatnonzero(~unusable) if unusable is not None and len(absent) else None
        labels = labels if self._present is None else labels[self._present]
        self._labels = (
            labels if labels.dtype.isnative else labels.astype(labels.dtype.newbyteorder())
        )

    def _decoded(self, labels: Labels) -> Labels:
        return labels if self._distinct is None else self._distinct[labels]

    @cached_property
    def _runs(self) -> tuple[Labels, Integers] | None:
        """The labels and their bounds, if the rows are sorted by label."""
        labels = self._labels
        runs = Keys(labels).runs(self._pool) if has_keys(labels) else _runs_of_objects(labels)
        if runs is None:
            return None
        found = self._decoded(runs[0])
        return (found, runs[1]) if (found[:-1] < found[1:]).all() else None

    @cached_property
    def _census(self) -> tuple[Labels, Census]:
        """The distinct labels, in any order."""
        if has_keys(self._labels):
            census = Census(Keys(self._labels), self._pool)
            return self._decoded(census.labels), census
        codes, distinct = encoded(self._labels, self._labels.dtype)
        census = Census(Keys(codes), self._pool)
        return distinct[census.labels], census

    @cached_property
    def _order(self) -> Integers:
        """Of the labels of the census."""
        return self._census[0].argsort()

    @cached_property
    def labels(self) -> Labels:
        """The distinct ones, sorted."""
        try:
            return self._runs[0] if self._runs else self._census[0][self._order]
        except TypeError as error:
            raise TypeError(f"The labels in {self._name} cannot be sorted: {error}") from None

    def sorted(self) -> Grouping:
        labels, present = self.labels, self._present
        if self._runs:
            return Grouping(labels, self._runs[1], present)
        bounds, index = self._census[1].sort(self._order)
        return Grouping(labels, bounds, index if present is None else present[index])

    @property
    def are_scattered(self) -> bool:
        """Whether the rows are out of order, and each can have its `positions`."""
        return has_keys(self._labels) and self._present is None and not self._runs

    def positions(self, known: Labels | None = None) -> Integers | None:
        """Of each row's label among these, or among `labels`. None if some label is not there."""
        if known is not None and self._distinct is None and known.dtype == self._labels.dtype:
            census = Census(Keys(known), self._pool, len(self._labels))
            found = census.labels
        else:
            found, census = self._census
        places = self._order.argsort() if known is None else positions_of(found, known)
        return census.look_up(Keys(self._labels), places)

    def numbers(self) -> Integers:
        """The position of each row's label among `labels`, and 0 for a row without one."""
        if self.are_scattered and (found := self.positions()) is not None:
            return found
        return self.sorted().numbers(len(self._labels) + len(self.absent))
