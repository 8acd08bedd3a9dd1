"""Rows in memory, and the ways of summarising them: whole, by group, or by fold."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ridgecore._bindings.arrays import Data
from ridgecore._bindings.batch import (
    fit_small,
    suits_unsorted,
    summarise_all,
    summarise_listed,
    summarise_unsorted,
)
from ridgecore._bindings.caching import cached_property
from ridgecore._bindings.dealing import summarise_dealt
from ridgecore._bindings.pool import Pool
from ridgecore._bindings.protocols import Integers
from ridgecore._bindings.records import Model, Regulariser, Summaries
from ridgecore._bindings.sharing import deal_in_common
from ridgecore._bindings.single import fit_single
from ridgecore._bindings.solutions import Solutions
from ridgecore._inputs.groups import Grouping, Groups
from ridgecore._inputs.rows import Inputs

DEFAULT_FOLDS = 5


class Source:
    def __init__(self, inputs: Inputs, groups: Any, pool: Pool) -> None:
        self.inputs, self.pool = inputs, pool
        self.layout = inputs.layout
        self.spoiled = False
        self.groups = None
        if groups is not None:
            self.groups = Groups(groups, inputs.count, "groups", inputs.nan_policy == "raise", pool)
            # A row without a label might belong to any group.
            self.spoiled = inputs.nan_policy == "propagate" and len(self.groups.gaps) > 0
            self.layout = self.layout.with_groups(self.groups.labels, groups)

    @cached_property
    def _grouping(self) -> Grouping | None:
        return self.groups.sorted() if self.groups else None

    @property
    def bounds(self) -> Integers | None:
        return self._grouping.bounds if self._grouping else None

    @property
    def index(self) -> Integers | None:
        return self._grouping.rows if self._grouping else None

    def bind(self) -> Data:
        return self.inputs.bind(self.bounds, self.index)

    def reading_order(self) -> Integers:
        return self.inputs.reading_order(self.bounds)

    def summarise(self, model: Model) -> Summaries:
        return self.fit(model, None, 0.0)[0]

    def fit(
        self, model: Model, regulariser: Regulariser | None, alpha: Any
    ) -> tuple[Summaries, Solutions | None]:
        """Summarise, and with a regulariser solve too where that is done as the rows are read."""
        inputs, groups, pool = self.inputs, self.groups, self.pool
        if not self.layout.shape:
            single = partial(fit_single, inputs.bind(), model, regulariser, alpha, pool)
            return inputs.explain_faults(single)
        if groups and self._is_better_unsorted(model, groups):
            return self._checked(partial(self._summarise_unsorted, model, groups)), None
        data, order = self.bind(), self.reading_order()
        if regulariser is not None and not self.spoiled:
            alphas = np.array(alpha, ndmin=1)
            in_lanes = partial(fit_small, data, model, order, regulariser, alphas, pool)
            if small := inputs.explain_faults(in_lanes):
                return small
        return self._checked(partial(summarise_all, data, model, order, pool)), None

    def _is_better_unsorted(self, model: Model, groups: Groups) -> bool:
        if not groups.are_scattered:
            return False
        return suits_unsorted(self.inputs.bind(), model, len(groups.labels))

    def _summarise_unsorted(self, model: Model, groups: Groups) -> Summaries:
        summaries, left = summarise_unsorted(
            self.inputs.bind(), model, groups.numbers(), len(groups.labels), self.pool
        )
        if len(left):
            summarise_listed(self.bind(), summaries, left, self.pool)
        return summaries

    def _summarise(
        self,
        inputs: Inputs,
        model: Model,
        bounds: Integers | None,
        index: Integers | None,
        dealt: bool = False,
    ) -> Summaries:
        data, order = inputs.bind(bounds, index, dealt), inputs.reading_order(bounds)
        return self._checked(partial(summarise_all, data, model, order, self.pool))

    def _checked(self, summarise: Callable[[], Summaries]) -> Summaries:
        summaries = self.inputs.explain_faults(summarise)
        if self.spoiled:
            summaries.spoil()
        return summaries

    def _may_have_gaps(self) -> bool:
        inputs = self.inputs
        is_masked = any(values.hidden is not None for values in (*inputs.x, inputs.y))
        return is_masked or inputs.weight is not None or inputs.nan_policy == "omit"

    def summarise_folds(self, model: Model, cv: Any) -> list[Summaries]:
        """The summaries of all fits over each fold. `cv` is their number, labels or None."""
        count = self.inputs.count
        if cv is None and count < DEFAULT_FOLDS:
            raise ValueError(
                f"Choosing alpha for the lasso takes {DEFAULT_FOLDS} folds by default, but there "
                f"are only {count} row(s). Pass a smaller cv, or a number as alpha."
            )
        if cv is None or isinstance(cv, int):
            return self._summarise_dealt(model, cv or DEFAULT_FOLDS, turned=cv is None)
        grouping = Groups(cv, count, "cv", True, self.pool).sorted()
        folds, bounds, index = len(grouping.labels), grouping.bounds, grouping.rows
        _check_folds(folds, count)
        if self.bounds is not None:
            fold_of = grouping.numbers(count)
            rows = np.arange(count) if self.index is None else self.index
            groups = len(self.bounds) - 1
            cell = np.repeat(np.arange(groups), np.diff(self.bounds)) + fold_of[rows] * groups
            bounds = np.append(0, np.cumsum(np.bincount(cell, minlength=folds * groups)))
            index = rows[np.argsort(cell, kind="stable")]
        return _split(self._summarise(self.inputs, model, bounds, index), folds)

    def _summarise_dealt(self, model: Model, folds: int, turned: bool) -> list[Summaries]:
        """Each fit deals its usable rows in rounds, which start at fold 0 unless `turned`."""
        count, gaps = self.inputs.count, self._may_have_gaps()
        _check_folds(folds, count)
        if turned or gaps or self.bounds is not None:
            labels = deal_in_common(self.bind(), model, folds, turned, self.pool)
            if labels is not None:
                return self.summarise_folds(model, labels)
            summaries = self._checked(
                lambda: summarise_dealt(self.bind(), model, folds, turned, gaps, self.pool)
            )
        else:  # Each fold is a stride through the rows, and needs no index.
            bounds = np.append(0, np.cumsum((count - np.arange(folds) + folds - 1) // folds))
            summaries = self._summarise(self.inputs, model, bounds, None, dealt=True)
        return _split(summaries, folds)

    def summarise_rows(self, model: Model, rows: Integers) -> Summaries:
        """Of the listed rows, for a source without groups."""
        return self._summarise(self.inputs, model, np.array([0, len(rows)], np.int64), rows)

    def summarise_around(self, model: Model, fit: int, rows: Integers) -> list[Summaries]:
        """Of one fit: the rows before the first of these, that row, those up to the next, ..."""
        group, series = divmod(fit, math.prod(self.inputs.shape))
        start, stop = (0, self.inputs.count) if self.bounds is None else self.bounds[group:][:2]
        cuts = np.sort(rows)[:, None] + [start, start + 1]
        bounds = np.concatenate([[start], cuts.ravel(), [stop]]).astype(np.int64)
        inputs = self.inputs.series(series)
        return _split(self._summarise(inputs, model, bounds, self.index), len(bounds) - 1)


def _check_folds(folds: int, count: int) -> None:
    if not 2 <= folds <= count:
        raise ValueError(f"cv gives {folds} fold(s); it must give from 2 to {count}, the rows.")


def _split(summaries: Summaries, parts: int) -> list[Summaries]:
    return [summaries.take(fits) for fits in np.arange(len(summaries)).reshape(parts, -1)]
