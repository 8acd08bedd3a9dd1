"""Each window of a rolling fit meets the bounds of a separate fit, whatever went before it."""

import checks
import numpy as np
import pytest
from fuzz_rolling import assert_window, rows_in_window

import ridgecore as rc


def assert_windows(x, y, degree, window, rows, alpha=0.0, **options):
    """Against exact arithmetic, with and without statistics."""
    for statistics in (False, True):
        arguments = (x, y, window, alpha) if degree is None else (x, y, degree, window, alpha)
        roll = rc.rolling_linear if degree is None else rc.rolling_polynomial
        fit = roll(*arguments, statistics=statistics, **options)
        for row in rows:
            members = rows_in_window(window, row, np.zeros(len(y)))
            assert_window(fit, row, members, x, y, degree, alpha, **options)


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def test_a_spike_leaves_no_trace():
    x, y = np.arange(10.0), np.arange(10.0)
    y[3] = 1e15
    checks.assert_close(rc.rolling_polynomial(x, y, 1, 3).coef[6:, 1], np.ones(4), 1e-15)
    checks.assert_close(rc.rolling_linear(x[:, None], y, 3).coef[6:, 1], np.ones(4), 1e-15)


@pytest.mark.parametrize("spiked", ["x", "y", "weight"])
@pytest.mark.parametrize("degree", [None, 3])
def test_windows_around_a_spike(spiked, degree, instruction_set):
    x = noise(70, 2) if degree is None else np.cumsum(noise(70) ** 2)
    data = {"x": x, "y": noise(70), "weight": np.ones(70)}
    data[spiked].reshape(70, -1)[30, 0] = 1e15
    rows = [29, 30, 31, 49, 50, 51, 69]
    assert_windows(x, data["y"], degree, rc.Window(20), rows, sample_weight=data["weight"])


@pytest.mark.parametrize("alpha", [0.0, 3.0])
def test_unix_times(alpha, instruction_set):
    x = 1.7e9 + np.cumsum(noise(500) ** 2)
    window = rc.Window(31, center=True)
    assert_windows(x, np.sin(x / 9), 3, window, range(15, 485, 67), alpha)


@pytest.mark.parametrize("direction", [1, -1])
def test_prices_that_drift_by_a_million(direction, instruction_set):
    walk = np.cumsum(0.01 * noise(5000, 3), axis=0) + np.linspace(0, np.log(1e6), 5000)[:, None]
    prices = np.exp(walk)[::direction]
    assert_windows(prices[:, 1:], prices[:, 0], None, rc.Window(60), range(59, 5000, 823))


@pytest.mark.parametrize("size", [1100, 5000, None])
def test_windows_of_many_pages_and_pieces(size, instruction_set):
    X = np.round(100 * noise(9000, 2))
    y = X @ [1, 2] + 1e-6 * noise(9000)
    assert_windows(X, y, None, rc.Window(size), [5000, 8999])


def test_a_flat_stretch_is_deficient_there_only_and_warns_once():
    X, y = noise(100, 2), noise(100)
    X[40:60, 1] = 0.3
    with pytest.warns(rc.RankWarning, match="in 11 of 100 windows") as caught:
        fit = rc.rolling_linear(X, y, 10, statistics=True)
    assert len(caught) == 1 and caught[0].filename == __file__
    assert np.flatnonzero(fit.status == rc.Status.RANK_DEFICIENT).tolist() == list(range(49, 60))
    for row in (48, 49, 59, 60):
        assert_window(fit, row, np.arange(row - 9, row + 1), X, y, None)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_rounding_is_not_information(dtype):
    celsius = 37 + 0.3 * noise(60)
    X = np.column_stack([celsius, celsius + 273.15]).astype(dtype)
    with pytest.warns(rc.RankWarning):
        fit = rc.rolling_linear(X, celsius, 50)
    checks.assert_close(fit.coef[49:, 1:], np.full((11, 2), 0.5), 1e-4)


@pytest.mark.parametrize("dtype", ["M8[ns]", "int64"])
def test_fine_steps_of_times_survive_beside_long_gaps(dtype):
    steps = np.where(np.arange(200) % 50, 100, 10**16)
    x = (np.datetime64("2026-03-01", "ns") + np.cumsum(steps).astype("m8[ns]")).view(dtype)
    unit, within = (1e9 if dtype == "M8[ns]" else 1), np.arange(200) % 50 >= 9
    for fit in (
        rc.rolling_polynomial(x, np.arange(200), 1, 10),
        rc.rolling_linear(x[:, None], np.arange(200), 10),
    ):
        checks.assert_close(fit.coef[within, 1], np.full(164, unit / 100))
        checks.assert_close(fit.fitted[within], np.arange(200)[within])
    slopes = rc.rolling_polynomial(np.arange(200), x, 1, 10).coef[within, 1]
    checks.assert_close(slopes, np.full(164, 100 / unit))


@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"alpha": 1e3}])
def test_times_give_what_their_seconds_give(options):
    seconds = 1_700_000_000 + np.cumsum(np.arange(300) % 7 + 1)
    X, y = seconds[:, None], noise(300)
    fits = [rc.rolling_linear(each, y, 40, **options) for each in (X.astype("M8[s]"), X / 1)]
    checks.assert_close(fits[0].fitted, fits[1].fitted)
    checks.assert_close(fits[0].coef, fits[1].coef)


def test_one_overflow_spares_the_other_windows():
    x, y = np.arange(12.0), noise(12)
    y[5] = 1e200
    with pytest.warns(RuntimeWarning, match="4 OUT_OF_RANGE"):
        fit = rc.rolling_polynomial(x, y, 1, 4, statistics=True)
    assert np.flatnonzero(fit.status == rc.Status.OUT_OF_RANGE).tolist() == [5, 6, 7, 8]
    assert np.isnan(fit.coef[5:9]).all() and np.isfinite(fit.stderr[9:]).all()


@pytest.mark.parametrize("columns", [30, 140])
def test_many_columns(columns, instruction_set):
    X, y = noise(200, columns), noise(200)
    fit = rc.rolling_linear(X, y, 196)
    terms = np.column_stack([np.ones(196), X[4:]])
    checks.assert_close(fit.coef[-1], np.linalg.lstsq(terms, y[4:])[0])
