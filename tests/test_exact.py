"""The oracle against certified values, answers known in closed form and other libraries."""

import exact
import exact_lasso
import numpy as np
import published
import pytest
import samples
from numpy.testing import assert_allclose, assert_array_equal

T = np.arange(1.0, 6.0)


@pytest.mark.parametrize("name", [*published.NIST_POLYNOMIALS, "Longley"])
def test_nist_certified_values_are_reproduced(data, name):
    case = published.nist(data, name)
    if name == "Longley":
        solution = exact.linear(case.x, case.y)
    else:
        degree, fit_intercept = published.NIST_POLYNOMIALS[name]
        solution = exact.polynomial(case.x, case.y, degree, fit_intercept=fit_intercept)
    count, zero = len(case.coef), 0 if case.sigma else 1e-14
    assert_allclose(solution.coef[-count:], case.coef, rtol=1e-13)
    assert_allclose(solution.stderr[-count:], case.stderr, rtol=1e-13, atol=zero)
    assert_allclose([solution.sigma, solution.r2], [case.sigma, case.r2], rtol=1e-13, atol=zero)


@pytest.mark.parametrize(
    ("arguments", "options", "coef"),
    [
        ((range(1990, 2021), np.arange(-10, 21) ** 3, 3), {}, [-8e9, 1.2e7, -6000, 1]),
        (([0, 1], [0, 10], 0), {"sample_weight": [1, 3]}, [7.5]),
        (([0, 0, 0], [1, 2, 3], 2), {}, [2, 0, 0]),
        (([2, 2, 2], [1, 2, 3], 2), {}, [2, 0, 0]),
        (([2, 2, 2], [1, 2, 3], 2), {"standardize": True}, [2, 0, 0]),
        (([2, 2, 2], [1, 2, 3], 2), {"intercept": True}, [2 / 21, 4 / 21, 8 / 21]),
        (([0, 1], [0, 1], 2, 1.0), {}, [0.25, 0.25, 0.25]),
        (([0, 1], [0, 1], 2, 1.0), {"intercept": True}, [1 / 7, 2 / 7, 2 / 7]),
        ((T, 3 * T**2, 2), {"fit_intercept": False}, [0, 0, 3]),
    ],
)
def test_polynomial_coefficients_are_correctly_rounded(arguments, options, coef):
    assert_array_equal(exact.polynomial(*arguments, **options).coef, coef)


@pytest.mark.parametrize(
    ("X", "y", "options", "coef"),
    [
        (np.c_[T, 3 * T], 10 * T, {}, [0, 1, 3]),
        (np.c_[T, 3 * T], 10 * T, {"standardize": True}, [0, 5, 5 / 3]),
        (np.c_[T, 3 * T], 10 * T, {"factors": [0, 1]}, [0, 10, 0]),
        (np.c_[T, 3 * T], 10 * T, {"factors": [0, 0], "alpha": 1}, [0, 1, 3]),
        (np.c_[T, 0 * T + 7], 1 + 2 * T, {}, [1, 2, 0]),
        (np.eye(2), [2, 2], {"alpha": 1, "factors": [0, 3], "fit_intercept": False}, [2, 0.5]),
    ],
)
def test_linear_coefficients_are_correctly_rounded(X, y, options, coef):
    assert_array_equal(exact.linear(X, y, **options).coef, coef)


def test_undetermined_coefficients_have_no_standard_error():
    solution = exact.linear([[1, 0], [1, 0], [0, 1], [0, 1]], [1, 3, 5, 7])
    assert_array_equal(solution.coef, [4, -2, 2])
    assert (solution.rank, solution.dof, solution.determined) == (2, 2, False)
    assert np.isnan(solution.stderr).all()


def test_rows_that_do_not_count_are_left_out():
    x, y = [0, 1, 2, 3, 4, 1e9, 2], [0, 1, 1, 3, 4, 7, np.nan]
    solution = exact.polynomial(x, y, 1, sample_weight=[1, 1, 1, 1, 1, 0, 1])
    assert (list(solution.coef), solution.rss, solution.n_samples) == ([-0.2, 1], 0.8, 5)
    assert solution.cov[1, 1] == pytest.approx(2 / 75, rel=1e-15)


def test_weighted_standardised_ridge_surface_agrees_with_the_normal_equations():
    preprocessing = pytest.importorskip("sklearn.preprocessing")
    (X, y), w, factors = samples.table(50, 2), samples.weights("mild", 50), np.arange(9.0)
    A = preprocessing.PolynomialFeatures(3).fit_transform(X)
    variances = np.diag(np.cov(A[:, 1:].T, aweights=w, ddof=0))
    gram = A.T * w @ A
    inverse = np.linalg.inv(gram + 2.5 * np.diag([0, *(factors * variances)]))
    unit_cov = inverse @ gram @ inverse
    solution = exact.surface(X, y, 3, 2.5, sample_weight=w, factors=factors, standardize=True)
    assert_allclose(solution.coef, inverse @ (A.T * w @ y), rtol=1e-9)
    assert_allclose(solution.dof, 50 - np.trace(inverse @ gram), rtol=1e-12)
    assert_allclose(solution.unit_cov, unit_cov, atol=1e-13)
    assert_allclose(solution.leverage(X), np.diag(A @ unit_cov @ A.T), rtol=1e-10)


def test_repeats_stand_for_repeated_rows():
    (x, y), repeats = samples.curve("years", 20), np.arange(20) % 4
    short = exact.polynomial(x, y, 4, 0.5, repeats=repeats)
    long = exact.polynomial(np.repeat(x, repeats), np.repeat(y, repeats), 4, 0.5)
    assert_array_equal(short.coef, long.coef)
    assert (short.rss, short.dof, short.n_samples) == (long.rss, long.dof, long.n_samples)


@pytest.mark.parametrize("power", [-500, 500])
def test_powers_of_two_in_the_data_change_no_digit(power):
    (x, y), scale = samples.curve("cauchy", 40), 2.0**power
    plain, scaled = exact.polynomial(x, y, 12), exact.polynomial(x * scale, y / scale, 12)
    assert_array_equal(scaled.fitted * scale, plain.fitted)


def test_kappa_ignores_offsets_and_scales():
    X, y = samples.table(60, 3, kappa=1e4)
    expected = np.linalg.cond((X - X.mean(axis=0)) / X.std(axis=0))
    assert exact.linear((X + 50) * [1e-9, 1, 1e9], y).kappa == pytest.approx(expected, rel=1e-6)


def test_the_assertions_accept_up_to_their_bounds_and_no_further():
    x, y = samples.curve()
    solution, bound = exact.polynomial(x, y, 3), 1e-10 * np.abs(y).max()
    exact.assert_fitted(solution.fitted + 0.9 * bound, solution)
    exact.assert_rss(solution.rss * (1 + 1.9e-10), solution)
    for error in (1.1 * bound, np.nan):
        with pytest.raises(AssertionError):
            exact.assert_fitted(solution.fitted + error, solution)
    for factor in (1 + 2.1e-10, -1, np.nan):
        with pytest.raises(AssertionError):
            exact.assert_rss(solution.rss * factor, solution)


def test_tied_lasso_terms_share_equally_however_small_their_variances():
    """On two rows the standardised x and x² are the same column, so each has half of the slope."""
    x, y = np.array([0, 2.0**-400]), np.array([0, 2.0**-400])
    coef = exact_lasso.Solution(x, y, 2, 1e-200, standardize=True).coef
    np.testing.assert_allclose(coef[1:], [0.5, 2.0**399], rtol=1e-14)
