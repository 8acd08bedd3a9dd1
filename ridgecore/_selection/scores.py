"""Estimates of the mean squared error on new data, for a row of ascending alphas per fit.

Scores have shape (fits, alphas, folds) and are in units of `unit` squared. A fold that a fit has
no rows in, or none outside, scores NaN.
"""

from collections.abc import Callable, Iterable
from itertools import accumulate

import numpy as np

from ridgecore._bindings.bases import without_rounding
from ridgecore._bindings.folds import HeldOut
from ridgecore._bindings.leave_out import leave_one_out
from ridgecore._bindings.merging import merge_all
from ridgecore._bindings.pool import Pool
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import respond, solve_paths, standardised_factors
from ridgecore._bindings.spectrum import Spectrum
from ridgecore._inputs.penalty import PLAIN_RIDGE, Penalty
from ridgecore._inputs.source import Source
from ridgecore._results.state import Setup, check_finished

Scorer = Callable[[Floats], Floats]

# Held-out rows that magnify the working coefficients by more than this need each of them to its
# own precision, which only the solver gives.
_MOST_EXTRAPOLATION = 1e5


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
    regulariser, pair = setup.regulariser(size), HeldOut(fold, training, unit, setup.pool)
    is_lasso = setup.penalty.l1_ratio > 0
    ranks = training.head("rank")[training.head("height") > 0]
    may_use_spectrum = not is_lasso and len(ranks) > 0 and (ranks == size).all()
    if may_use_spectrum and pair.use_spectrum(regulariser) < _MOST_EXTRAPOLATION:
        return pair.errors_at
    share = training.head("weight") / (training.head("weight") + fold.head("weight"))

    def by_solving(alphas: Floats) -> Floats:
        if is_lasso:
            alphas = alphas * np.nan_to_num(share)[:, None]
        solutions = solve_paths(training, regulariser, alphas, setup.pool)[0]
        check_finished(solutions.worst_status)
        return pair.errors_of(solutions)

    return by_solving


def k_fold(folds: list[Summaries], training: list[Summaries], setup: Setup, unit: Floats) -> Scorer:
    pairs = list(zip(folds, training, strict=True))
    scorers = [held_out(fold, rest, setup, unit) for fold, rest in pairs]
    weights = [
        np.where(fold.head("height") * rest.head("height") > 0, fold.head("weight"), np.nan)
        for fold, rest in pairs
    ]
    return lambda alphas: np.stack(
        [score(alphas) / weight[:, None] for score, weight in zip(scorers, weights, strict=True)], 2
    )


def _keeping_scales(summaries: Summaries, fit: int, setup: Setup) -> Setup:
    """The penalty that this fit has on all its rows, in a form that does not depend on the rows."""
    if not setup.penalty.standardize:
        return setup
    factors = standardised_factors(
        summaries, setup.regulariser(summaries.model.size), fit, setup.pool
    )
    if not np.isfinite(factors).all():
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
    response = respond(summaries, PLAIN_RIDGE, np.zeros(1), spectrum.designs, pool)[0]
    vectors = spectrum.u @ response

    def score(alphas: Floats) -> Floats:
        errors, refits = leave_one_out(source.bind(), fits, spectrum, vectors, alphas, pool)
        for at in np.flatnonzero(refits[:, 0] >= 0):
            parts = source.summarise_around(summaries.model, fits[at], refits[at][refits[at] >= 0])
            rows, kept = range(1, len(parts), 2), _keeping_scales(summaries, int(at), setup)
            for row, rest in zip(rows, complements(parts, rows, pool), strict=True):
                errors[at] += held_out(parts[row], rest, kept, unit[[at]])(alphas[[at]])[0]
        return np.asarray(errors / summaries.head("weight")[:, None])[:, :, None]

    return score
