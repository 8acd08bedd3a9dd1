"""An ordinary problem for each solver reaches that solver, and gets the exact answer."""

import exact
import exact_constrained
import exact_lasso
import numpy as np
import pytest

import ridgecore as rc
from ridgecore._bindings.solutions import SOLVERS


def polynomial(x, degree, alpha):
    y = np.cos(np.arange(len(x)))
    return rc.fit_polynomial(x, y, degree, alpha), exact.polynomial(x, y, degree, alpha)


def linear(X, alpha, **options):
    y = np.cos(np.arange(len(X)))
    return rc.fit_linear(X, y, alpha, **options), exact.linear(X, y, alpha, **options)


def lasso(x, degree, alpha, l1_ratio=1.0):
    y = np.cos(np.arange(len(x)))
    fitter = rc.fit_polynomial if x.ndim == 1 else rc.fit_surface
    fit = fitter(x, y, degree, alpha, penalty=rc.Penalty(l1_ratio))
    return fit, exact_lasso.Solution(x, y, degree, alpha, l1_ratio=l1_ratio)


def bounded(x, degree):
    y, bounds = np.cos(np.arange(len(x))), [[-np.inf] + [0] * degree, [np.inf] * (degree + 1)]
    fit = rc.fit_polynomial(x, y, degree, constraints=rc.Bounds(lb=0))
    return fit, exact_constrained.Solution(x, y, degree, bounds=bounds)


def columns(rows, count):
    return np.random.default_rng(0).normal(size=(rows, count))


def with_sum(X):
    return np.column_stack([X, X[:, 0] + X[:, 1]])


WHOLE_NUMBERS = np.round(10 * columns(50, 3))

PROBLEMS = {
    "least_squares": ("triangular", lambda: linear(columns(500, 3), 0.0)),
    "refined_least_squares": ("triangular", lambda: polynomial(np.linspace(0, 1, 30), 3, 0.0)),
    "wide_ridge": ("dual", lambda: linear(columns(10, 40), 1.0)),
    "wide_without_intercept": ("dual", lambda: linear(columns(10, 40), 1.0, fit_intercept=False)),
    "ridge": ("normal", lambda: linear(columns(500, 3), 1.0)),
    "no_intercept": ("normal", lambda: linear(columns(500, 3), 0.0, fit_intercept=False)),
    "years": ("graded_dd", lambda: polynomial(np.arange(1950.0, 2020.0), 6, 1.0)),
    "outlier": ("graded_long", lambda: polynomial(np.append(np.linspace(0, 1, 30), 1e6), 20, 1e80)),
    "dependent_and_unequal": (
        "graded_truncated",
        lambda: linear(with_sum(WHOLE_NUMBERS * [1, 1, 1e9]), 1e-9, fit_intercept=False),
    ),
    "dependent": ("pivoted_qr", lambda: linear(with_sum(WHOLE_NUMBERS), 1e-9)),
    "linear_lasso": ("lasso_normal", lambda: lasso(columns(50, 3), 1, 1.0)),
    "wide_elastic_net": ("lasso_dual", lambda: lasso(columns(5, 40), 1, 0.1, l1_ratio=0.01)),
    "lasso_on_near_copies": (
        "lasso_double",
        lambda: lasso(columns(50, 1) + 1e-7 * columns(50, 3), 1, 1e-12),
    ),
    "lasso_on_years": ("lasso_dd", lambda: lasso(np.arange(1950.0, 2020.0), 9, 1e-3)),
    "lasso_with_outlier": (
        "lasso_long",
        lambda: lasso(np.append(np.linspace(0, 1, 30), 1e12), 12, 1e-6),
    ),
    "bounds": ("constrained_double", lambda: bounded(np.linspace(-1, 1, 30), 2)),
    "bounds_on_years": ("constrained_dd", lambda: bounded(np.arange(1950.0, 2020.0), 3)),
    "bounds_on_unix_time": ("constrained_long", lambda: bounded(1.7e9 + np.arange(30.0), 6)),
}


@pytest.mark.parametrize(("solver", "make"), PROBLEMS.values(), ids=PROBLEMS)
def test_the_expected_solver_gives_the_exact_answer(solver, make):
    fit, solution = make()
    assert SOLVERS[fit._state.solutions.field("solver")[0]] == solver
    oracle = exact_constrained if solver.startswith("constrained") else exact
    oracle.assert_fit(fit, solution)


def test_every_solver_has_a_problem():
    assert {solver for solver, _ in PROBLEMS.values()} == set(SOLVERS.values()) - {"none"}
