"""Times and large integers keep steps that float64 could not hold at their size."""

import datetime

import checks
import dask.array as da
import exact
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import samples
from checks import assert_close

import ridgecore as rc

pytestmark = pytest.mark.filterwarnings("ignore::ridgecore.PrecisionWarning")

START = np.datetime64("2026-03-01", "ns")
TICK = int(START.astype(np.int64))

# How to hold offsets from a distant start, and how many of them make one unit of x.
FORMS = {
    "dates": (lambda k: START + k, 1e9),
    "across_a_second": (lambda k: START + (k - 1000), 1e9),
    "before_1970": (lambda k: np.datetime64("1701-01-01", "ns") + np.asarray(k, "m8[ns]"), 1e9),
    "swapped": (lambda k: (START + k).astype(">M8[ns]"), 1e9),
    "durations": (lambda k: (TICK + k).astype("m8[ns]"), 1e9),
    "int64": (lambda k: TICK + k, 1),
    "negative": (lambda k: k - TICK, 1),
    "uint64": (lambda k: np.uint64(2**64 - 2**30) + k.astype("u8"), 1),
    "python": (lambda k: (10**20 + k.astype(object)).tolist(), 1),
}
each_form = pytest.mark.parametrize(("held", "per_unit"), FORMS.values(), ids=FORMS)
COLUMNS = {
    "pandas": lambda items: pd.Series(items, dtype="Int64"),
    "polars": lambda items: pl.Series(items, dtype=pl.Int64),
    "polars_128": lambda items: pl.Series(items, dtype=pl.Int128),
    "arrow": lambda items: pa.chunked_array([items[:3], items[3:]], pa.uint64()),
    "arrow_in_pandas": lambda items: pd.Series(items, dtype="int64[pyarrow]"),
    "list": lambda items: [np.nan if item is None else item for item in items],
}


def offsets(count):
    return np.random.default_rng(0).permutation(count) * 100


@each_form
def test_fine_steps_give_their_slope(held, per_unit):
    fit = rc.fit_polynomial(held(100 * np.arange(20)), np.arange(20), 1)
    np.testing.assert_allclose(fit.coef[1], per_unit / 100, rtol=1e-13)
    assert_close(fit.predict(held(np.array([50, 1234]))), [0.5, 12.34], 1e-13)


def assert_fits(fit, x, solution):
    exact.assert_fitted(fit.predict(x), solution)
    np.testing.assert_allclose(fit.rss, solution.rss, rtol=1e-9)


@each_form
@pytest.mark.parametrize("count", [30, 5000])
def test_curves_are_those_of_the_offsets(instruction_set, held, per_unit, count):
    k = offsets(count)
    y = samples.y(k.astype(float))
    assert_fits(rc.fit_polynomial(held(k), y, 5), held(k), exact.polynomial(k, y, 5))


@each_form
@pytest.mark.parametrize(("count", "width", "degree"), [(40, 3, 2), (3000, 5, 1), (6, 9, 1)])
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
def test_columns_are_those_of_the_offsets(held, per_unit, count, width, degree):
    rng = np.random.default_rng(0)
    k, Y = rng.integers(2000, size=(count, width)), rng.normal(size=(count, 2))
    fits = rc.fit_surface(held(k), Y, degree)
    total = rc.SurfaceAccumulator(degree).update(held(k[:4]), Y[:4]).update(held(k[4:]), Y[4:])
    for fit in (fits[1], total.solve()[1], rc.fit_surface(held(k), Y[:, 1], degree)):
        exact.assert_fitted(fit.predict(held(k)), exact.surface(k, Y[:, 1], degree))


@each_form
@pytest.mark.parametrize("rows", [1, 7, 100])
def test_chunks_with_origins_of_their_own_add_up(held, per_unit, rows, tmp_path):
    k = np.sort(offsets(300))
    y, total = samples.y(k.astype(float)), rc.PolynomialAccumulator(4)
    for start in range(0, 300, rows):
        total.update(held(k[start : start + rows]), y[start : start + rows])
    total.save(tmp_path / "total")
    assert_fits(rc.load(tmp_path / "total").solve(), held(k), exact.polynomial(k, y, 4))


@pytest.mark.parametrize("seed", range(40))
@pytest.mark.parametrize("start", [START, np.timedelta64(0, "ns")], ids=["dates", "durations"])
def test_an_instant_in_several_chunks_counts_once(start, seed):
    rng = np.random.default_rng(seed)
    instants, total = rng.integers(10 ** rng.integers(3, 16), size=4), rc.PolynomialAccumulator(6)
    k, y = rng.choice(instants, 90), rng.normal(size=90)
    for rows in np.split(np.arange(90), np.sort(rng.integers(90, size=40))):
        total.update(start + k[rows], y[rows])
    with pytest.warns(rc.RankWarning):
        fit = total.solve()
    assert fit.rank == 4
    assert_close(fit.predict(start + instants), [y[k == each].mean() for each in instants])


@pytest.mark.parametrize("cv", ["gcv", "loo", 4])
def test_searches_score_the_offsets(cv):
    k = offsets(400)
    y, degrees = samples.y(k.astype(float), noise=0.3), rc.Grid(range(12))
    fine, plain = (rc.fit_polynomial(x, y, degrees, cv=cv) for x in (START + k, k))
    assert_close(fine.selection.scores, plain.selection.scores, 1e-9)


def test_each_fit_of_a_batch_has_its_own_origin():
    steps, starts = 100 * np.arange(20), START + np.arange(300) * 10**16
    x, y = starts + steps[:, None], np.broadcast_to(np.arange(20.0)[:, None], (20, 300))
    for own in (x, x.astype(np.int64)):
        assert_close(rc.fit_polynomial(own, y, 1).predict(own + 50), y + 0.5)
    groups = np.tile(np.arange(300), 20)
    fits = rc.fit_polynomial(x.ravel(), y.ravel(), 1, groups=groups)
    assert_close(fits.coef[:, 1], [1e7] * 300)
    assert_close(fits.predict(x.ravel(), groups=groups), y.ravel())


@pytest.mark.parametrize("share", [0, 0.01, 0.2])
def test_series_with_gaps_share_an_origin(share):
    k = offsets(60)
    Y = samples.with_gaps(np.outer(k, np.arange(96.0)), share)
    fits = rc.fit_polynomial(START + k, Y, 1, nan_policy="omit")
    assert_close(fits.coef[:, 1], 1e9 * np.arange(96))


@each_form
@pytest.mark.parametrize("count", [20, 5000])
def test_y_keeps_its_steps_too(held, per_unit, count):
    x = np.arange(count)
    k = 3 * x + x % 2
    solution = exact.polynomial(x, k / per_unit, 1)
    total = rc.PolynomialAccumulator(1).update(x[:9], held(k[:9])).update(x[9:], held(k[9:]))
    batch = rc.fit_polynomial(x, held(np.tile(k[:, None], 60)), 1)
    for fit in (rc.fit_polynomial(x, held(k), 1), total.solve(), batch[7]):
        np.testing.assert_allclose(fit.coef[1], solution.coef[1], rtol=1e-11)
        np.testing.assert_allclose(fit.rss, solution.rss, rtol=1e-9)


@pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)
def test_large_integers_with_gaps_stay_exact(column):
    items = [None if k == 5 else TICK + 100 * k for k in range(20)]
    fit = rc.fit_polynomial(column(items), np.arange(20), 1, nan_policy="omit")
    assert_close(fit.coef[1], 0.01, 1e-13)
    assert_close(fit.predict(column(items)), np.where(np.arange(20) == 5, np.nan, np.arange(20)))
    with pytest.raises(ValueError, match=r"x\[5\] is nan"):
        rc.fit_polynomial(column(items), np.arange(20), 1)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize(("held", "per_unit"), [FORMS["dates"], FORMS["int64"]])
def test_a_frame_keeps_fine_columns_beside_floats(frame, held, per_unit):
    k, other = offsets(20), np.random.default_rng(1).normal(size=20)
    fit = rc.fit_linear(frame({"t": held(k), "a": other}), k + 50 * other)
    np.testing.assert_allclose(fit.coef[1:], [per_unit, 50], rtol=1e-11)
    coarse = held(0 * k).astype("M8[ms]" if per_unit > 1 else float)
    targets = rc.fit_polynomial(k, frame({"t": held(k), "coarse": coarse}), 1)
    assert_close(targets.coef[:, 1], [1 / per_unit, 0])


def test_every_interface_keeps_the_steps():
    from ridgecore import numba
    from ridgecore.sklearn import Ridge

    x, y = TICK + 100 * np.arange(20), np.arange(20.0)
    slopes = [
        rc.fit_polynomial(da.from_array(x, 3), y, 1).coef[1],
        numba.fit_polynomial(x, y, 1)[0][1],
        Ridge(0).fit(x[:, None], y).coef_[0],
        Ridge(0).fit(pd.DataFrame({"t": x, "a": y % 2}), y).coef_[0],
    ]
    assert_close(slopes, [0.01] * 4, 1e-12)


def test_microseconds_of_python_dates_are_kept():
    dates = [datetime.datetime(2026, 3, 1, microsecond=k) for k in range(9)]
    assert_close(rc.fit_polynomial(dates, range(9), 1).coef[1], 1e6, 1e-13)


@pytest.mark.parametrize("alpha", [0, 1e-3, 1e6])
@pytest.mark.parametrize("options", [{}, {"fit_intercept": False}, {"intercept": True}], ids=str)
@pytest.mark.parametrize("degree", [1, 3, 9])
def test_coefficients_and_penalties_still_refer_to_1970(degree, options, alpha):
    k = 1_953_125 * offsets(40)  # Multiples of 1/512 s, which float64 holds exactly.
    seconds = TICK / 1e9 + k / 1e9
    y = samples.y(seconds)
    solution = exact.polynomial(seconds, y, degree, alpha, **options)
    ours = {"penalty": rc.Penalty(intercept=True)} if "intercept" in options else options
    fit = rc.fit_polynomial(START + k, y, degree, alpha, **ours)
    exact.assert_fitted(fit.predict(START + k), solution)
    np.testing.assert_allclose(fit.coef, solution.coef, rtol=1e-9)
    if degree == 1:
        assert_close(fit.to_numpy().convert().coef, solution.coef, 1e-6)


def test_numbers_of_other_dtypes_count_from_the_same_origin():
    x = 2**60 + 1024 * np.arange(20)
    fit = rc.fit_polynomial(x, np.arange(20), 1)
    assert_close(fit.predict(x.astype(float)), np.arange(20))
    total = rc.PolynomialAccumulator(1).update(x, np.arange(20)).update(x / 1.0, np.arange(20))
    assert_close(total.solve().predict(x), np.arange(20))


@pytest.mark.parametrize("count", [40, 5000])
def test_rows_that_do_not_count_do_not_set_the_origin(count):
    k, used = offsets(count), np.arange(count) % (count // 5) == 1
    x = np.where(used, TICK + k, k)
    fit = rc.fit_polynomial(x, np.where(used, k, np.nan), 1, nan_policy="omit")
    assert_close(fit.coef[1], 1, 1e-12)


def test_a_stray_zero_does_not_set_the_origin():
    k = np.append(offsets(50), -TICK)
    y = np.append(k[:-1] / 100, 0)
    total = (
        rc.PolynomialAccumulator(2).update(START + k[-1:], y[-1:]).update(START + k[:-1], y[:-1])
    )
    for fit in (rc.fit_polynomial(START + k, y, 2), total.solve()):
        assert_close(fit.predict(START + k[:-1]), y[:-1])


def test_small_integers_lose_nothing_to_large_ones():
    x = np.append(np.arange(40), [2**62] * 60)
    checks.polynomial(x, np.append(np.arange(40) ** 2, [5] * 60), 3)
