"""Ctrl-C stops every solver. Each call here would run for seconds or minutes, in one binding."""

import os
import signal
import time

import numpy as np
import pytest

import ridgecore as rc

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="needs interval timers"),
    pytest.mark.filterwarnings("ignore::ridgecore.RankWarning"),
]

# Both count the process's own CPU time, so a busy machine changes nothing.
HEAD_START = 0.25
PROMISED_SECONDS = 1.0
YEARS = np.linspace(1950, 2020, 200)


class Interrupt(BaseException):
    """Unlike a stray KeyboardInterrupt, it would not end the test run."""


def interrupt(number, frame):
    raise Interrupt


def assert_stops(call):
    handler = signal.signal(signal.SIGPROF, interrupt)
    start = time.process_time()
    try:
        with pytest.raises(Interrupt):
            signal.setitimer(signal.ITIMER_PROF, HEAD_START)
            call()
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)
    assert time.process_time() - start < HEAD_START + PROMISED_SECONDS
    np.testing.assert_allclose(rc.fit_polynomial([0, 1, 2], [1, 3, 5], 1).coef, [1, 2])


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


@pytest.fixture(autouse=True)
def one_blas_thread():
    """Idle ones spin, which would count as CPU time."""
    with pytest.importorskip("threadpoolctl").threadpool_limits(1):
        yield


@pytest.mark.parametrize("alpha", [1.0, rc.Grid([1.0, 2.0])], ids=["fit", "search"])
def test_ctrl_c_stops_a_wide_elastic_net(alpha):
    X, y = noise(1500, 10_000), noise(1500)
    assert_stops(lambda: rc.fit_linear(X, y, alpha, penalty=rc.Penalty(0.01), workers=1))


def test_ctrl_c_stops_a_lasso_that_keeps_a_term_for_each_row():
    X, y = noise(1500, 4000), noise(1500)
    assert_stops(lambda: rc.fit_linear(X, y, 1e-3, penalty="lasso", workers=2))


@pytest.mark.parametrize("shape", [(2_000_000,), (300, 2000)], ids=["long", "batch"])
def test_ctrl_c_stops_the_rounds_of_a_loss(shape):
    y = noise(*shape)
    y[: len(y) // 3] = 1e100  # So near the breakdown that each round gains almost nothing.
    assert_stops(lambda: rc.fit_polynomial(np.arange(len(y)), y, 0, loss="huber"))


def test_ctrl_c_stops_a_lasso_in_double_double():
    X = np.random.default_rng(0).random((400, 2))
    assert_stops(lambda: rc.fit_surface(X, noise(400), 14, 1e-12, penalty="lasso"))


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_ctrl_c_stops_a_lasso_in_long_numbers(l1_ratio):
    penalty = rc.Penalty(l1_ratio)
    assert_stops(lambda: rc.fit_polynomial(YEARS, noise(200), 100, 1e-9, penalty=penalty))


def test_ctrl_c_stops_lassos_on_helper_threads():
    y = noise(200, 50)
    assert_stops(lambda: rc.fit_polynomial(YEARS, y, 60, 1e-9, penalty="lasso", workers=3))


def test_ctrl_c_stops_ridge_in_long_numbers():
    y = noise(200, 256)
    assert_stops(lambda: rc.fit_polynomial(YEARS, y, 100, 1.0))


def test_ctrl_c_stops_statistics_in_long_numbers():
    fit = rc.fit_polynomial(YEARS, noise(200), 100, 1.0)
    assert_stops(lambda: fit.stderr)
    assert_stops(lambda: fit.dof)


def test_ctrl_c_stops_a_surface_of_many_terms_on_few_rows():
    X = 3 + np.random.default_rng(0).random((600, 3))
    assert_stops(lambda: rc.fit_surface(X, noise(600), 30, 1.0, workers=1))


def test_ctrl_c_stops_the_standard_errors_of_dependent_terms():
    fit = rc.fit_linear(np.repeat(noise(150, 10_000), 2, axis=0), noise(300))
    assert_stops(lambda: fit.stderr)


def test_ctrl_c_stops_a_merge_and_leaves_the_accumulator_as_it_was():
    X = np.random.default_rng(0).random((2, 300, 2))
    first, second = (rc.SurfaceAccumulator(100).update(each, noise(300)) for each in X)
    assert_stops(lambda: (first + second).solve(1.0))
    assert first.n_samples == second.n_samples == 300


@pytest.mark.parametrize("is_flat", [False, True], ids=["lanes", "one by one"])
def test_ctrl_c_stops_a_rolling_fit(is_flat):
    X, y = noise(30_000, 120), noise(30_000)
    X[:, 0] *= not is_flat
    assert_stops(lambda: rc.rolling_linear(X, y, rc.Window(), statistics=True))
