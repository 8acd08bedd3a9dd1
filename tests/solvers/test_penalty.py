"""Ridge penalties on polynomials: always on the user's own coefficients."""

import checks
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_array_equal

import ridgecore as rc

FACTORS = [0.0, 1.0, 1e-3, 50.0, 0.0, 2.0]
SETTINGS = {
    "plain": {},
    "intercept": {"intercept": True},
    "standardize": {"standardize": True},
    "factors": {"factors": FACTORS},
    "origin": {"fit_intercept": False},
    "origin_standardize": {"fit_intercept": False, "standardize": True},
    "all": {"factors": FACTORS, "intercept": True, "standardize": True},
}
each_setting = pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)


@pytest.mark.parametrize(
    ("degree", "alpha"), [(2, 1.0), (9, 1e-12), (9, 1e-3), (9, 1e9), (20, 1.0)]
)
@pytest.mark.parametrize("kind", samples.X_KINDS)
def test_ridge_is_accurate_however_x_is_spread(kind, degree, alpha):
    checks.polynomial(*samples.curve(kind), degree, alpha)


@pytest.mark.parametrize(("weights", "n"), [("none", 40), ("mild", 300), ("wide", 300)])
@pytest.mark.parametrize("kind", samples.X_KINDS)
@each_setting
def test_every_form_of_penalty_is_accurate(setting, kind, weights, n):
    x, y = samples.curve(kind, n, seed=1)
    checks.polynomial(x, y, 6, 0.3, sample_weight=samples.weights(weights, n), **setting)


@pytest.mark.parametrize("alpha", [1e-300, 1e-40, 1e40, 1e300])
@pytest.mark.parametrize("kind", ["uniform", "unix_time", "outlier", "few_values"])
def test_extreme_alpha_is_accurate(kind, alpha):
    checks.polynomial(*samples.curve(kind), 7, alpha)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("scale", [1e-150, 1e-12, 1e12, 1e150])
def test_ridge_is_accurate_where_powers_of_x_leave_float64(scale, standardize):
    x, y = samples.curve("sorted")
    checks.polynomial(x * scale, y, 9, 1.0, standardize=standardize)


@pytest.mark.parametrize("kind", ["uniform", "years", "stray_zero"])
def test_ridge_is_accurate_at_a_million_rows(kind):
    x, y = samples.curve(kind, 200)
    checks.polynomial(x, y, 9, 10.0, repeats=5000, sample_weight=samples.weights("mild", 200))


@each_setting
@pytest.mark.parametrize("alpha", [1e-3, 1.0, 1e12])
def test_coefficients_are_those_of_exact_arithmetic(alpha, setting):
    fit, solution = checks.polynomial(*samples.curve(), 6, alpha, **setting)
    assert_close(fit.coef, solution.coef)


def test_heavily_shrunk_coefficients_keep_their_own_digits():
    fit, solution = checks.polynomial(*samples.curve(), 4, 1e20)
    assert_close(fit.coef[1:], solution.coef[1:])


def test_a_penalised_intercept_gives_the_textbook_formula():
    x, y = samples.curve(n=50)
    A = np.vander(x, 5, increasing=True)
    fit = rc.fit_polynomial(x, y, 4, 0.7, penalty=rc.Penalty(intercept=True))
    assert_close(fit.coef, np.linalg.solve(A.T @ A + 0.7 * np.eye(5), A.T @ y))


def test_alpha_means_what_it_does_in_scikit_learn():
    linear_model = pytest.importorskip("sklearn.linear_model")
    (x, y), w = samples.curve(), samples.weights("mild", 300)
    model = linear_model.Ridge(3.0).fit(np.vander(x, 5, increasing=True)[:, 1:], y, w)
    fit = rc.fit_polynomial(x, y, 4, 3.0, sample_weight=w)
    assert_close(fit.coef, [model.intercept_, *model.coef_])


@pytest.mark.parametrize(
    ("intercept", "coef"), [(False, [0.25, 0.25, 0.25]), (True, [1 / 7, 2 / 7, 2 / 7])]
)
def test_a_penalty_determines_more_terms_than_points(intercept, coef):
    fit = rc.fit_polynomial([0, 1], [0, 1], 2, 1.0, penalty=rc.Penalty(intercept=intercept))
    assert_close(fit.coef, coef, 1e-13)
    assert (fit.rank, fit.status) == (2, rc.Status.OK)


@each_setting
def test_least_norm_is_measured_by_the_penalty(setting):
    x, y = np.tile([-1.0, 0.5, 2.0, 1.0], 3), np.arange(12.0) ** 2
    fit, solution = checks.polynomial(x, y, 6, **setting)
    assert_close(fit.coef, solution.coef, 1e-9)


def test_terms_that_neither_data_nor_penalty_fix_give_a_warning():
    _, solution = checks.polynomial([1, 1, 2, 2], [0, 1, 2, 4], 3, 1.0, factors=[0, 0, 1])
    assert not solution.determined


def test_ridge_is_the_default_penalty():
    x, y = samples.curve()
    default = rc.fit_polynomial(x, y, 3, 2.0).coef
    for penalty in ("ridge", rc.Penalty()):
        assert_array_equal(rc.fit_polynomial(x, y, 3, 2.0, penalty=penalty).coef, default)


@pytest.mark.parametrize("factors", [[1], [1, 1, 1], [1, -1], [1, np.nan], [1, np.inf], [[1, 1]]])
def test_bad_factors_are_refused_by_name(factors):
    with pytest.raises(ValueError, match="factors"):
        rc.fit_polynomial(*samples.curve(), 2, 1.0, penalty=rc.Penalty(factors=factors))


@pytest.mark.parametrize("penalty", ["rigde", 3.5])
def test_an_unknown_penalty_is_refused_by_name(penalty):
    with pytest.raises((ValueError, TypeError), match=f"penalty.*{penalty}"):
        rc.fit_polynomial(*samples.curve(), 2, 1.0, penalty=penalty)
