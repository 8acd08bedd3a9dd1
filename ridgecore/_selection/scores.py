"""Estimates of the mean squared error on new data, for a row of ascending alphas per fit.

Scores have shape (fits, alphas, folds) and are in units of `unit` squared. A fold that a fit has
no rows in, or none outside, scores NaN.
"""

from collections.abc import Callable, Iterable
from itertools import accumulate

import numpy as np

from ridgecore._bindings.bases import factors_in_basis_of
from ridgecore._bindings.leave_out import leave_one_out
from ridgecore._bindings.merging import merge_all
from ridgecore._bindings.pool import Pool
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import respond, solve_paths, standardised_factors
from ridgecore._inputs.penalty import PLAIN_RIDGE, Penalty
from ridgecore._inputs.source import Source
from ridgecore._results.state import Setup, check_finished
from ridgecore._selection.spectrum import Spectrum

Scorer = Callable[[Floats], Floats]

# Held-out rows that magnify the working coefficients by more than this need each of them to its
# own precision, which only the solver gives.
_MOST_EXTRAPOLATION = 1e5


def generalised(spectrum: Spectrum) -> Scorer:
    """GCV: the mean squared residual over (dof / n)²."""
    count, weight = (spectrum.summaries.head(field)[:, None] for field in ("count", "weight"))

    def score(alphas: Floats) -> Floats:
        g = spectrum.relative_unexplained(alphas)
        dof = spectrum.least_dof[:, None] + g.sum(axis=2)
        shares = g / dof[:, :, None] * spectrum.p[:, None]
        scores = (spectrum.least_rss[:, None] / dof**2 + (shares**2).sum(axis=2)) * (
            count**2 / weight
        )
        return np.where(dof > 0, scores, np.inf)[:, :, None]

    return score


def nested(total: Summaries, sizes: list[int], unit: Floats) -> Floats:
    """GCV without a penalty, for the leading terms of one fit of full rank. Needs no spectrum."""
    count, weight = total.head("count"), total.head("weight")
    parts = total.targets[0, : total.model.size + 1].copy()
    parts[-1] = total.tail("residual")[0]
    rss, dof = ((parts[::-1] / unit) ** 2).cumsum()[::-1][sizes], count - sizes
    return np.where(dof > 0, rss * (count / dof) ** 2 / weight, np.inf).reshape(1, -1, 1, 1)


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
    size, regulariser = fold.model.size, setup.regulariser(fold.model.size)
    terms = factors_in_basis_of(fold, training, setup.pool)
    y = fold.projection()
    least = (fold.tail("residual") / unit)[:, None] ** 2
    share = training.head("weight") / (training.head("weight") + fold.head("weight"))

    def by_solving(alphas: Floats) -> Floats:
        if setup.penalty.l1_ratio > 0:
            alphas = alphas * np.nan_to_num(share)[:, None]
        solutions = solve_paths(training, regulariser, alphas, setup.pool)[0]
        check_finished(solutions.worst_status)
        fitted = solutions.z @ terms.transpose(0, 2, 1)
        errors = least + (((fitted - y[:, None]) / unit[:, None, None]) ** 2).sum(axis=2)
        return np.where(np.isnan(errors), np.inf, errors)

    solvable = training.head("height") > 0
    if setup.penalty.l1_ratio > 0 or (training.head("rank")[solvable] != size).any():
        return by_solving
    if not solvable.any() or training.stride < size:
        return by_solving
    spectrum = Spectrum(training, setup, unit)
    upper = training.factors()[training.design_numbers()]
    upper[~solvable] = np.eye(size)
    reach = terms @ np.linalg.solve(upper, spectrum.u[spectrum.of_fit].transpose(0, 2, 1))
    if not np.abs(reach).max() < _MOST_EXTRAPOLATION:
        return by_solving
    rest = (y - terms[:, :, 0] * spectrum.shift[:, None]) / unit[:, None]

    def by_spectrum(alphas: Floats) -> Floats:
        kept = (1 - spectrum.unexplained(alphas)) * spectrum.p[:, None]
        return np.asarray(least + ((kept @ reach.transpose(0, 2, 1) - rest[:, None]) ** 2).sum(2))

    return by_spectrum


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
    levels = np.column_stack([spectrum.shift, 1 / unit])
    # Interpolated rows have no error at an alpha of 0, only a limit. If no float64 is small
    # enough to stand for that, they are refitted.
    interpolated, floor = spectrum.least_dof == 0, 1e-20 * spectrum.ends()[0] ** 2
    floor = np.where(interpolated & (floor > 1e-290), floor, 0)[:, None]

    def score(alphas: Floats) -> Floats:
        g = spectrum.unexplained(np.where(alphas > 0, alphas, floor))
        errors, refits = leave_one_out(
            source.bind(), fits, summaries, vectors, spectrum.of_fit, spectrum.p, g, levels,
            interpolated, pool,
        )  # fmt: skip
        for at in np.flatnonzero(refits[:, 0] >= 0):
            parts = source.summarise_around(summaries.model, fits[at], refits[at][refits[at] >= 0])
            rows, kept = range(1, len(parts), 2), _keeping_scales(summaries, int(at), setup)
            for row, rest in zip(rows, complements(parts, rows, pool), strict=True):
                errors[at] += held_out(parts[row], rest, kept, unit[[at]])(alphas[[at]])[0]
        return np.asarray(errors / summaries.head("weight")[:, None])[:, :, None]

    return score
