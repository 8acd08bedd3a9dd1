"""Many columns whose coefficients may not be negative, against SciPy's NNLS."""

import numpy as np
import pytest
from scipy.optimize import nnls

import ridgecore as rc
from ridgecore._bindings.solutions import SOLVERS

NOT_NEGATIVE = rc.Bounds(lb=0)


def table(rows, columns):
    rng = np.random.default_rng([rows, columns])
    X = rng.normal(size=(rows, columns))
    return X, X @ rng.normal(size=columns) + rng.normal(size=rows)


def by_nnls(X, y, ridge, l1=0.0):
    """With the ridge as further rows, whose y stands for the lasso's term."""
    root, count = np.sqrt(ridge), X.shape[1]
    rows = np.vstack([X - X.mean(0), root * np.eye(count)])
    return nnls(rows, np.append(y - y.mean(), np.full(count, l1 and -l1 / root)), maxiter=10_000)[0]


@pytest.mark.parametrize(
    ("rows", "columns", "alpha", "l1_ratio", "solver"),
    [
        (200, 150, 0.0, 0.0, "lasso_normal"),
        (200, 150, 2.0, 0.0, "lasso_normal"),
        (200, 150, 30.0, 0.5, "lasso_normal"),
        (30, 200, 2.0, 0.0, "lasso_dual"),
        (30, 200, 2.0, 0.01, "lasso_dual"),
    ],
)
def test_coefficients_are_those_of_nnls(rows, columns, alpha, l1_ratio, solver):
    X, y = table(rows, columns)
    fit = rc.fit_linear(X, y, alpha, penalty=rc.Penalty(l1_ratio), constraints=NOT_NEGATIVE)
    expected = by_nnls(X, y, alpha * (1 - l1_ratio), alpha * l1_ratio)
    assert SOLVERS[fit._state.solutions.field("solver")[0]] == solver
    np.testing.assert_array_equal(fit.coef[1:] == 0, expected == 0)
    np.testing.assert_allclose(fit.coef[1:], expected, atol=1e-11)


def test_a_faint_ridge_gives_the_least_norm():
    X, y = table(20, 150)
    faint, weak = (rc.fit_linear(X, y, a, constraints=NOT_NEGATIVE).coef for a in (1e-13, 1e-7))
    np.testing.assert_allclose(weak[1:], by_nnls(X, y, 1e-7), atol=1e-8)
    np.testing.assert_allclose(faint, weak, atol=1e-7)


def test_a_column_of_zeros_is_undetermined():
    X, y = table(100, 40)
    X[:, 5] = 0
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_linear(X, y, constraints=NOT_NEGATIVE)
    np.testing.assert_allclose(fit.coef[1:], by_nnls(X, y, 0), atol=1e-11)


@pytest.mark.parametrize("width", [8, 15, 25, 35])
def test_sharing_among_nearly_parallel_columns_keeps_the_fit(width):
    X = np.exp(-((width * (np.linspace(0, 1, 40)[:, None] - np.linspace(0, 1, 150))) ** 2))
    y = X @ np.random.default_rng(width).uniform(0, 2, 150)
    bounds = rc.Bounds(lb=[-np.inf] + [0] * 149)
    np.testing.assert_allclose(rc.fit_linear(X, y, 1e-12, constraints=bounds).predict(X), y, 1e-6)
