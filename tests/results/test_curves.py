"""A polynomial's derivatives and its inverse."""

import exact_constrained
import numpy as np
import published
import pytest
import samples
from checks import assert_close

import ridgecore as rc

x, y = samples.curve("uniform", 200)


@pytest.mark.parametrize("kind", samples.X_KINDS)
def test_derivatives_are_those_of_the_exact_fit(kind):
    x, y = samples.curve(kind, 40)
    fit, solution = rc.fit_polynomial(x, y, 4), exact_constrained.Solution(x, y, 4)
    near = np.sort(x)[10:20]  # Beside an outlier, these would be lost in the largest.
    for order in range(1, 6):
        assert_close(fit.predict(near, order), solution.predict(near, order), 1e-9)


def test_the_error_of_a_slope_does_not_depend_on_where_x_sits():
    x = np.linspace(30000, 35000, 200)
    fit, centred = rc.fit_polynomial(x, y, 6), rc.fit_polynomial(x - 32000, y, 6)
    assert_close(fit.interval(32000, derivative=1), centred.conf_int()[1])
    assert_close(fit.interval(32000, derivative=2), 2 * centred.conf_int()[2])
    assert np.isfinite(centred.cov).all()
    with pytest.warns(rc.PrecisionWarning, match=r"interval\(x, derivative=1\)"):
        _ = fit.cov


@pytest.mark.parametrize("degree", [2, 25])
def test_derivatives_of_a_batch_are_those_of_its_fits(degree):
    series, labels = y[:, None] + np.outer(x**2, np.arange(10)), np.arange(200) % 2
    new = np.ma.masked_array([0.3, np.nan, -0.5, 9], [0, 0, 0, 1])
    fits = rc.fit_polynomial(x, series, degree)
    assert_close(fits.predict(new, 1)[:, 7], fits[7].predict(new, 1))
    assert np.isnan(fits[7].predict(new, 1)[[1, 3]]).all()
    fits = rc.fit_polynomial(x, y, degree, groups=labels)
    assert_close(fits.predict(x, 2, groups=labels)[1::2], fits[1].predict(x[1::2], 2))


def test_a_lazy_x_gives_lazy_derivatives():
    import dask.array as da

    fit = rc.fit_polynomial(x, y, 3)
    assert_close(fit.predict(da.from_array(x, 70), 1).compute(), fit.predict(x, 1))


def test_the_thermocouple_polynomial_is_inverted(data):
    from flint import fmpq_poly

    celsius, _, coef = published.thermocouple(data)
    curve = fmpq_poly(list(map(exact_constrained.rational, coef)))

    def voltage(values):
        return [float(curve(exact_constrained.rational(each))) for each in values]

    fit, new = rc.fit_polynomial(celsius, voltage(celsius), 14), np.linspace(-270, 0, 1999)
    assert np.abs(fit.invert(voltage(new)) - new).max() < 1e-9


@pytest.mark.parametrize("kind", ["uniform", "years", "unix_time", "lognormal", "outlier"])
@pytest.mark.parametrize("count", [3, 5000])
@pytest.mark.parametrize("sign", [1, -1])
def test_invert_undoes_predict(kind, count, sign):
    x = samples.x(kind, 50)
    fit = rc.fit_polynomial(x, sign * ((x - x.min()) / np.std(x) + 1) ** 3, 3)
    new = np.linspace(x.min(), x.max(), count)
    assert np.abs(fit.invert(fit.predict(new)) - new).max() <= 1e-12 * np.ptp(x) + np.spacing(
        x.max()
    )


def test_a_slope_that_only_touches_zero_is_no_turn():
    fit = rc.fit_polynomial(x, y, 9, constraints=rc.Monotone(False))
    readings = np.linspace(*fit.predict([x.max(), x.min()]), 3000)
    assert_close(fit.predict(fit.invert(readings)), readings, 1e-14)


def test_invert_is_nan_where_no_one_x_fits():
    fit = rc.fit_polynomial([0, 1, 2], [0, 1, 4], 2)
    readings = np.ma.masked_array([[4, 9], [np.nan, 1], [-1, 1]], [[0, 0], [0, 1], [0, 0]])
    assert_close(fit.invert(readings), [[2, np.nan], [np.nan, np.nan], [np.nan, 1]])
    assert fit.invert(9, within=(-5, 0)) == pytest.approx(-3)
    assert np.isnan(rc.fit_polynomial(x, y, 0).invert(y.mean()))


def test_a_turn_is_an_error_that_spares_the_rest_of_a_batch():
    series = np.column_stack([x**3 - 0.75 * x, x**3, np.full(200, np.nan)])
    fits = rc.fit_polynomial(x, series, 3, nan_policy="omit")
    with pytest.raises(ValueError, match="turns at x = -0.5, 0.5,"):
        fits[0].invert(0)
    with pytest.warns(RuntimeWarning, match="1 of 3 curves turn"):
        assert_close(fits.invert([0.125]), [[np.nan, 0.5, np.nan]])


def test_each_group_inverts_its_own_readings_with_any_threads():
    labels = np.arange(200) % 2
    readings, own = np.linspace(-0.9, 0.9, 100_000), np.arange(100_000) % 2
    fits = [rc.fit_polynomial(x, x * (1 + labels), 5, groups=labels, workers=n) for n in (1, 3)]
    found = [each.invert(readings, groups=own) for each in fits]
    assert_close(found[0], readings / (1 + own))
    np.testing.assert_array_equal(*found)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda fit: fit.invert([0, np.inf]), r"y\[1\] is inf"),
        (lambda fit: fit.invert(0, within=3), r"within must be \(low, high\)"),
        (lambda fit: fit.invert(np.timedelta64(1, "s")), "y holds durations"),
        (lambda fit: fit.predict(0, 1.5), "derivative must be an integer"),
        (lambda fit: fit.interval(0, kind="prediction", derivative=1), "not measured"),
        (lambda _: rc.fit_linear(*samples.table()).invert(0), "needs a polynomial"),
        (lambda _: rc.fit_linear(x[:, None], y).predict([[0]], 1), "needs a polynomial"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(rc.fit_polynomial(x, y, 1))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("degree", [[1, 3, 5], [1, 2, 3], 3])
def test_a_curve_that_is_flat_but_for_rounding_has_no_inverse(degree, seed):
    x = np.linspace(0, 10, 15)
    y = -x + np.random.default_rng(seed).normal(0, 0.05, 15)
    fit = rc.fit_polynomial(x, y, degree, constraints=rc.Monotone())
    assert np.isnan(fit.invert([fit.predict(5.0), 1.0])).all()


def test_only_groups_with_readings_are_said_to_turn():
    x = np.linspace(0, 10, 15)
    fit = rc.fit_polynomial(np.r_[x, x], np.r_[x, (x - 5) ** 2], 2, groups=["a"] * 15 + ["b"] * 15)
    assert fit.invert(3.0, groups="a") == pytest.approx(3)
    with pytest.warns(RuntimeWarning, match=r"fit\[1\] \(group b\), at x = 5"):
        assert np.isnan(fit.invert(3.0, groups="b"))
