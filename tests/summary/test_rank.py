"""Rounding in the inputs is not information, and what is more than rounding is."""

import contextlib

import checks
import exact
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import ridgecore as rc
import ridgecore.numba
from ridgecore.sklearn import Ridge

FLOATS = ["float64", "float32"]


def temperatures(dtype="float64", rows=50):
    """The same in Celsius and in kelvin, and a y that rises by 1 a degree."""
    rng = np.random.default_rng(0)
    celsius = rng.normal(37, 0.3, rows)
    X = np.column_stack([celsius, celsius + 273.15]).astype(dtype)
    return X, celsius + rng.normal(0, 0.05, rows)


def nearly_constant(rows):
    return np.where(np.arange(rows) % 3, 0.3, 0.1 + 0.2)


def assert_share_the_slope(coef, X, y, tolerance):
    slope = np.polyfit(X[:, 0].astype(float), y, 1)[0]
    np.testing.assert_allclose(coef[1:], slope / 2, rtol=tolerance)


def test_days_and_years_are_one_quantity():
    days = np.arange(1000.0)
    y = days / 100 + np.random.default_rng(0).normal(0, 0.1, 1000)
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_linear(np.column_stack([days, 2020 + days / 365.25]), y)
    assert fit.rank == 2
    expected = np.polyval(np.polyfit(days, y, 1), 1000)
    assert fit.predict([[1000, 2022.737851]])[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("rows", [50, 20_000])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-10), ("float32", 1e-4)])
def test_one_quantity_twice_gets_two_equal_slopes(dtype, tolerance, rows):
    X, y = temperatures(dtype, rows)
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_linear(X, y)
    assert fit.rank == 2
    assert_share_the_slope(fit.coef, X, y, tolerance)
    assert np.isnan(fit.stderr).all()


def in_chunks(X, y, folder):
    total = rc.LinearAccumulator().update(X[:1], y[:1]).update(X[1:20], y[1:20])
    total.save(folder / "total")
    return rc.load(folder / "total").update(X[20:], y[20:]).solve().coef


def mixed(X):
    return {"celsius": X[:, 0].astype(float), "kelvin": X[:, 1]}


CALLS = {
    "pandas": lambda X, y, _: rc.fit_linear(pd.DataFrame(mixed(X)), y).coef,
    "nullable": lambda X, y, _: rc.fit_linear(pd.DataFrame(X).astype("Float32"), y).coef,
    "polars": lambda X, y, _: rc.fit_linear(pl.DataFrame(mixed(X)), y).coef,
    "arrow": lambda X, y, _: rc.fit_linear(pa.table(mixed(X)), y).coef,
    "targets": lambda X, y, _: rc.fit_linear(X, np.column_stack([-y, y])).coef[1],
    "groups": lambda X, y, _: rc.fit_linear(X, y, groups=np.zeros(len(y))).coef[0],
    "search": lambda X, y, _: rc.fit_linear(X, y, rc.Grid([0]), cv=3).coef,
    "estimator": lambda X, y, _: Ridge(0).fit(X, y).fit_.coef,
    "chunks": in_chunks,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_interface_knows_the_rounding_of_float32(call, tmp_path):
    X, y = temperatures("float32")
    with pytest.warns(rc.RankWarning):
        assert_share_the_slope(call(X, y, tmp_path), X, y, 1e-4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_the_warning_names_rounding_and_suggests_a_cast_only_from_a_narrow_dtype(dtype):
    with pytest.warns(rc.RankWarning, match="but for the rounding of their dtype") as caught:
        rc.fit_linear(*temperatures(dtype))
    assert ("cast them to float64" in str(caught[0].message)) == (dtype == "float32")


def test_compiled_callers_get_the_status():
    X, y = temperatures("float32")
    coef, _, status = ridgecore.numba.fit_linear(X, y, 0.0)
    assert status == ridgecore.numba.RANK_DEFICIENT
    assert_share_the_slope(coef, X, y, 1e-4)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_multiple_does_not_stand_in_for_the_intercept(dtype):
    X, y = temperatures()
    inches = X[:, 0]
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_linear(np.c_[inches, 2.54 * inches].astype(dtype), y + 5, fit_intercept=False)
    slope = inches @ (y + 5) / (inches @ inches)
    np.testing.assert_allclose(fit.coef, slope * np.array([1, 2.54]) / (1 + 2.54**2), rtol=1e-6)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("rows", "others"), [(30, 1), (5000, 1), (10, 40)])
def test_a_column_that_only_rounding_moves_is_constant(rows, others, standardize):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(rows, others)), rng.normal(size=rows)
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_linear(
            np.c_[X, nearly_constant(rows)], y, penalty=rc.Penalty(standardize=standardize)
        )
    expected = exact.linear(X, y, standardize=standardize)
    checks.assert_close(fit.predict(np.c_[X, np.full(rows, 0.31)]), expected.fitted)


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("rows", [30, 5000])
def test_an_x_that_only_rounding_moves_is_constant(rows, standardize):
    y = np.random.default_rng(0).normal(size=rows)
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_polynomial(
            nearly_constant(rows), y, 2, penalty=rc.Penalty(standardize=standardize)
        )
    assert fit.rank == 1
    assert fit.predict([0.31])[0] == pytest.approx(y.mean())
    assert fit.rss == pytest.approx(rows * y.var())


@pytest.mark.parametrize("rows", [12, 6000])
@pytest.mark.parametrize("level", [0.3, 1.7e7])
@pytest.mark.parametrize("dtype", FLOATS)
def test_values_of_x_that_only_rounding_separates_count_as_one(dtype, level, rows):
    x = (level + np.arange(rows) % 3 * 32.0).astype(dtype)
    twins = np.where(np.arange(rows) % 2, x, np.nextafter(x, np.inf, dtype=dtype))
    y = np.random.default_rng(0).normal(size=(rows, 2))
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_polynomial(twins, y, 3)
    assert fit.rank.tolist() == [3, 3]
    means = [y[group::3].mean(axis=0) for group in range(3)]
    np.testing.assert_allclose(fit.predict(twins[:3]), means, atol=30 * np.spacing(x).max() / 64)


@pytest.mark.parametrize("copies", [1, 100])
@pytest.mark.parametrize("batch", ["single", "targets", "groups"])
def test_a_steep_curve_has_one_value_at_twins(batch, copies):
    levels = np.array([0.3, 0.7, 1.3, 2.9, 2900.0])
    x = np.tile(np.append(levels, np.nextafter(levels[-1], [0, np.inf])), copies)
    level = np.minimum(np.arange(len(x)) % 7, 4)
    y = np.random.default_rng(0).normal(size=len(x))
    means = (np.bincount(level, y) / np.bincount(level))[level]
    options = {}
    if batch == "targets":
        y, means = np.outer(y, [1, -2]), np.outer(means, [1, -2])
    elif batch == "groups":
        options = {"groups": np.arange(2 * len(x)) % 2}
        x, y, means = (np.repeat(each, 2) for each in (x, y, means))
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_polynomial(x, y, 6, **options)
    checks.assert_close(fit.predict(x, **options), means)
    assert np.sum(fit.rss) == pytest.approx(np.sum((y - means) ** 2), rel=1e-10)


@pytest.mark.parametrize("alpha", [0.0, 1e-3])
def test_a_surface_keeps_removed_rounding_out_of_its_fitted_values(alpha):
    X, y = temperatures("float32")
    expected = np.polyval(np.polyfit(X[:, 0] - 37, y, 3), X[:, 0] - 37)
    with contextlib.nullcontext() if alpha else pytest.warns(rc.RankWarning):
        fit = rc.fit_surface(X, y, 3, alpha)
    assert fit.rank == 4
    np.testing.assert_allclose(fit.predict(X), expected, atol=0.01)


def test_what_is_rounding_in_each_chunk_may_be_a_trend_over_all():
    x = 1.7e9 + np.arange(400) * np.spacing(1.7e9)
    y, total = np.sin(np.arange(400) / 90), rc.PolynomialAccumulator(2)
    for rows in np.split(np.arange(400), 200):
        total.update(x[rows], y[rows])
    checks.assert_matches(total.solve(), exact.polynomial(x, y, 2))


def test_integers_and_times_are_exact():
    steps = np.arange(40)
    y = np.cos(steps)
    late = steps + (steps == 7)
    for start in (2**52, np.datetime64("2026-03-01", "ns")):
        assert rc.fit_linear(np.column_stack([start + steps, start + late]), y).rank == 3
        assert rc.fit_polynomial(start + steps % 3, y, 2).rank == 3


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_difference_of_a_few_roundings_more_is_kept(dtype):
    X, y = temperatures(dtype, 500)
    X[:, 1] += 4 * np.spacing(X[:, 1]) * (-1) ** np.arange(500)
    assert rc.fit_linear(X, y).rank == 3


def test_timestamps_and_map_coordinates_keep_their_full_rank():
    rng = np.random.default_rng(0)
    start = 1.7e9 + rng.uniform(0, 86400, 300)
    y = rng.normal(size=300)
    assert rc.fit_linear(np.c_[start, start + rng.uniform(0, 1e-3, 300)], y).rank == 3
    assert rc.fit_polynomial(start, y, 20).rank == 21
    places = 100 * rng.random((300, 2)) + [5e5, 5.4e6]
    assert rc.fit_surface(places, y, 10).rank == 66
    assert rc.fit_surface(places.astype("float32"), y, 10).rank == 66


def test_a_wide_float32_table_of_few_factors_has_their_rank():
    rng = np.random.default_rng(0)
    X = (rng.normal(size=(30, 4)) @ rng.normal(size=(4, 200))).astype("float32")
    with pytest.warns(rc.RankWarning):
        assert rc.fit_linear(X, rng.normal(size=30)).rank == 5


def steps_of_float32(steps):
    return np.float32(1024) + np.spacing(np.float32(1024)) * np.float32(steps)


@pytest.mark.parametrize("copies", [1, 3000])
@pytest.mark.parametrize("series", [(), (9,)], ids=["single", "batch"])
@pytest.mark.parametrize(("steps", "heavy"), [(13, 1.0), (40, 1e8)])
def test_twins_cost_no_term_if_there_is_a_separate_value_for_each(steps, heavy, series, copies):
    x, y, weight = steps_of_float32(range(steps)), np.cos(np.arange(steps)), np.ones(steps)
    weight[[0, 1, -1]] = heavy
    solution = exact.polynomial(x, y, 3, sample_weight=weight, repeats=copies)
    x, y, weight = (np.repeat(each, copies) for each in (x, y, weight))
    fit = rc.fit_polynomial(x, np.multiply.outer(y, np.ones(series)), 3, sample_weight=weight)
    checks.assert_matches(fit[4] if series else fit, solution)


def test_heavy_twins_count_as_one_if_the_rank_rests_on_them():
    x, weight = steps_of_float32([0, 1, 40, 80]), [1e8, 1e8, 1, 1e8]
    with pytest.warns(rc.RankWarning):
        assert rc.fit_polynomial(x, [1, 2, 0, 3], 3, sample_weight=weight).rank == 3
