"""Random fits and their statistics, against exact arithmetic."""

import checks
import exact
import numpy as np
import pytest
from fuzz_interfaces import INTERFACES, fit_through_interface, through
from fuzz_problems import condition, pick, solve_exactly, with_lasso
from scipy.special import ndtr


def solve_with_condition(problem):
    solution = solve_exactly(problem)
    if problem.kind != "polynomial":
        solution.kappa = condition(solution, problem.degree, problem.fit_intercept)
    return solution


def has_clear_rank(solution):
    """Past this condition, float64 cannot tell dependent columns from independent ones."""
    return solution.x.ndim == 1 or solution.kappa < 1e12


def assert_solves(fit, problem):
    solution = solve_with_condition(problem)
    if has_clear_rank(solution) and not problem.penalty.get("l1_ratio"):
        checks.assert_matches(fit, solution)
    else:
        exact.assert_fit(fit, solution)


def check_fit(problem, rng):
    assert_solves(fit_through_interface(problem, rng), problem)


def draw_interface(problem, rng):
    return through(problem, pick(rng, list(INTERFACES)[6:]), rng)


def draw_lasso(problem, rng):
    return with_lasso(draw_interface(problem, rng) if rng.random() < 0.2 else problem, rng)


def draw_statistics(problem, rng):
    return problem._replace(interface=pick(rng, [problem.interface] * 4 + ["saved", "series"]))


def check_statistics(problem, rng):
    """A known sigma keeps the error of rss, which has its own bound, out of the others."""
    solution, fit = solve_with_condition(problem), fit_through_interface(problem, rng)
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
