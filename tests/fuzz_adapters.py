"""Random problems through `polyfit`, the scikit-learn estimators and numba."""

import math

import exact
import numpy as np
import pytest
from fuzz_fits import assert_truncates, has_clear_rank
from fuzz_interfaces import pieces, rows_of, single
from fuzz_problems import pick, random_problem, solve_exactly, with_lasso

import ridgecore as rc
import ridgecore.numba
from ridgecore.sklearn import ElasticNet, PolynomialRidge


def _of_kind(problem, kinds, rng):
    while problem.kind not in kinds:
        problem = random_problem(int(rng.integers(2**62)))
    return problem._replace(penalty={}, fit_intercept=True, interface="single")


def draw_polyfit(problem, rng):
    return _of_kind(problem, ["polynomial"], rng)._replace(alpha=0.0)


def check_polyfit(problem, rng):
    """Wherever NumPy has an answer, ours evaluates about as well."""
    x, y, weight, _ = rows_of(problem, rng)
    w = None if weight is None else np.sqrt(weight)
    root = 1 if w is None else w
    targets = pick(rng, [y, np.column_stack([y, y[::-1]])])

    def misfit(coef):
        return math.hypot(*root * (y - np.polyval(coef.reshape(len(coef), -1)[:, 0], x)))

    with np.errstate(all="ignore"):
        lengths = np.linalg.norm(np.vander(x, problem.degree + 1).T * root, axis=1)
        if not ((lengths > 0) & (lengths < np.inf)).all():  # NumPy cannot scale its columns.
            return
        theirs = misfit(np.polyfit(x, targets, problem.degree, w=w))
    if not math.isfinite(theirs):
        return
    ours = misfit(rc.polyfit(x, targets, problem.degree, w=w))
    bound = (3 if len(x) < 30 else 1.1) * theirs + 1e-10 * math.hypot(*root * y)
    assert ours <= bound, f"the residual is {ours:.3g}, and NumPy's {theirs:.3g}"


def draw_sklearn(problem, rng):
    problem = problem._replace(penalty={}, interface=pick(rng, ["fit", "partial_fit"]))
    return with_lasso(problem, rng) if problem.kind == "linear" and rng.random() < 0.5 else problem


def check_sklearn(problem, rng):
    rows, intercept = rows_of(problem, rng), {"fit_intercept": problem.fit_intercept}
    rows = rows._replace(x=rows.x.reshape(len(rows.x), -1))
    if problem.penalty:
        alpha = problem.alpha / (len(rows.y) if rows.weight is None else rows.weight.sum())
        model = ElasticNet(alpha, **problem.penalty, **intercept)
    else:
        model = PolynomialRidge(problem.degree, problem.alpha, **intercept)
    if problem.penalty or problem.interface == "fit":
        model.fit(*rows[:3])
    else:
        for part in pieces(rows, rng):
            if np.any(np.ones(len(part.y)) if part.weight is None else part.weight):
                model.partial_fit(*part[:3])
    solution = solve_exactly(problem)
    x = solution.x.reshape(len(solution.x), -1)
    if has_clear_rank(solution):
        exact.assert_fitted(model.predict(x), solution)
    else:
        np.testing.assert_array_equal(model.predict(x), model.fit_.predict(x))
        assert_truncates(model.fit_, solution, problem)


def draw_numba(problem, rng):
    return _of_kind(problem, ["polynomial", "linear"], rng)._replace(weight=None)


def _assert_coefficients(coef, solution):
    """The bound on fitted values, apart from a rounding of each term."""
    x = solution.x
    terms = np.vander(x, len(coef), increasing=True) if x.ndim == 1 else np.insert(x, 0, 1, axis=1)
    rounding = len(coef) * exact.EPS * np.abs(terms) @ np.abs(coef)
    errors = np.abs(terms @ (coef - solution.coef)) - rounding
    assert errors.max() <= 1e-10 * solution.y_size, f"coef is off by {errors.max():.3g} in y"


def check_numba(problem, rng):
    """There is no `predict`, so the coefficients are those of a checked `Fit`, or are checked."""
    rows, solution = rows_of(problem, rng), solve_exactly(problem)
    degree = (problem.degree,) if problem.kind == "polynomial" else ()
    fitter = getattr(ridgecore.numba, f"fit_{problem.kind}")
    coef, rss, status = fitter(rows.x, rows.y, *degree, problem.alpha)
    fit = single(problem, rows, rng)
    exact.assert_fit(fit, solution)
    if status == ridgecore.numba.OUT_OF_RANGE:
        with pytest.raises(OverflowError):
            _ = fit.coef
        return
    exact.assert_rss(rss, solution)
    if not np.array_equal(coef, fit.coef):
        _assert_coefficients(coef, solution)
    if has_clear_rank(solution):
        assert status == (rc.Status.OK if solution.determined else rc.Status.RANK_DEFICIENT)
