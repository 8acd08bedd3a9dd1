"""Small fits that share a vector meet the bounds of a fit made alone, whatever lies beside them."""

import checks
import exact
import numpy as np
import pytest
import samples
from numpy.testing import assert_array_equal

import ridgecore as rc

pytestmark = pytest.mark.usefixtures("instruction_set")

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (19, 14))
Y = np.sin(3 * X) + RNG.normal(0, 0.1, X.shape)
WEIGHTS = RNG.integers(4, size=X.shape) * 1.0


def assert_each_exact(fits, x, y, degree, alpha=0.0, weights=None):
    for i in range(len(y)):
        weight = None if weights is None else weights[i]
        solution = exact.polynomial(x[i], y[i], degree, alpha, sample_weight=weight)
        checks.assert_matches(fits[i], solution)
        checks.assert_close(fits.coef[i], solution.coef, 1e-9)


@pytest.mark.parametrize("alpha", [0.0, 0.3])
@pytest.mark.parametrize("weights", [None, WEIGHTS + 1])
@pytest.mark.parametrize("degree", range(1, 9))
def test_every_degree(degree, weights, alpha):
    fits = rc.fit_polynomial(X, Y, degree, alpha, sample_weight=weights, axis=1)
    assert_each_exact(fits, X, Y, degree, alpha, weights)


@pytest.mark.parametrize("alpha", [0.0, 0.3])
@pytest.mark.parametrize("columns", range(2, 9))
def test_every_number_of_columns_in_ragged_groups(columns, alpha):
    sizes = [12, 191, 13, 192, 193, 40, 11, 12, 300, 17, 25]
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    table, y = samples.table(len(groups), columns)
    penalty = rc.Penalty(factors=np.arange(columns) % 3)
    fits = rc.fit_linear(table, y, alpha, groups=groups, penalty=penalty)
    unit = fits.with_known_sigma().stderr
    for group in range(len(sizes)):
        rows = groups == group
        solution = exact.linear(table[rows], y[rows], alpha, factors=penalty.factors)
        checks.assert_matches(fits[group], solution)
        checks.assert_close(fits.coef[group], solution.coef)
        checks.assert_close(unit[group], solution.unit_stderr)
        assert fits.dof[group] == pytest.approx(solution.dof, rel=1e-12)


@pytest.mark.parametrize("alpha", [0.0, 0.3])
def test_hard_series_do_not_change_the_bits_of_easy_ones(alpha):
    x, y = X.copy(), Y.copy()
    x[1, 3] = 1e9
    x[2] += 1.7e9
    x[3] *= 1e-80
    y[4] *= 1e120
    y[5] = 1 + 2 * x[5]
    y[6] = 7.0
    fits = rc.fit_polynomial(x, y, 2, alpha, axis=1)
    for i in range(7):
        checks.assert_matches(fits[i], exact.polynomial(x[i], y[i], 2, alpha))
    easy = rc.fit_polynomial(X[7:], Y[7:], 2, alpha, axis=1)
    assert_array_equal(fits[7:].coef, easy.coef)
    assert_array_equal(fits[7:].rss, easy.rss)


@pytest.mark.parametrize("masked", [False, True])
def test_gaps_and_zero_weights_are_left_out(masked):
    x, y, weights = X.copy(), Y.copy(), WEIGHTS.copy()
    x[::2, 1] = y[::3, 2] = weights[::4, 3] = np.nan
    given = [np.ma.masked_invalid(each) if masked else each for each in (x, y, weights)]
    policy = "raise" if masked else "omit"
    fits = rc.fit_polynomial(*given[:2], 2, sample_weight=given[2], nan_policy=policy, axis=1)
    assert_each_exact(fits, x, y, 2, weights=np.nan_to_num(weights))


@pytest.mark.parametrize("dtype", ["f4", ">f8", "i2", "i8"])
def test_other_dtypes_are_read(dtype):
    x, y = (np.round(1000 * each) for each in (X, Y))
    assert_each_exact(rc.fit_polynomial(x.T.astype(dtype), y.T.astype(dtype), 3), x, y, 3)


def test_integers_that_float64_would_round_keep_their_steps():
    steps = np.tile(np.arange(14), (19, 1))
    fits = rc.fit_polynomial(2**60 + 100 * steps, 1.0 * steps, 1, axis=1)
    checks.assert_close(fits.predict(2**60 + 100 * steps), steps)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", np.inf),
        ("y", -np.inf),
        ("y", np.nan),
        ("sample_weight", -1.0),
        ("sample_weight", np.nan),
    ],
)
def test_a_bad_value_is_found_in_every_lane(name, value):
    for series in range(len(X)):
        arrays = {"x": X.copy(), "y": Y.copy(), "sample_weight": WEIGHTS + 1}
        arrays[name][series, 5] = value
        with pytest.raises(ValueError, match=rf"{name}\[{series}, 5\] is {value}"):
            rc.fit_polynomial(degree=2, axis=1, **arrays)


def test_nan_spreads_to_its_own_fit_only():
    y = Y.copy()
    y[9, 0] = np.nan
    status = rc.fit_polynomial(X, y, 2, nan_policy="propagate", axis=1).status
    assert_array_equal(status, np.where(np.arange(19) == 9, rc.Status.NAN, rc.Status.OK))


def test_the_bits_do_not_depend_on_the_threads():
    x, y = np.random.default_rng(0).normal(size=(2, 400_000))
    groups = np.random.default_rng(1).integers(30_000, size=len(x))
    one, many = (rc.fit_polynomial(x, y, 1, 0.1, groups=groups, workers=n) for n in (1, 5))
    assert_array_equal(one.coef, many.coef)
    assert_array_equal(one.stderr, many.stderr)


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("rows", [5, 8, 14])
@pytest.mark.parametrize("series", [8, 9, 19])
def test_every_layout_gives_the_same_bits(series, rows, dtype):
    x, y = (each[:series, :rows].astype(dtype) for each in (X, Y))
    fits = rc.fit_polynomial(x, y, 2, axis=1)
    assert_each_exact(fits, x.astype(float), y.astype(float), 2)
    labels = np.repeat(np.arange(series), rows)
    for other in (
        rc.fit_polynomial(x.T.copy(), y.T.copy(), 2),
        rc.fit_polynomial(x.ravel(), y.ravel(), 2, groups=labels),
        rc.fit_polynomial(x.T.ravel(), y.T.ravel(), 2, groups=labels.reshape(x.shape).T.ravel()),
    ):
        assert_array_equal(other.coef, fits.coef)
        assert_array_equal(other.stderr, fits.stderr)


@pytest.mark.parametrize("alpha", [0.0, 1e-15])
def test_each_series_of_times_counts_from_its_own_origin(alpha):
    steps = np.round(1000 * X)
    offsets = (10**16 * np.arange(19)[:, None] + steps.astype(int)).astype("m8[ns]")
    times = np.datetime64("2026-03-01", "ns") + offsets
    times[4, 2], steps[4, 2] = np.datetime64("NaT", "ns"), np.nan
    fits = rc.fit_polynomial(times, Y, 1, alpha, axis=1, nan_policy="omit")
    for i, values in enumerate(fits.predict(times)):
        solution = exact.polynomial(steps[i], Y[i], 1, alpha * 1e18)
        checks.assert_close(values[~np.isnan(steps[i])], solution.fitted)
        checks.assert_close(fits[i].with_known_sigma().stderr[1], 1e9 * solution.unit_stderr[1])


def test_a_variable_that_depends_but_for_rounding_does_so_in_a_lane():
    celsius = np.float32(3000 + X.ravel())
    table = np.column_stack([celsius, celsius + np.float32(1273.15)])
    table[:14, 1] = X[1]
    with pytest.warns(rc.RankWarning, match="18 of 19"):
        fits = rc.fit_linear(table, Y.ravel(), groups=np.arange(X.size) // 14)
    assert_array_equal(fits.rank, [3] + [2] * 18)
