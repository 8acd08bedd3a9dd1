"""Penalised surfaces on map coordinates, whose powers cancel beyond double-double."""

import exact
import exact_lasso
import numpy as np
import pytest

import ridgecore as rc

CORNER = [5e5, 5.4e6]


def scattered(rows=300):
    square = np.random.default_rng(0).random((rows, 2))
    return 100 * square + CORNER, np.sin(3 * square[:, 0]) * np.cos(2 * square[:, 1])


def on_a_grid():
    """Six values of one variable, so that terms from degree 6 on are dependent."""
    X = 10.0 * np.array(list(np.ndindex(6, 10))) + CORNER
    return X, np.random.default_rng(0).normal(size=60)


@pytest.mark.parametrize("order", [1, -1])
def test_ridge_meets_the_bound_in_any_order_of_the_rows(order):
    X, y = scattered()
    fit = rc.fit_surface(X[::order], y[::order], 10, 1.0)
    exact.assert_fit(fit, exact.surface(X, y, 10, 1.0))


def test_many_terms_are_solved_again_if_float64_does_not_repeat_itself():
    X, y = scattered()
    exact.assert_fit(rc.fit_surface(X, y, 15, 1.0), exact.surface(X, y, 15, 1.0))


def test_too_many_terms_for_that_raise():
    X, y = scattered(3000)
    with pytest.raises(np.linalg.LinAlgError):
        rc.fit_surface(X, y + np.cos(np.arange(3000)), 31, 1.0)


def test_many_terms_of_unlike_size_are_not_refused():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(2000, 14)) * np.geomspace(1, 1e4, 14) + np.geomspace(1, 1e4, 14)
    y = rng.normal(size=2000)
    fit = rc.fit_surface(X, y, 3, 1e-12)
    np.testing.assert_allclose(fit.predict(X), rc.fit_surface(X, y, 3).predict(X), atol=1e-9)


@pytest.mark.parametrize("alpha", [1e-6, 1.0])
def test_ridge_on_a_grid_keeps_the_links_that_noise_hides_at_first(alpha):
    X, y = on_a_grid()
    exact.assert_fit(rc.fit_surface(X, y, 8, alpha), exact.surface(X, y, 8, alpha))


@pytest.mark.parametrize(("X", "y", "degree"), [(*scattered(), 9), (*on_a_grid(), 8)])
def test_a_search_scores_the_ridge_fit_itself(X, y, degree):
    scores = rc.fit_surface(X, y, degree, rc.Grid([1.0]), cv="gcv").selection.scores
    assert scores[0] == pytest.approx(exact.surface(X, y, degree, 1.0).gcv, rel=1e-7)


@pytest.mark.parametrize(("X", "y"), [scattered(), on_a_grid()], ids=["scattered", "grid"])
def test_the_lasso_meets_the_bound(X, y):
    fit = rc.fit_surface(X, y, 6, 1.0, penalty="lasso")
    exact.assert_fit(fit, exact_lasso.Solution(X, y, 6, 1.0))
