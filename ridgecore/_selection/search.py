"""Choose alpha and the degree: score every candidate from the summaries, and keep the best."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.bases import lower_degree, without_rounding
from ridgecore._bindings.merging import merge_all
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import solve_all, solve_paths
from ridgecore._bindings.spectrum import Spectrum, nested_gcv_scores
from ridgecore._inputs.source import Source
from ridgecore._inputs.terms import model_for
from ridgecore._results.selection import Method, Record
from ridgecore._results.state import CONTRADICTION, Setup, contradicts
from ridgecore._selection.box import find_box, is_surface
from ridgecore._selection.candidates import (
    FIRST_CANDIDATES,
    REFINEMENTS,
    beyond,
    directions,
    first_candidates,
    refinements,
)
from ridgecore._selection.guarded import guarded, nested_guarded
from ridgecore._selection.plan import FROM_SUMMARY, Search
from ridgecore._selection.scores import (
    Scorer,
    complements,
    counted_folds,
    generalised,
    k_fold,
    leaving_one_out,
)
from ridgecore._selection.trials import Trials
from ridgecore._selection.unseen import Unseen

_CHUNK_VALUES = 1 << 21  # Fits are searched in chunks whose arrays hold about this many values.
_SHARED_PER_TERM = 6  # But this many fits to a term on one design, to hide its decompositions.
_MOST_LIMIT = 1e5  # Times the size of y, which then keeps its ten digits.


def _split(fits: Integers, step: int) -> list[Integers]:
    return [fits[start : start + step] for start in range(0, len(fits), step)]


def _why_undecided(scores: Floats, method: Method, setup: Setup) -> str:
    if not np.isnan(scores).any():
        return (
            "Every candidate scores infinity, so none is the best. Try fewer terms, or more rows."
        )
    return (
        "The candidates cannot be scored accurately. Try fewer terms, or x without extreme outliers"
        + ", and see that cv has usable rows in two folds or more" * (method == "folds")
        + ", or under constraints pass a number of folds as cv"
        * bool(setup.conditions and method != "folds")
        + "."
    )


class Chunk:
    """Some fits of a search, ready to score any alphas at each degree."""

    def __init__(self, searcher: "Searcher", fits: Integers) -> None:
        self.searcher, self.fits, self.setup = searcher, fits, searcher.setup
        self.unit = searcher.unit[fits]
        whole, parts = len(fits) == len(searcher.total), [searcher.total, *searcher.folds]
        self.total, *self.folds = (each if whole else each.take(fits) for each in parts)
        self.training: list[Summaries] = []
        if self.folds:
            self.training = complements(self.folds, range(len(self.folds)), self.setup.pool)
            self.counted = counted_folds(self.folds, self.training)
        self.spectra: dict[int, Spectrum] = {}
        self.scorers = self._scorers()
        self.unseen: Unseen | None = None
        if self.folds and searcher.search.folds is None and is_surface(self.total):
            box = find_box(self.total, self.setup.pool)
            self.unseen = Unseen(self.total, box, self.unit, self.setup.pool)

    def _spectrum(self, degree: int) -> Spectrum:
        if degree not in self.spectra:
            summaries = self.searcher.lowered(self.total, degree)
            regulariser = self.setup.regulariser(summaries.model.size)
            self.spectra[degree] = Spectrum(summaries, regulariser, self.unit, self.setup.pool)
            if self.setup.conditions and not self.folds:
                self.spectra[degree].failed[self._are_swamped(self.spectra[degree])] = True
            if summaries is self.searcher.total:
                self.searcher.spectrum = self.spectra[degree]
        return self.spectra[degree]

    def _are_swamped(self, spectrum: Spectrum) -> NDArray[np.bool_]:
        """Under `Through`, a spectrum holds y less the fit of an infinite alpha, however large."""
        pins = self.setup.conditions.points if self.setup.conditions else np.empty((0, 2))
        size = np.maximum(1, abs(pins[pins[:, 0] == 0, 1]).max(initial=0) / self.unit)
        most = _MOST_LIMIT * size * np.sqrt(self.total.head("weight"))
        return np.asarray(np.linalg.norm(spectrum.p, axis=1) > most)

    def _scorers(self) -> list[Scorer]:
        degrees = self.searcher.degrees
        if self.searcher.search.method == "guarded":
            return guarded([self._spectrum(degree) for degree in degrees], self.unit, self.setup)
        return [self._scorer(degree) for degree in degrees]

    def _scorer(self, degree: int) -> Scorer:
        searcher, setup, method = self.searcher, self.setup, self.searcher.search.method
        if method == "gcv":
            return generalised(self._spectrum(degree), setup.pool)
        if method == "loo":
            spectrum = self._spectrum(degree)
            return leaving_one_out(searcher.source, self.fits, spectrum, setup, self.unit)
        held = [searcher.lowered(each, degree) for each in self.folds]
        rest = [searcher.lowered(each, degree) for each in self.training]
        return k_fold(held, rest, setup, self.unit)

    def score(self, alphas: Floats) -> Trials:
        by_fold = np.stack([score(alphas) for score in self.scorers], axis=1)
        by_fold[:, : self.searcher.too_low] = np.inf
        if not self.folds:
            return Trials(alphas, by_fold[..., 0], by_fold)
        counted = self.counted[:, None, None]
        scores = np.where(counted, by_fold, 0).sum(-1) / counted.sum(-1)
        if self.unseen:
            paths = [self._path(degree, alphas) for degree in self.searcher.degrees]
            scores += np.stack([self.unseen.excess(z) for z in paths], axis=1)
        return Trials(alphas, scores, by_fold)

    def _path(self, degree: int, alphas: Floats) -> Floats:
        """The working coefficients of each candidate on all the rows, in units."""
        summaries = self.searcher.lowered(self.total, degree)
        regulariser = self.setup.regulariser(summaries.model.size)
        solutions = solve_paths(summaries, regulariser, alphas, self.setup.pool)[0]
        return solutions.z / self.unit[:, None, None]

    def _directions(self, trials: Trials) -> Integers:
        degree, alpha = np.divmod(trials.best(), FIRST_CANDIDATES)
        scores = trials.scores[np.arange(len(degree)), degree]
        return directions(trials.alphas, scores, alpha, self.setup)

    def _follow_best(self, trials: Trials) -> None:
        """Move each fit's candidates until the best is inside them, or no longer improves.

        A fit stays where it is if those beyond cannot be solved.
        """
        chunk, moving = self, np.arange(len(self.fits))
        direction = self._directions(trials)
        while direction.any():
            moving, direction = moving[direction != 0], direction[direction != 0]
            if len(moving) < len(chunk.fits):
                chunk = Chunk(self.searcher, self.fits[moving])
            more = chunk.score(beyond(trials.alphas[moving], direction))
            places = np.arange(FIRST_CANDIDATES) + (direction[:, None] > 0) * more.alphas.shape[1]
            solved = ~np.isnan(more.scores).any(axis=(1, 2))
            moved = trials.take(moving).joined(more, places).take(solved)
            moving = moving[solved]
            for old, new in zip(trials, moved, strict=True):
                old[moving] = new
            direction = self._directions(moved)

    def score_automatically(self) -> Trials:
        spectrum = partial(self._spectrum, self.searcher.degrees[-1])
        alphas, failed = first_candidates(spectrum, self.total, self.setup)
        trials = self.score(alphas)
        trials.scores[failed] = np.nan
        self._follow_best(trials)
        best = trials.best() % FIRST_CANDIDATES
        return trials.joined(self.score(refinements(trials.alphas, best)))


class Searcher:
    def __init__(self, search: Search, setup: Setup, data: Source | Summaries) -> None:
        """From summaries alone, only the methods in `FROM_SUMMARY` can be scored."""
        self.search, self.setup = search, setup
        self.degrees = sorted(set(search.degrees))
        self.folds: list[Summaries] = []
        self.spectrum: Spectrum | None = None  # Of `total`, if the search has needed it whole.
        self.undecided = np.empty(0, np.int64)  # The fits for which nothing could be chosen.
        if search.by_degree and setup.layout.shape:
            raise ValueError("A Grid for degree needs a single fit, since a batch has one degree.")
        if isinstance(data, Summaries):
            self.total = data
        else:
            self.source, model = data, model_for(setup.variables.width, self.degrees[-1])
            if search.method == "folds":
                self.folds = data.summarise_folds(model, search.folds)
            self.total = merge_all(self.folds, setup.pool) if self.folds else data.summarise(model)
        self.total = without_rounding(self.total, setup.pool)
        self.unit = self.total.units()
        self.too_low = self._count_too_low() if setup.conditions else 0

    def _count_too_low(self) -> int:
        """The degrees that cannot meet the constraints, which score infinity. All is an error."""
        first = self.total.take(np.flatnonzero(self.total.head("height"))[:1])
        for count, degree in enumerate(self.degrees):
            summaries = self.lowered(first, degree)
            regulariser = self.setup.regulariser(summaries.model.size)
            solutions = solve_all(summaries, regulariser, np.zeros(1), self.setup.pool)
            if not contradicts(solutions):
                return count
        raise ValueError(CONTRADICTION)

    def lowered(self, summaries: Summaries, degree: int) -> Summaries:
        model = model_for(self.setup.variables.width, degree)
        return lower_degree(summaries, model, self.setup.pool)

    def _is_nested(self) -> bool:
        """Whether only the degree of a plain least-squares fit is to be chosen, from R alone."""
        search, total = self.search, self.total
        return (
            search.method in FROM_SUMMARY
            and search.by_degree
            and search.alphas is not None
            and search.alphas.tolist() == [0]
            and self.setup.fit_intercept
            and not self.setup.conditions
            and total.head("rank")[0] == total.model.size
        )

    def _score_nested(self) -> Trials:
        setup, total = self.setup, self.total
        sizes = [model_for(setup.variables.width, degree).size for degree in self.degrees]
        if self.search.method == "guarded":
            scores = nested_guarded(total, sizes, self.unit, setup)
        else:
            scores = nested_gcv_scores(total, sizes, self.unit.item())
        return Trials(np.zeros((1, 1)), scores.reshape(1, -1, 1), scores.reshape(1, -1, 1, 1))

    def _score_chunk(self, fits: Integers) -> Trials:
        if self._is_nested():
            return self._score_nested()
        if self.search.alphas is None:
            return Chunk(self, fits).score_automatically()
        return Chunk(self, fits).score(np.tile(np.sort(self.search.alphas), (len(fits), 1)))

    def _lacks_scores(self, scores: Floats) -> NDArray[np.bool_]:
        """The fits with a candidate that could not be scored, or with only infinite scores."""
        total, setup = self.total, self.setup
        scores = scores.reshape(len(total), scores.shape[1] * scores.shape[2])
        is_hopeless = np.isinf(scores).all(axis=1) & (scores.shape[1] > 1)
        is_lacking = np.isnan(scores).any(axis=1) | is_hopeless
        # A free constant meets a single row, whatever the candidate.
        is_met = (total.head("count") == 1) & (setup.fit_intercept and not setup.penalty.intercept)
        return np.asarray(is_lacking & ~is_met & (total.head("height") > 0))

    def _chunks(self, alphas: int) -> list[Integers]:
        """Ridge fits on a design that would fill more than a chunk get larger ones of their own."""
        total, designs = self.total, self.total.design_of
        values = total.model.size * (alphas + total.stride) * max(len(self.folds), 1)
        step = max(1, _CHUNK_VALUES // values)
        if designs is None or self.setup.penalty.l1_ratio > 0:
            return _split(np.arange(len(total), dtype=np.int64), step)
        is_crowded = np.bincount(designs) > step
        chunks = _split(np.flatnonzero(~is_crowded[designs]), step)
        if is_surface(total):  # Its score may hold the coefficients of every candidate.
            step = max(step, _CHUNK_VALUES // (total.model.size * alphas))
        else:
            step = max(step, _SHARED_PER_TERM * total.stride)
        for design in np.flatnonzero(is_crowded):
            chunks += _split(np.flatnonzero(designs == design), step)
        return chunks

    def run(self) -> Record:
        """Also fills `undecided`. A single fit raises instead."""
        search, total = self.search, self.total
        count = FIRST_CANDIDATES + REFINEMENTS if search.alphas is None else len(search.alphas)
        alphas = np.empty((len(total) if search.alphas is None else 1, count))
        scores = np.empty((len(total), len(self.degrees), count))
        best, by_fold, unit = np.zeros(len(total), np.int64), None, self.unit
        with np.errstate(all="ignore"):  # Empty fits and hopeless candidates score NaN or infinity.
            for fits in self._chunks(count):
                trials = self._score_chunk(fits)
                if search.alphas is None:
                    alphas[fits] = trials.alphas
                scores[fits], best[fits] = trials.scores, trials.best()
            self.undecided = np.flatnonzero(self._lacks_scores(scores))
            scores = scores * unit[:, None, None] * unit[:, None, None]
            scores[total.head("height") == 0] = np.nan
            if self.folds and not self.setup.layout.shape:
                by_fold = trials.by_fold * unit[0] * unit[0]
        if len(self.undecided) and not self.setup.layout.shape:
            raise np.linalg.LinAlgError(_why_undecided(scores, search.method, self.setup))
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
            method=search.method,
            by_degree=search.by_degree,
            by_alpha=search.by_alpha,
            degrees=np.array(search.degrees, np.int64),
            alphas=alphas if search.alphas is None else search.alphas[None],
            scores=scores[:, rows][:, :, columns],
            fold_scores=None if by_fold is None else by_fold[:, rows][:, :, columns],
            best=first_row[best // count] * count + given[best % count],
            summaries=self.total,
            setup=self.setup,
            automatic=search.alphas is None,
        )
