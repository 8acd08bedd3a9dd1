"""Single polynomial fits without a penalty."""

import gc
import pickle
import weakref

import checks
import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_allclose, assert_array_equal

import ridgecore as rc

K = np.arange(10.0)
UNIX_X, UNIX_Y = 1.7e9 + 60 * K, 3 + K / 2 - K**2 / 4


@pytest.mark.parametrize("degree", [0, 1, 3, 9, 20])
@pytest.mark.parametrize("kind", samples.X_KINDS)
def test_fit_is_accurate_however_x_is_spread(kind, degree):
    checks.polynomial(*samples.curve(kind, 700), degree)


@pytest.mark.parametrize(("n", "degree"), [(25, 20), (60, 3), (256, 12)])
@pytest.mark.parametrize("kind", samples.X_KINDS)
def test_small_fit_is_accurate_however_x_is_spread(kind, n, degree):
    checks.polynomial(*samples.curve(kind, n, seed=1), degree)


@pytest.mark.parametrize(
    ("weights", "degree"), [("mild", 3), ("some_zero", 9), ("counts", 6), ("wide", 16)]
)
@pytest.mark.parametrize("kind", samples.X_KINDS)
def test_weighted_fit_is_accurate_however_x_is_spread(kind, weights, degree):
    x, y = samples.curve(kind, 400, seed=2)
    checks.polynomial(x, y, degree, sample_weight=samples.weights(weights, 400))


@pytest.mark.parametrize("degree", [1, 4, 12])
@pytest.mark.parametrize("kind", samples.X_KINDS)
def test_fit_through_the_origin_is_accurate(kind, degree):
    checks.polynomial(*samples.curve(kind, seed=3), degree, fit_intercept=False)


@pytest.mark.parametrize("degree", [3, 12])
@pytest.mark.parametrize("kind", samples.X_KINDS)
def test_accuracy_holds_at_a_million_rows(kind, degree):
    x, y = samples.curve(kind, 200, seed=4)
    repeats = np.full(200, 5000)
    repeats[[x.argmin(), x.argmax()]] = 1
    checks.polynomial(x, y, degree, repeats=repeats)


@pytest.mark.parametrize("position", [0, 1, 12_345, -1])
@pytest.mark.parametrize("outlier", [-1e3, 1e9])
def test_one_outlier_is_noticed_wherever_it_lies(position, outlier):
    x, y = samples.curve("uniform", 101)
    x[-1], repeats = outlier, np.r_[np.full(100, 1000), 1]
    long_x, long_y = np.tile(x[:-1], 1000), np.tile(y[:-1], 1000)
    at = position % (len(long_x) + 1)
    fit = rc.fit_polynomial(np.insert(long_x, at, x[-1]), np.insert(long_y, at, y[-1]), 9)
    checks.assert_matches(fit, exact.polynomial(x, y, 9, repeats=repeats))


def test_rare_values_among_many_equal_ones_give_full_rank():
    x, y = samples.curve("uniform", 8)
    checks.polynomial(x, y, 7, repeats=[1, 1, 1, 100_000, 1, 1, 1, 1])


def test_weights_that_favour_a_corner_of_x_lose_no_accuracy():
    x, y = samples.curve("sorted", 600)
    checks.polynomial(x, y, 12, sample_weight=np.exp(-20 * x))


@pytest.mark.parametrize("y_scale", [1e-140, 1.0, 1e150])
@pytest.mark.parametrize("x_scale", [1e-150, 1e-20, 1e20, 1e150])
@pytest.mark.parametrize(("kind", "n"), [("uniform", 40), ("uniform", 300), ("outlier", 300)])
def test_accuracy_does_not_depend_on_units(kind, n, x_scale, y_scale):
    x, y = samples.curve(kind, n)
    checks.polynomial(x * x_scale, y * y_scale, 6)


@pytest.mark.parametrize("scale", [1e-150, 1e150])
def test_accuracy_does_not_depend_on_the_unit_of_weight(scale):
    checks.polynomial(*samples.curve(), 5, sample_weight=scale * samples.weights("mild", 300))


@pytest.mark.parametrize("noise", [0.0, 1e-12, 1e-8, 1e-4, 1e-2])
@pytest.mark.parametrize("kind", ["uniform", "sorted", "unix_time", "cauchy", "outlier"])
def test_rss_survives_when_the_fit_is_nearly_perfect(kind, noise):
    x = samples.x(kind, 500)
    t = (x - np.median(x)) / np.ptp(x)
    y = 3 + t - 2 * t**3 + noise * np.random.default_rng(0).normal(size=500)
    checks.polynomial(x, y, 3, repeats=40)


def test_rss_survives_a_large_offset_in_y():
    x, y = samples.curve(n=1000)
    checks.polynomial(x, y + 1e9, 4)


def test_rss_of_a_million_points_close_to_a_line():
    x = np.linspace(0, 1, 10**6)
    y = 1000 + 50 * x + 1e-8 * np.random.default_rng(0).normal(size=x.size)
    noise = y - 1000 - 50 * x
    residual = noise - np.polyval(np.polyfit(x, noise, 1), x)
    rss = rc.fit_polynomial(x, y, 1).rss
    assert rss == pytest.approx(1e-10, rel=0.01)
    assert abs(np.sqrt(rss) - np.linalg.norm(residual)) <= 1e-14 * np.linalg.norm(y)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n", [30, 1000])
def test_coefficients_and_r2_are_those_of_exact_arithmetic(n, fit_intercept):
    options = {"sample_weight": samples.weights("mild", n), "fit_intercept": fit_intercept}
    fit, solution = checks.polynomial(*samples.curve(n=n), 5, **options)
    assert_close(fit.coef, solution.coef)
    assert_close(fit.r2, solution.r2)


def test_a_fit_through_the_origin_keeps_a_constant_of_zero():
    fit = rc.fit_polynomial(*samples.curve("sorted"), 2, fit_intercept=False)
    assert (fit.coef.shape, fit.coef[0], fit.rank) == ((3,), 0, 2)
    assert fit.terms == ("1", "x", "x^2")


def test_unix_time_predicts_well_and_warns_about_its_coefficients():
    fit = rc.fit_polynomial(UNIX_X, UNIX_Y, 2)
    assert_close(fit.predict(UNIX_X), UNIX_Y)
    with pytest.warns(rc.PrecisionWarning, match="predict"):
        assert_allclose(fit.coef[2], -1 / 14400, rtol=1e-13)


def test_calendar_years_give_their_coefficients():
    x = np.arange(1990, 2021)
    fit = rc.fit_polynomial(x, (x - 2000) ** 3, 3)
    assert_allclose(fit.coef, [-8e9, 1.2e7, -6000, 1], rtol=1e-13)


def test_a_stray_zero_among_timestamps_keeps_full_rank():
    fit, _ = checks.polynomial(np.r_[UNIX_X, 0], np.r_[UNIX_Y, 5], 9)
    assert fit.rank == 10


def test_powers_of_integers_do_not_overflow():
    x = np.arange(0, 10_000, 1000, dtype=np.int32)
    assert_allclose(rc.fit_polynomial(x, (x / 1000) ** 4, 4).coef[4], 1e-12, rtol=1e-13)


def test_sample_weight_multiplies_the_squared_residual():
    assert_close(rc.fit_polynomial([0, 1], [0, 10], 0, sample_weight=[1, 3]).coef, [7.5], 1e-13)


@pytest.mark.parametrize("n", [5, 7])
def test_rows_of_zero_weight_and_omitted_rows_do_not_count(n):
    x, y, w = [0, 1, 2, 3, 4, 1e9, 2], [0, 1, 1, 3, 4, 7, np.nan], [1, 1, 1, 1, 1, 0, 1]
    fit = rc.fit_polynomial(x[:n], y[:n], 1, sample_weight=w[:n], nan_policy="omit")
    assert_allclose([*fit.coef, fit.rss, fit.cov[1, 1]], [-0.2, 1, 0.8, 2 / 75], rtol=1e-13)
    assert fit.n_samples == 5


def test_huge_values_in_rows_of_zero_weight_do_no_harm():
    (x, y), w = samples.curve(n=600), np.ones(600)
    x[::7], y[::7], w[::7] = 1e300, -1e300, 0
    checks.polynomial(x, y, 8, sample_weight=w)


@pytest.mark.parametrize("value", [0, 2])
def test_one_distinct_x_gives_the_mean(value):
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_polynomial([value] * 3, [1, 2, 3], 2)
    assert_close(fit.coef, [2, 0, 0], 1e-13)
    assert (fit.rank, fit.status) == (1, rc.Status.RANK_DEFICIENT)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize(("n", "degree"), [(1, 1), (2, 2), (4, 9), (50, 5), (1000, 8)])
def test_too_few_distinct_x_give_the_least_norm(n, degree, fit_intercept):
    x, y = samples.curve("few_values", n)
    fit, solution = checks.polynomial(x, y, degree + 1, fit_intercept=fit_intercept)
    assert not solution.determined
    assert_close(fit.coef, solution.coef, 1e-9)


def test_rank_warning_is_caught_by_filters_for_numpys():
    assert issubclass(rc.RankWarning, np.exceptions.RankWarning)


def test_zero_leading_terms_are_kept():
    fit = rc.fit_polynomial(range(6), np.zeros(6), 3)
    assert_array_equal(fit.coef, np.zeros(4), strict=True)
    assert fit.rss == 0


def test_the_highest_degree_works():
    x = np.cos(np.pi * (np.arange(400) + 0.5) / 400)
    y = np.cos(100 * np.arccos(x))
    assert_close(rc.fit_polynomial(x, y, 100).predict(x), y)


def test_a_coefficient_beyond_float64_is_an_error_but_predict_works():
    x, y = samples.curve()
    fit, _ = checks.polynomial(x * 1e-150, y, 3)
    with pytest.raises(OverflowError):
        _ = fit.coef


def test_an_rss_beyond_float64_is_an_error_but_predict_works():
    x, y = samples.curve()
    fit = rc.fit_polynomial(x, y * 1e200, 3)
    exact.assert_fitted(fit.predict(x), exact.polynomial(x, y * 1e200, 3))
    with pytest.raises(OverflowError):
        _ = fit.rss


@pytest.mark.parametrize("kind", ["uniform", "years", "unix_time"])
def test_predict_is_accurate_between_and_just_beyond_the_data(kind):
    x, y = samples.curve(kind)
    fit, solution = checks.polynomial(x, y, 7)
    new = x.min() + np.ptp(x) * np.linspace(-0.05, 1.05, 41)
    assert_close(fit.predict(new), solution.predict(new))


@pytest.mark.parametrize("degree", [0, 3])
def test_nan_predicts_nan(degree):
    fit = rc.fit_polynomial(*samples.curve(), degree)
    assert_array_equal(np.isnan(fit.predict([0.1, np.nan, 0.2])), [False, True, False])


def test_predict_takes_a_scalar_or_nothing():
    fit = rc.fit_polynomial([0, 1, 2], [1, 3, 5], 1)
    assert_close(fit.predict(4.0), 9.0)
    assert fit.predict([]).shape == (0,)


@pytest.mark.parametrize("kind", ["uniform", "years", "unix_time", "normal"])
def test_to_numpy_maps_the_data_to_the_unit_interval_and_reproduces_the_fit(kind):
    x, y = samples.curve(kind)
    fit, solution = checks.polynomial(x, y, 5)
    polynomial = fit.to_numpy()
    assert type(polynomial) is np.polynomial.Polynomial
    assert_allclose(polynomial.domain, [x.min(), x.max()], rtol=1e-14)
    assert_array_equal(polynomial.window, [-1, 1])
    # NumPy's own mapping of a timestamp to the window is good to 1e-11 only.
    assert_close(polynomial(x), solution.fitted, 1e-9)


def test_to_numpy_warns_when_it_cannot_reproduce_the_fit():
    fit = rc.fit_polynomial(*samples.curve("outlier"), 9)
    with pytest.warns(rc.PrecisionWarning):
        fit.to_numpy()


def test_a_fit_describes_itself():
    fit = rc.fit_polynomial(*samples.curve(), 3, 0.25)
    assert (fit.degree, fit.alpha, fit.n_samples, fit.rank) == (3, 0.25, 300, 4)
    assert (fit.terms, fit.status) == (("1", "x", "x^2", "x^3"), rc.Status.OK)


@pytest.mark.parametrize("alpha", [0.0, 1.0])
def test_the_usual_system_is_well_conditioned(alpha):
    assert 1e-5 < rc.fit_polynomial(*samples.curve(n=2000), 6, alpha).rcond <= 1


def test_a_fit_cannot_be_changed():
    fit = rc.fit_polynomial(*samples.curve(), 2)
    for name in ("coef", "rss", "alpha", "rank"):
        with pytest.raises(AttributeError):
            setattr(fit, name, 0)
    before, coef = fit.coef.copy(), fit.coef
    if coef.flags.writeable:
        coef[:] = 0
    assert_array_equal(fit.coef, before)


@pytest.mark.parametrize("kind", ["uniform", "outlier"])
def test_a_pickled_fit_is_small_and_gives_the_same_bits(kind):
    x, y = samples.curve(kind, 20_000)
    fit = rc.fit_polynomial(x, y, 4, 0.1)
    pickled = pickle.dumps(fit)
    copy = pickle.loads(pickled)
    assert len(pickled) < x.nbytes / 10
    assert_array_equal(copy.predict(x), fit.predict(x))
    assert (copy.rss, copy.sigma, copy.terms) == (fit.rss, fit.sigma, fit.terms)


@pytest.mark.parametrize("n", [20, 2000])
def test_a_fit_does_not_keep_its_data_alive(n):
    arrays = [*samples.curve(n=n), samples.weights("mild", n)]
    fit = rc.fit_polynomial(arrays[0], arrays[1], 2, sample_weight=arrays[2])
    references = [weakref.ref(array) for array in arrays]
    del arrays
    gc.collect()
    assert all(reference() is None for reference in references)
    assert fit.sigma > 0
