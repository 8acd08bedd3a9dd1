"""Estimates of the mean squared error on new data, for a row of ascending alphas per fit.

Scores have shape (fits, alphas, folds) and are in units of `unit` squared. A fold that a fit has
no rows in, or none outside, scores NaN, and so does a candidate that cannot be solved accurately.
"""

from collections.abc import Callable, Iterable
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.bases import without_rounding
from ridgecore._bindings.folds import HeldOut
from ridgecore._bindings.leave_out import keeps_rows, leave_one_out
from ridgecore._bindings.merging import merge_all
from ridgecore._bindings.pool import Pool
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Model, Regulariser, Summaries
from ridgecore._bindings.responses import respond, stacked_product
from ridgecore._bindings.solutions import STATUSES, Solutions
from ridgecore._bindings.solving import solve_paths, standardised_factors
from ridgecore._bindings.spectrum import Spectrum
from ridgecore._inputs.penalty import PLAIN_RIDGE, Penalty
from ridgecore._inputs.source import Source
from ridgecore._results.state import Setup

Scorer = Callable[[Floats], Floats]
Solver = Callable[[Summaries, Regulariser, Floats, Pool], Solutions]

# Held-out rows that magnify the working coefficients by more than this need each of them to its
# own precision, which only the solver gives.
_MOST_EXTRAPOLATION = 1e5
_SOLUTION_VALUES = 1 << 22  # The coefficients of ridge fits that are held at once.
_SPECTRAL_TERMS = 24  # With fewer, a factor for each alpha costs little.


def suits_spectrum(model: Model, setup: Setup) -> bool:
    """Whether `Spectrum.solve` is worth trying for many alphas."""
    is_free_ridge = setup.penalty.l1_ratio == 0 and not setup.conditions
    return is_free_ridge and model.degree == 1 and model.size >= _SPECTRAL_TERMS


def solve_by_spectrum(
    spectrum: Spectrum, regulariser: Regulariser, alphas: Floats, otherwise: Solver, pool: Pool
) -> Solutions:
    """For an alpha per fit. Those that need more care than the spectrum takes get `otherwise`."""
    solutions = spectrum.solve(regulariser, alphas, pool)
    if len(left := np.flatnonzero(solutions.field("status") == STATUSES["UNFINISHED"])):
        others = otherwise(spectrum.summaries.take(left), regulariser, alphas[left], pool)
        solutions.records[left] = others.records
    return solutions


def _solve_for_new_rows(
    summaries: Summaries, regulariser: Regulariser, alphas: Floats, pool: Pool
) -> Solutions:
    return Solutions(solve_paths(summaries, regulariser, alphas[:, None], pool)[0].records[:, 0])


def generalised(spectrum: Spectrum, pool: Pool) -> Scorer:
    return lambda alphas: spectrum.gcv_scores(alphas, pool)[:, :, None]


def complements(parts: list[Summaries], wanted: Iterable[int], pool: Pool) -> list[Summaries]:
    """For each wanted part, the sum of all the others, from running sums in both directions."""

    def add(a: Summaries, b: Summaries) -> Summaries:
        return merge_all([a, b], pool)

    before, after = list(accumulate(parts[:-1], add)), list(accumulate(parts[:0:-1], add))[::-1]
    return [
        after[0] if j == 0 else before[-1] if j == len(after) else add(before[j - 1], after[j])
        for j in wanted
    ]


def held_out(fold: Summaries, training: Summaries, setup: Setup, unit: Floats) -> Scorer:
    """A fold's weighted sum of squared errors, of shape (fits, alphas), after training."""
    size, training = fold.model.size, without_rounding(training, setup.pool)
    if not setup.fit_intercept or training.tail("safe_size").any():
        training = training.without_refusals(np.arange(len(training)))  # Scores are weighted.
    regulariser, pair = setup.regulariser(size), HeldOut(fold, training, unit, setup.pool)
    is_lasso = setup.penalty.l1_ratio > 0
    ranks = training.head("rank")[training.head("height") > 0]
    may_use_spectrum = not is_lasso and len(ranks) > 0 and (ranks == size).all()
    may_use_spectrum = may_use_spectrum and not setup.conditions
    if may_use_spectrum and pair.use_spectrum(regulariser) < _MOST_EXTRAPOLATION:
        return pair.errors_at
    share = training.head("weight") / (training.head("weight") + fold.head("weight"))

    def errors_of(solutions: Solutions) -> Floats:
        is_unsolved = solutions.field("status") == STATUSES["UNFINISHED"]
        return np.where(is_unsolved, np.nan, pair.errors_of(solutions))

    def by_solving(alphas: Floats) -> Floats:
        if is_lasso:
            alphas = alphas * np.nan_to_num(share)[:, None]
        return errors_of(solve_paths(training, regulariser, alphas, setup.pool)[0])

    def in_pieces(alphas: Floats) -> Floats:
        count = min(1 + alphas.size * size // _SOLUTION_VALUES, alphas.shape[1])
        return np.hstack([by_solving(piece) for piece in np.array_split(alphas, count, axis=1)])

    def by_spectrum(column: Floats) -> Floats:
        solutions = solve_by_spectrum(
            spectrum, regulariser, column.copy(), _solve_for_new_rows, setup.pool
        )
        return errors_of(Solutions(solutions.records[:, None]))

    if training.stride < size and suits_spectrum(fold.model, setup):
        spectrum = Spectrum(training, regulariser, unit, setup.pool, may_eliminate=False)
        return lambda alphas: np.hstack([by_spectrum(column) for column in alphas.T])
    return by_solving if is_lasso else in_pieces  # A lasso starts from the alpha before.


def counted_folds(folds: list[Summaries], training: list[Summaries]) -> NDArray[np.bool_]:
    """By fit and fold: whether there are rows both in the fold and outside it."""
    pairs = zip(folds, training, strict=True)
    return np.stack([fold.head("height") * rest.head("height") > 0 for fold, rest in pairs], 1)


def k_fold(folds: list[Summaries], training: list[Summaries], setup: Setup, unit: Floats) -> Scorer:
    pairs = list(zip(folds, training, strict=True))
    scorers = [held_out(fold, rest, setup, unit) for fold, rest in pairs]
    weights = np.stack([fold.head("weight") for fold in folds], 1)
    weights = np.where(counted_folds(folds, training), weights, np.nan)
    return lambda alphas: np.stack([score(alphas) for score in scorers], 2) / weights[:, None]


def _keeping_scales(summaries: Summaries, fit: int, setup: Setup) -> Setup | None:
    """The penalty that this fit has on all its rows, in a form that does not depend on the rows.

    If float64 cannot hold that, a single fit raises and one of a batch gets None.
    """
    if not setup.penalty.standardize:
        return setup
    factors = standardised_factors(
        summaries, setup.regulariser(summaries.model.size), fit, setup.pool
    )
    if not np.isfinite(factors).all():
        if setup.layout.shape:
            return None
        raise ValueError(
            'cv="loo" with standardize needs the variance of each term, and float64 cannot hold '
            "one of them. Rescale x, or pass a number of folds."
        )
    return setup._replace(penalty=Penalty(factors=factors, intercept=setup.penalty.intercept))


def leaving_one_out(
    source: Source, fits: Integers, spectrum: Spectrum, setup: Setup, unit: Floats
) -> Scorer:
    """`fits` are the numbers that the spectrum's fits have in the source."""
    summaries, pool = spectrum.summaries, setup.pool
    vectors = None
    if setup.conditions or not keeps_rows(summaries, source.inputs.count):
        response = respond(summaries, PLAIN_RIDGE, np.zeros(1), spectrum.designs, pool)[0]
        vectors = stacked_product(spectrum.u, response)

    def score(alphas: Floats) -> Floats:
        errors, refits = leave_one_out(source.bind(), fits, spectrum, vectors, alphas, pool)
        errors[spectrum.failed] = np.nan
        for at in np.flatnonzero((refits[:, 0] >= 0) & ~spectrum.failed):
            kept = _keeping_scales(summaries, int(at), setup)
            if kept is None:
                errors[at] = np.nan
                continue
            parts = source.summarise_around(summaries.model, fits[at], refits[at][refits[at] >= 0])
            rows = range(1, len(parts), 2)
            for row, rest in zip(rows, complements(parts, rows, pool), strict=True):
                errors[at] += held_out(parts[row], rest, kept, unit[[at]])(alphas[[at]])[0]
        return np.asarray(errors / summaries.head("weight")[:, None])[:, :, None]

    return score
