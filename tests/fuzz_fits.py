"""Random fits and their statistics, against exact arithmetic."""

import math

import checks
import exact
import numpy as np
import pytest
from fuzz_interfaces import OTHER_INTERFACES, fit_through_interface, through
from fuzz_problems import pick, solve_exactly, with_lasso
from scipy.special import ndtr

import ridgecore as rc

# Between these condition numbers, terms begin to count as dependent.
SURELY_INDEPENDENT, SURELY_DEPENDENT = 1e12, 1e15
FARTHEST_MOVE = 1e8  # `predict` lets dependent terms cancel by no more than this.


def has_clear_rank(solution):
    return solution.x.ndim == 1 or solution.kappa < SURELY_INDEPENDENT


def assert_solves(fit, problem):
    solution = solve_exactly(problem)
    exact.assert_coef(fit, solution)
    if not has_clear_rank(solution):
        assert_truncates(fit, solution, problem)
    elif problem.penalty.get("l1_ratio"):
        exact.assert_fit(fit, solution)
    else:
        checks.assert_matches(fit, solution)


def assert_truncates(fit, solution, problem):
    """The bounds would allow any fitted values, but the rank, the status and rss are still held."""
    lost = [np.sum(solution.conditions > limit) for limit in (SURELY_DEPENDENT, SURELY_INDEPENDENT)]
    doubt = not problem.fit_intercept  # The conditions are those with the constant.
    least, most = solution.rank - lost[1] - doubt, solution.rank - lost[0] + doubt
    assert least <= fit.rank <= most, f"rank {fit.rank}, not from {least} to {most}"
    if fit.rank == solution.rank:
        exact.assert_fit(fit, solution)
    if not problem.alpha:
        terms = len(solution.coef)
        assert (fit.status == rc.Status.RANK_DEFICIENT) == (fit.rank < terms), "the status"

    root = np.sqrt(solution.weights * solution.repeats)
    found, whole = math.sqrt(fit.rss), math.hypot(*root * solution.y)
    kept = solution.conditions[: fit.rank - problem.fit_intercept].max(initial=1.0)
    kept = max(kept, min(solution.kappa, FARTHEST_MOVE))
    bound = max(1e-10, 10 * (exact.EPS + solution.delta) * min(kept, SURELY_DEPENDENT)) * whole
    actual = math.hypot(*root * (solution.y - fit.predict(solution.x)))
    assert abs(found - actual) <= bound, f"the root of rss is {found:.9g}, not {actual:.9g}"
    assert found <= whole + 1e-10 * whole, "the fit is worse than none"
    if not problem.alpha:
        assert found >= math.sqrt(solution.rss) - bound, "the fit is better than the best"


def check_fit(problem, rng):
    assert_solves(fit_through_interface(problem, rng), problem)


def draw_interface(problem, rng):
    return through(problem, pick(rng, OTHER_INTERFACES).__name__, rng)


def draw_lasso(problem, rng):
    return with_lasso(draw_interface(problem, rng) if rng.random() < 0.2 else problem, rng)


def draw_statistics(problem, rng):
    return problem._replace(interface=pick(rng, [problem.interface] * 4 + ["saved", "series"]))


def check_statistics(problem, rng):
    """A known sigma keeps the error of rss, which has its own bound, out of the others."""
    solution, fit = solve_exactly(problem), fit_through_interface(problem, rng)
    exact.assert_rss(fit.rss, solution)
    if not has_clear_rank(solution):
        return
    # Each of these is a norm or a trace over the fits of unit vectors, one for each term.
    tolerance = exact.tolerance(solution) * len(solution.coef)
    assert fit.dof == pytest.approx(solution.dof, rel=1e-15, abs=tolerance), "dof"

    sigma, root = solution.y_size or 1.0, np.sqrt(solution.weights)
    lower, upper = fit.with_known_sigma(sigma).interval(solution.x, 2 * ndtr(1) - 1)
    error = root * np.abs((upper - lower) / 2 / sigma - np.sqrt(solution.leverage(solution.x)))
    assert error.max() <= tolerance, f"the interval is off by {error.max():.3g}"

    known, expected = fit.with_known_sigma(), solution.unit_stderr
    if np.isinf(expected).any() and fit.status == rc.Status.OUT_OF_RANGE:  # It is from a batch.
        assert np.isnan(known.stderr[np.isinf(expected)]).all()
        return
    if np.isinf(expected).any():
        with pytest.raises(OverflowError):
            _ = known.stderr
        return
    assert (np.isnan(known.stderr) == np.isnan(expected)).all(), "stderr has the wrong NaNs"
    # Like the coefficients, each counts by what it adds to the fit, and a norm is promised.
    with np.errstate(divide="ignore"):
        errors = np.log(np.maximum(np.abs(known.stderr - expected) - 1e-300, 0))
        largest = np.fmax.reduce(np.log(expected) + solution.log_lengths, initial=0)
    assert not (errors + solution.log_lengths > largest + np.log(tolerance)).any(), "stderr"
