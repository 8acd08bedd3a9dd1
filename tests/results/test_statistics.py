"""Degrees of freedom, covariances and intervals, for every kind of fit."""

import checks
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import ridgecore as rc

each_kind = pytest.mark.parametrize("kind", ["polynomial", "linear", "surface"])


def solve(kind, n=60, alpha=0.0, **options):
    """Return a checked fit with five terms after the intercept, and its exact solution."""
    if kind == "polynomial":
        return checks.polynomial(*samples.curve(n=n), 5, alpha, **options)
    if kind == "linear":
        return checks.linear(*samples.table(n, 5), alpha, **options)
    return checks.surface(*samples.table(n, 2), 2, alpha, **options)


def design(kind, x):
    if kind == "polynomial":
        return np.vander(x, 6, increasing=True)
    if kind == "linear":
        return np.c_[np.ones(len(x)), x]
    return np.c_[np.ones(len(x)), x, x[:, :1] * x, x[:, 1] ** 2]


def assert_band(band, centre, half_width):
    lower, upper = band
    assert_close((upper + lower) / 2, centre)
    assert_allclose((upper - lower) / 2, half_width, rtol=1e-8)


@each_kind
@pytest.mark.parametrize("n", [40, 500])
@pytest.mark.parametrize(
    ("alpha", "setting"),
    [
        (0.0, {}),
        (0.0, {"fit_intercept": False}),
        (2.0, {}),
        (2.0, {"fit_intercept": False}),
        (2.0, {"intercept": True}),
        (2.0, {"standardize": True, "factors": [0, 1, 2, 3, 4]}),
    ],
)
def test_statistics_are_those_of_exact_arithmetic(kind, n, alpha, setting):
    w = samples.weights("some_zero", n)
    fit, solution = solve(kind, n, alpha, sample_weight=w, **setting)
    for name in ("dof", "sigma", "r2", "cov", "stderr"):
        assert_close(getattr(fit, name), getattr(solution, name), 1e-9)
    half_width = stats.t.ppf(0.95, solution.dof) * solution.sigma
    half_width *= np.sqrt(solution.leverage(solution.x[:9]))
    assert_band(fit.interval(solution.x[:9], level=0.9), solution.fitted[:9], half_width)


@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize("kind", ["years", "unix_time", "lognormal", "outlier", "stray_zero"])
def test_errors_and_bands_keep_their_digits_however_x_is_spread(kind, alpha):
    x, y = samples.curve(kind)
    fit, solution = checks.polynomial(x, y, 6, alpha)
    assert_allclose(fit.dof, solution.dof, rtol=1e-10)
    assert_allclose(fit.stderr, solution.stderr, rtol=1e-8)
    half_width = stats.t.ppf(0.975, solution.dof) * solution.sigma
    half_width *= np.sqrt(solution.leverage(x[:20]))
    assert_band(fit.interval(x[:20]), solution.fitted[:20], half_width)


def test_ridge_with_more_terms_than_rows_has_statistics():
    fit, solution = checks.linear(*samples.table(8, 15), 3.0)
    for name in ("dof", "sigma", "cov", "stderr"):
        assert_close(getattr(fit, name), getattr(solution, name), 1e-9)


@each_kind
@pytest.mark.parametrize("weighted", [False, True])
def test_fits_and_intervals_agree_with_statsmodels(kind, weighted):
    models = pytest.importorskip("statsmodels.regression.linear_model")
    w = samples.weights("mild" if weighted else "none", 60)
    fit, solution = solve(kind, sample_weight=w)
    theirs = models.WLS(solution.y, design(kind, solution.x), solution.weights).fit()
    assert_close(fit.cov, theirs.cov_params())
    assert_allclose([fit.dof, fit.r2], [theirs.df_resid, theirs.rsquared], rtol=1e-10)
    assert_close(fit.conf_int(), theirs.conf_int(0.05))
    assert_close(fit.conf_int(0.8), theirs.conf_int(0.2))

    new, new_weights = 1.1 * solution.x[:7], np.linspace(0.5, 3, 7) if weighted else None
    prediction = theirs.get_prediction(design(kind, new), weights=new_weights)
    assert_close(fit.interval(new), prediction.conf_int().T)
    band = fit.interval(new, 0.99, kind="prediction", sample_weight=new_weights)
    assert_close(band, prediction.conf_int(obs=True, alpha=0.01).T)


@each_kind
def test_a_prediction_interval_after_a_weighted_fit_needs_weights(kind):
    fit, solution = solve(kind, sample_weight=samples.weights("mild", 60))
    with pytest.raises((ValueError, TypeError), match="sample_weight"):
        fit.interval(solution.x, kind="prediction")


@each_kind
@pytest.mark.parametrize("alpha", [0.0, 2.0])
def test_a_known_sigma_replaces_the_estimate_and_uses_normal_quantiles(kind, alpha):
    fit, solution = solve(kind, alpha=alpha)
    known, x = fit.with_known_sigma(0.3), solution.x[:9]
    z, leverage = stats.norm.ppf(0.975), solution.leverage(x)
    stderr = 0.3 * np.sqrt(np.diag(solution.unit_cov))
    assert known.sigma == 0.3
    assert_array_equal(known.coef, fit.coef)
    assert_close(known.cov, 0.09 * solution.unit_cov)
    assert_band(known.conf_int().T, solution.coef, z * stderr)
    assert_band(known.interval(x), solution.fitted[:9], z * 0.3 * np.sqrt(leverage))
    band = known.interval(x, kind="prediction")
    assert_band(band, solution.fitted[:9], z * 0.3 * np.sqrt(1 + leverage))
    assert_close(fit.cov, solution.cov, 1e-9)


def test_weights_as_inverse_variances_give_numpys_unscaled_covariance():
    (x, y), w = samples.curve(), samples.weights("mild", 300)
    _, cov = np.polyfit(x, y, 3, w=np.sqrt(w), cov="unscaled")
    fit = rc.fit_polynomial(x, y, 3, sample_weight=w)
    assert_close(fit.with_known_sigma().cov, cov[::-1, ::-1])


def test_interpolation_has_no_sigma_unless_one_is_given():
    fit, solution = checks.polynomial([0, 1, 3], [1, 0, 2], 2)
    assert fit.dof == 0
    for values in (fit.sigma, fit.stderr, fit.conf_int(), fit.interval([0.5])):
        assert np.isnan(values).all()
    assert_close(fit.with_known_sigma().cov, solution.unit_cov)


def test_no_level_of_a_full_one_hot_code_has_a_standard_error():
    X = np.array([[1, 0], [1, 0], [0, 1], [0, 1]])
    fit, _ = checks.linear(X, [1, 3, 5, 7])
    assert np.isnan(fit.stderr).all()
    assert np.isnan(fit.conf_int()).all()
    assert_allclose([fit.dof, fit.sigma], [2, np.sqrt(2)], rtol=1e-13)
    assert_band(fit.interval(X), [2, 2, 6, 6], stats.t.ppf(0.975, 2))


@pytest.mark.parametrize("n", [30, 600])
def test_only_undetermined_coefficients_lose_their_standard_error(n):
    X, y = samples.table(n, 3)
    fit, solution = checks.linear(X[:, [0, 1, 2, 1]], y)
    assert_array_equal(np.isnan(fit.stderr), [False, False, True, False, True])
    assert_close(fit.stderr, solution.stderr, 1e-9)
    assert_close(fit.dof, n - 4)


def test_an_interval_at_nan_is_nan():
    fit, _ = solve("polynomial")
    assert_array_equal(np.isnan(fit.interval([0.0, np.nan])), [[False, True]] * 2)


@pytest.mark.parametrize("level", [-0.1, 0, 95, np.nan])
def test_a_bad_level_is_refused_by_name_and_value(level):
    fit, _ = solve("polynomial")
    with pytest.raises(ValueError, match=f"level.*{level}"):
        fit.conf_int(level)
    with pytest.raises(ValueError, match=f"level.*{level}"):
        fit.interval([0.0], level)


def test_an_unknown_kind_of_interval_is_refused_by_name_and_value():
    with pytest.raises(ValueError, match=r"kind.*tolerance"):
        solve("polynomial")[0].interval([0.0], kind="tolerance")


@pytest.mark.parametrize("sigma", [-1.0, np.nan, np.inf])
def test_a_bad_sigma_is_refused_by_name_and_value(sigma):
    with pytest.raises(ValueError, match=f"sigma.*{sigma}"):
        solve("polynomial")[0].with_known_sigma(sigma)
