"""Answers that other people have certified or printed."""

import checks
import numpy as np
import published
import pytest
from numpy.polynomial.polynomial import polyval
from numpy.testing import assert_allclose

import ridgecore as rc


def assert_certified(fit, case):
    """Ask for 13 digits of the coefficients and 11 of the statistics."""
    count = len(case.coef)
    zero = 0 if case.sigma else 1e-14 * np.linalg.norm(case.y)
    assert_allclose(fit.coef[-count:], case.coef, rtol=1e-13)
    assert_allclose(fit.stderr[-count:], case.stderr, rtol=1e-11, atol=zero)
    assert_allclose(fit.sigma, case.sigma, rtol=1e-11, atol=zero)
    assert_allclose(fit.r2, case.r2, rtol=1e-11)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("name", published.NIST_POLYNOMIALS)
def test_polynomial_fits_give_nists_digits(data, name):
    case, (degree, fit_intercept) = published.nist(data, name), published.NIST_POLYNOMIALS[name]
    assert_certified(rc.fit_polynomial(case.x, case.y, degree, fit_intercept=fit_intercept), case)


@pytest.mark.usefixtures("instruction_set")
@pytest.mark.parametrize("name", ["Longley", "Norris", "NoInt1", "NoInt2"])
def test_linear_fits_give_nists_digits(data, name):
    case = published.nist(data, name)
    X = case.x.reshape(len(case.y), -1)
    assert_certified(rc.fit_linear(X, case.y, fit_intercept="NoInt" not in name), case)


@pytest.mark.parametrize("name", ["Pontius", "Wampler1", "Wampler3", "Wampler5"])
def test_powers_as_columns_or_as_a_surface_give_nists_digits(data, name):
    case, (degree, _) = published.nist(data, name), published.NIST_POLYNOMIALS[name]
    powers = np.vander(case.x, degree + 1, increasing=True)[:, 1:]
    assert_certified(rc.fit_linear(powers, case.y), case)
    assert_certified(rc.fit_surface(case.x[:, None], case.y, degree), case)


@pytest.mark.parametrize("degree", published.BISHOP)
def test_bishops_unpenalised_coefficients(data, degree):
    fit = rc.fit_polynomial(*published.bishop(data), degree)
    assert_allclose(fit.coef, published.BISHOP[degree], rtol=0, atol=0.005)


def test_bishops_penalised_coefficients(data):
    fit = rc.fit_polynomial(*published.bishop(data), 9, 10.0, penalty=rc.Penalty(intercept=True))
    assert_allclose(fit.coef, published.BISHOP_RIDGE, rtol=0, atol=0.005)


def test_degree_nine_passes_through_bishops_ten_points(data):
    x, y = published.bishop(data)
    checks.assert_close(rc.fit_polynomial(x, y, 9).predict(x), y)


def test_the_its90_polynomial_is_recovered_from_its_values(data):
    celsius, _, coef = published.thermocouple(data)
    fit, _ = checks.polynomial(celsius, polyval(celsius, coef), 14, fit_intercept=False)
    # Rounding in polyval moves even the exact coefficients by 2e-7.
    assert_allclose(fit.coef, coef, rtol=1e-6)


def test_a_fit_to_the_its90_table_is_within_its_rounding_of_the_standard(data):
    celsius, millivolts, coef = published.thermocouple(data)
    fit, _ = checks.polynomial(celsius, millivolts, 14, fit_intercept=False)
    assert_allclose(fit.predict(celsius), polyval(celsius, coef), rtol=0, atol=0.0005)


def test_the_prostate_table(data):
    fit = rc.fit_linear(*published.prostate(data))
    assert_allclose(fit.coef, published.PROSTATE_COEF, rtol=0, atol=0.0005)
    assert_allclose(fit.coef / fit.stderr, published.PROSTATE_Z, rtol=0, atol=0.005)


@pytest.mark.parametrize(("degree", "alpha"), [(2, 0.0), (12, 0.0), (12, 1.0)])
def test_carbon_dioxide_against_calendar_years(data, degree, alpha):
    checks.polynomial(*published.carbon_dioxide(data), degree, alpha)
