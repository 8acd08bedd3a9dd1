"""Choose alpha and the degree: score every candidate from the summaries, and keep the best."""

import operator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ridgecore._bindings.bases import lower_degree, without_rounding
from ridgecore._bindings.merging import merge_all
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.spectrum import Spectrum, nested_gcv_scores
from ridgecore._inputs.layout import Layout
from ridgecore._inputs.penalty import Penalty, check_alpha, non_negative
from ridgecore._inputs.source import Source
from ridgecore._inputs.terms import check_degree, model_for
from ridgecore._kernels.limits import MAX_DEGREE
from ridgecore._results.selection import CeilingGrid, ClosedGrid, Grid, Method, Record
from ridgecore._results.state import Setup
from ridgecore._selection.candidates import (
    FIRST_CANDIDATES,
    REFINEMENTS,
    ceiling_of,
    first_candidates,
    refinements,
)
from ridgecore._selection.scores import Scorer, complements, generalised, k_fold, leaving_one_out

_ROUNDING = 1e-28  # Scores under this share of the mean of y² are all the same: zero.
_CHUNK_VALUES = 1 << 21  # Fits are searched in chunks whose arrays hold about this many values.


class Search(NamedTuple):
    degrees: tuple[int, ...]
    alphas: Floats | None  # None is "auto".
    by_degree: bool
    by_alpha: bool
    method: Method
    folds: Any  # Their number, or a label per row.
    closed: bool
    relative: bool


def _check_cv(cv: Any, penalty: Penalty) -> tuple[Method, Any]:
    if cv is None:
        return ("folds", 5) if penalty.l1_ratio > 0 else ("gcv", None)
    if isinstance(cv, str) and cv in ("gcv", "loo"):
        if penalty.l1_ratio > 0:
            raise ValueError(f"cv={cv!r} holds only for ridge. Pass a number of folds, or labels.")
        return "gcv" if cv == "gcv" else "loo", None
    if isinstance(cv, int | np.integer) and not isinstance(cv, bool):
        if cv < 2:
            raise ValueError(f"cv must be at least 2 folds, not {cv}.")
        return "folds", operator.index(cv)
    if isinstance(cv, str) or not hasattr(cv, "__len__"):
        error = ValueError if isinstance(cv, str) else TypeError
        raise error(f'cv must be "gcv", "loo", a number of folds or a label per row, not {cv!r}.')
    return "folds", cv


def plan_search(degree: Any, alpha: Any, cv: Any, penalty: Penalty) -> Search | None:
    """None if there is nothing to choose."""
    by_degree, by_alpha = isinstance(degree, Grid), isinstance(alpha, Grid | str)
    if not (by_degree or by_alpha):
        if cv is not None:
            raise ValueError('cv needs something to choose: alpha="auto", or a Grid of candidates.')
        return None
    alphas = None
    if isinstance(alpha, Grid):
        alphas = non_negative(alpha.values, "alpha")
        if alphas.ndim != 1:
            raise ValueError(f"A Grid for alpha must be one-dimensional, not {alphas.shape}.")
    elif not isinstance(alpha, str):
        alphas = np.atleast_1d(check_alpha(alpha, Layout()))
    elif alpha != "auto":
        raise ValueError(f'alpha must be a number, a Grid or "auto", not {alpha!r}.')
    degrees = tuple(map(check_degree, degree.values if by_degree else [degree]))
    return Search(
        degrees,
        alphas,
        by_degree,
        by_alpha,
        *_check_cv(cv, penalty),
        isinstance(alpha, ClosedGrid),
        isinstance(alpha, CeilingGrid),
    )


def _mean_over_folds(scores: Floats) -> Floats:
    counted = ~np.isnan(scores)
    return np.asarray(np.where(counted, scores, 0).sum(axis=-1) / counted.sum(axis=-1))


def _best(scores: Floats) -> Integers:
    """The flat position of each fit's best. Ties go to the lower degree and the larger alpha."""
    fits, degrees, alphas = scores.shape
    ranked = np.where(np.isnan(scores), np.inf, np.maximum(scores, _ROUNDING))[:, :, ::-1]
    degree, alpha = np.divmod(ranked.reshape(fits, degrees * alphas).argmin(axis=1), alphas)
    return np.asarray(degree * alphas + (alphas - 1 - alpha))


def _score_automatically(scorers: list[Scorer], alphas: Floats) -> tuple[Floats, Floats]:
    """Add candidates between the neighbours of the best."""
    scores = np.stack([score(alphas) for score in scorers], axis=1)
    more = refinements(alphas, _best(_mean_over_folds(scores)) % alphas.shape[1])
    scores = np.concatenate([scores, np.stack([score(more) for score in scorers], axis=1)], axis=2)
    alphas = np.concatenate([alphas, more], axis=1)
    order = np.argsort(alphas, axis=1)
    return np.sort(alphas), np.take_along_axis(scores, order[:, None, :, None], axis=2)


class Searcher:
    def __init__(self, search: Search, setup: Setup, data: Source | Summaries) -> None:
        """From summaries alone, only GCV can be scored."""
        self.search, self.setup = search, setup
        self.degrees = sorted(set(search.degrees))
        self.folds: list[Summaries] = []
        if search.by_degree and setup.layout.shape:
            raise ValueError("A Grid for degree needs a single fit, since a batch has one degree.")
        if isinstance(data, Summaries):
            self.total = without_rounding(data, setup.pool)
            return
        self.source, model = data, model_for(setup.variables.width, self.degrees[-1])
        if search.method == "folds":
            self.folds = data.summarise_folds(model, search.folds)
            self.total = without_rounding(merge_all(self.folds, setup.pool), setup.pool)
        else:
            self.total = without_rounding(data.summarise(model), setup.pool)

    def _is_nested(self) -> bool:
        """Whether only the degree of a plain least-squares fit is to be chosen, by GCV."""
        search, total = self.search, self.total
        return (
            search.method == "gcv"
            and search.by_degree
            and search.alphas is not None
            and search.alphas.tolist() == [0]
            and self.setup.fit_intercept
            and total.head("rank")[0] == total.model.size
        )

    def _score_chunk(self, fits: Integers, unit: Floats) -> tuple[Floats, Floats]:
        setup, whole = self.setup, len(fits) == len(self.total)
        total, *folds = (each if whole else each.take(fits) for each in [self.total, *self.folds])
        if self._is_nested():
            sizes = [model_for(setup.variables.width, degree).size for degree in self.degrees]
            return np.zeros((1, 1)), nested_gcv_scores(total, sizes, unit.item()).reshape(
                1, -1, 1, 1
            )
        training = complements(folds, range(len(folds)), setup.pool) if folds else []

        def lowered(summaries: Summaries, degree: int) -> Summaries:
            return lower_degree(summaries, model_for(setup.variables.width, degree), setup.pool)

        @cache
        def spectrum(degree: int = self.degrees[-1]) -> Spectrum:
            summaries = lowered(total, degree)
            return Spectrum(summaries, setup.regulariser(summaries.model.size), unit, setup.pool)

        def scorer(degree: int) -> Scorer:
            if self.search.method == "gcv":
                return generalised(spectrum(degree), setup.pool)
            if self.search.method == "loo":
                return leaving_one_out(self.source, fits, spectrum(degree), setup, unit)
            held, rest = ([lowered(each, degree) for each in part] for part in (folds, training))
            return k_fold(held, rest, setup, unit)

        scorers = [scorer(degree) for degree in self.degrees]
        if self.search.alphas is None:
            first = first_candidates(lambda: spectrum(self.degrees[-1]), total, setup)
            return _score_automatically(scorers, first)
        alphas = np.tile(np.sort(self.search.alphas), (len(fits), 1))
        return alphas[:1], np.stack([score(alphas) for score in scorers], axis=1)

    def run(self) -> Record:
        if self.search.relative and self.search.alphas is not None:
            alphas = self.search.alphas * ceiling_of(self.total, self.setup)
            self.search = self.search._replace(alphas=alphas, relative=False)
        search, total, size = self.search, self.total, self.total.model.size
        count = FIRST_CANDIDATES + REFINEMENTS if search.alphas is None else len(search.alphas)
        step = max(1, _CHUNK_VALUES // (size * (count + total.stride) * max(len(self.folds), 1)))
        alphas = np.empty((len(total) if search.alphas is None else 1, count))
        scores = np.empty((len(total), len(self.degrees), count))
        best, by_fold = np.zeros(len(total), np.int64), None
        with np.errstate(all="ignore"):  # Empty fits and hopeless candidates score NaN or infinity.
            unit = total.units()
            for start in range(0, len(total), step):
                fits = np.arange(start, min(start + step, len(total)), dtype=np.int64)
                chunk_alphas, by_fold = self._score_chunk(fits, unit[fits])
                alphas[fits if search.alphas is None else 0] = chunk_alphas.squeeze()
                scores[fits] = _mean_over_folds(by_fold)
                best[fits] = _best(scores[fits])
            scores = scores * unit[:, None, None] * unit[:, None, None]
            scores[total.head("height") == 0] = np.nan
            single = self.folds and by_fold is not None and not self.setup.layout.shape
            by_fold = by_fold * unit[0] * unit[0] if single and by_fold is not None else None
        return self._in_given_order(alphas, scores, by_fold, best)

    def _in_given_order(
        self, alphas: Floats, scores: Floats, by_fold: Floats | None, best: Integers
    ) -> Record:
        search, count = self.search, alphas.shape[1]
        rows = np.searchsorted(self.degrees, search.degrees)
        given = np.arange(count) if search.alphas is None else np.argsort(search.alphas)
        columns = np.argsort(given)
        first_row = np.array([search.degrees.index(degree) for degree in self.degrees])
        return Record(
            search.method,
            search.by_degree,
            search.by_alpha,
            np.array(search.degrees, np.int64),
            alphas if search.alphas is None else search.alphas[None],
            scores[:, rows][:, :, columns],
            None if by_fold is None else by_fold[:, rows][:, :, columns],
            first_row[best // count] * count + given[best % count],
            self.total,
            self.setup,
            search.alphas is None,
        )


def chosen(record: Record) -> tuple[int, Floats]:
    """The best degree, and each fit's best alpha."""
    rows, columns = np.divmod(record.best, record.alphas.shape[1])
    alphas = record.alphas[np.arange(len(columns)) % max(len(record.alphas), 1), columns]
    return int(record.degrees[rows[0] if len(rows) else 0]), alphas


def open_edges(search: Search, record: Record, saturated: np.ndarray) -> list[str]:
    """The ends of grids that hold a best candidate and could be extended.

    `saturated` marks the fits that no larger alpha would change.
    """
    degree, alphas = chosen(record)
    scored = np.isfinite(record.scores).any(axis=(1, 2))
    edges = []
    if min(search.degrees) < max(search.degrees) and scored.any():
        if degree == max(search.degrees) < MAX_DEGREE:
            edges.append(f"the highest degree, {degree}")
        if degree == min(search.degrees) > 0:
            edges.append(f"the lowest degree, {degree}")
    if search.alphas is not None and (low := search.alphas.min()) < (high := search.alphas.max()):
        for name, end, hits in (
            ("smallest", low, (alphas == low) & (low > 0)),
            ("largest", high, (alphas == high) & ~saturated),
        ):
            if count := np.count_nonzero(hits & scored):
                share = f" (for {count} of {len(alphas)} fits)" * bool(record.setup.layout.shape)
                edges.append(f"the {name} alpha, {end:g}{share}")
    return edges
