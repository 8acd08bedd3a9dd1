"""Masks, units, categories and calendars of other libraries are honoured or refused by name."""

import dataclasses
import pickle

import astropy.units as u
import cftime
import dask.array as da
import numpy as np
import pandas as pd
import pint
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.nddata import NDDataArray
from astropy.table import Column, MaskedColumn, Table
from astropy.utils.masked import Masked
from checks import assert_close
from matplotlib.figure import Figure

import ridgecore as rc
from ridgecore.sklearn import Lasso, Ridge, RidgeCV

X4 = np.arange(4.0)
SPIKED, LAST = np.array([0.0, 1, 2, 99]), np.array([False, False, False, True])
PINT = pint.UnitRegistry()

MASKS = {
    "astropy": lambda values, mask: Masked(values, mask=mask),
    "table_column": lambda values, mask: MaskedColumn(values, mask=mask),
    "nddata": lambda values, mask: NDDataArray(values, mask=mask),
    "in_xarray": lambda values, mask: xr.DataArray(Masked(values, mask=mask)),
    "fill_value": lambda values, mask: xr.DataArray(
        np.where(mask, 1e20, values).astype("f4"), attrs={"_FillValue": 1e20}
    ),
    "list": lambda values, mask: list(np.ma.array(values, mask=mask)),
}
each_mask = pytest.mark.parametrize("masked", MASKS.values(), ids=MASKS)


def through_file(content, folder):
    content.save(folder / "saved.npz")
    return rc.load(folder / "saved.npz")


@pytest.mark.parametrize("dtype", [pl.Array(pl.Float64, 384), pl.List(pl.Float64)], ids=str)
def test_a_column_of_vectors_is_refused_by_name(dtype):
    E = np.random.default_rng(0).normal(size=(1000, 384))
    frame = pl.DataFrame({"e": E}).cast(dtype)
    fit = rc.fit_linear(pl.DataFrame({"e": E[:, 0]}), E[:, 0])
    for table in (frame, frame.to_arrow(), frame.to_pandas()):
        for call in (
            lambda table=table: rc.fit_linear(table, E.sum(1)),
            lambda table=table: rc.fit_polynomial(E[:, 0], table, 1),
            lambda table=table: rc.LinearAccumulator().update(table, E.sum(1)),
            lambda table=table: Ridge().fit(table, E.sum(1)),
            lambda table=table: fit.predict(table),
        ):
            with pytest.raises(TypeError, match=r"\['e'\]"):
                call()


def test_a_series_of_vectors_is_a_matrix_and_one_of_records_is_a_frame():
    E = np.random.default_rng(0).normal(size=(1000, 384))
    assert_close(rc.fit_linear(pl.Series(E), E.sum(1)).coef, [0] + [1] * 384)
    frame = pl.DataFrame({"a": E[:, 0], "b": E[:, 1]})
    fit = rc.fit_linear(frame.to_struct(), E[:, 0])
    assert_close(fit.predict(frame["b", "a"].to_struct()), E[:, 0])


@each_mask
def test_a_mask_of_any_library_leaves_its_rows_out(masked):
    y = masked(SPIKED, LAST)
    assert_close(rc.fit_polynomial(X4, y, 1).coef, [0, 1])
    assert_close(rc.fit_polynomial(y, X4, 1).coef, [0, 1])
    assert_close(rc.fit_polynomial(X4, SPIKED, 1, sample_weight=masked(X4 + 1, LAST)).coef, [0, 1])
    assert_close(rc.fit_polynomial(X4, SPIKED, 1, groups=masked(0 * X4, LAST)).coef, [[0, 1]])
    assert_close(rc.fit_polynomial(da.from_array(X4, 2), y, 1).coef, [0, 1])
    assert_close(rc.PolynomialAccumulator(1).update(X4, y).solve().coef, [0, 1])
    assert_close(rc.polyfit(X4, y, 1), [1, 0])
    assert_close(Ridge(0).fit(X4[:, None], y).coef_, [1])
    assert_close(Ridge(0).fit(X4[:, None], X4).score(X4[:, None], y), 1)
    assert_close(rc.fit_polynomial(X4, X4, 1).predict(y), [0, 1, 2, np.nan])
    with pytest.raises(TypeError, match="alpha.*masked"):
        rc.fit_polynomial(X4, np.eye(4), 1, alpha=y)


@each_mask
def test_masks_inside_lists_are_kept(masked):
    y = masked(SPIKED, LAST)
    assert_close(rc.fit_polynomial(X4, [y, y], 1, axis=1).coef, [[0, 1]] * 2)
    assert_close(rc.fit_polynomial(X4, [(y, 2 * X4)], 1, axis=2).coef, [[[0, 1], [0, 2]]])


def test_masks_inside_quantities_and_lazy_arrays_are_kept():
    m = np.ma.masked_equal([0, 1, 2, -999], -999)
    lazy = xr.DataArray(da.from_array(m.data, 2), attrs={"missing_value": -999})
    for y in (PINT.Quantity(m, "nm"), Masked(m.data * u.nm, mask=m.mask), lazy):
        assert_close(rc.fit_polynomial(X4, y, 1).coef, [0, 1])
    assert_close(rc.fit_polynomial(X4, [m, m], 1, axis=1).coef, [[0, 1]] * 2)


@pytest.mark.parametrize("model", [Lasso(0.3), RidgeCV(cv=3), RidgeCV()], ids=repr)
def test_estimators_fit_as_if_masked_rows_were_not_there(model):
    rng = np.random.default_rng(0)
    X, mask = rng.normal(size=(40, 2)), np.arange(40) % 5 == 0
    y = X @ [2, -1] + rng.normal(size=40)
    expected = model.fit(X[~mask], y[~mask]).predict(X)
    assert_close(model.fit(X, Masked(y + 99 * mask, mask=mask)).predict(X), expected)
    frame = pl.DataFrame(X)
    assert_close(model.fit(frame, np.ma.array(y + 99 * mask, mask=mask)).predict(frame), expected)
    hidden = np.ma.array(np.where(mask[:, None], np.inf, X), mask=np.c_[mask, mask])
    assert_close(model.fit(hidden, y).predict(hidden), np.where(mask, np.nan, expected))


def test_estimators_refuse_targets_with_masks_of_their_own():
    with pytest.raises(ValueError, match="different masks"):
        Ridge().fit(X4[:, None], np.ma.array(np.c_[X4, X4], mask=np.c_[LAST, ~LAST]))


UNITS = {
    "astropy": lambda values, unit: values * u.Unit(unit),
    "pint": lambda values, unit: PINT.Quantity(values, unit.lower()),
    "table_column": lambda values, unit: Column(values, unit=unit),
    "attrs": lambda values, unit: xr.DataArray(values, attrs={"units": unit}),
    "in_xarray": lambda values, unit: xr.DataArray(values * u.Unit(unit)),
    "list": lambda values, unit: list(values * u.Unit(unit)),
}
BOTH_UNITS = r"(?i)'(nm|nanometer)'.*'angstrom'"


@pytest.mark.parametrize("held", UNITS.values(), ids=UNITS)
def test_the_unit_of_x_is_remembered(held, tmp_path):
    x, other, y = held(X4, "Angstrom"), held(X4, "nm"), 2 * X4
    total = rc.PolynomialAccumulator(1).update(x, y)
    fit = rc.fit_polynomial(x, y, 1)
    lazy = rc.fit_polynomial(x, da.from_array(y, 2), 1)
    for each in (fit, lazy, total.solve(), through_file(fit, tmp_path)):
        assert_close(each.predict(x), y)
        for call in (each.predict, each.interval, lambda x, each=each: each.plot(x, y)):
            with pytest.raises(TypeError, match=BOTH_UNITS):
                call(other)
    for each in (total, through_file(total, tmp_path), pickle.loads(pickle.dumps(total))):
        with pytest.raises(TypeError, match=BOTH_UNITS):
            each.update(other, y)
        with pytest.raises(TypeError, match=BOTH_UNITS):
            each + rc.PolynomialAccumulator(1).update(other, y)
    columns, others = held(X4[:, None], "Angstrom"), held(X4[:, None], "nm")
    for model in (rc.fit_linear(columns, y), Ridge(0).fit(columns, y)):
        assert_close(model.predict(columns), y)
        with pytest.raises(TypeError, match=BOTH_UNITS):
            model.predict(others)


def test_a_scalar_in_another_unit_is_refused():
    with pytest.raises(TypeError, match=BOTH_UNITS):
        rc.fit_polynomial(X4 * u.AA, X4, 1).predict(500 * u.nm)


@pytest.mark.parametrize("held", UNITS.values(), ids=UNITS)
def test_y_and_the_weights_keep_their_units_too(held, tmp_path):
    first, other = held(X4 + 1, "Angstrom"), held(X4 + 1, "nm")
    total = rc.PolynomialAccumulator(1).update(X4, first, sample_weight=first)
    total = through_file(total, tmp_path)
    with pytest.raises(TypeError, match="y holds.*" + BOTH_UNITS[4:].replace("ang", "[aA]ng")):
        total.update(X4, other, sample_weight=first)
    with pytest.raises(TypeError, match="sample_weight holds"):
        total.update(X4, first, sample_weight=other)
    with pytest.raises(TypeError, match="sample_weight holds"):
        total.solve().interval(X4, kind="prediction", sample_weight=other)
    with pytest.raises(TypeError, match="y mixes"):
        rc.fit_polynomial(X4, [first, other], 1, axis=1)


def test_quantities_and_plain_numbers_do_not_mix_but_a_noted_unit_binds_no_one():
    for fitted, given in ((X4 * u.m, X4), (X4, X4 * u.m)):
        with pytest.raises(TypeError, match="'m'.*both a unit"):
            rc.fit_polynomial(fitted, X4, 1).predict(given)
    noted = xr.DataArray(X4, attrs={"units": "m"})
    for fitted, given in ((noted, X4), (X4, noted), (noted, X4 * u.m), (X4, X4 * u.one)):
        assert_close(rc.fit_polynomial(fitted, X4, 1).predict(given), X4)
    with pytest.raises(TypeError, match="alpha must hold plain numbers"):
        rc.fit_polynomial(X4, X4, 1, alpha=1 * u.m)


def test_known_errors_scores_and_groups_keep_their_units():
    y, error = X4**2 * u.Jy, np.full(4, 100) * u.mJy
    with pytest.raises(TypeError, match="'Jy'.*mJy"):
        rc.fit_polynomial(X4, y, 0, sample_weight=error**-2).with_known_sigma()
    fit = rc.fit_polynomial(X4, y, 0, sample_weight=error.to(u.Jy) ** -2)
    assert_close(fit.with_known_sigma().stderr, [0.05])
    with pytest.raises(TypeError, match="'mJy'.*'Jy'"):
        Ridge().fit(X4[:, None], y).score(X4[:, None], y.to(u.mJy))
    with pytest.raises(ValueError, match="'km'.*'m'"):
        rc.fit_polynomial(X4, X4, 0, groups=X4 * u.m).predict(X4, groups=X4 * u.km)


@pytest.mark.parametrize(
    "nulls", [pa.nulls(1), pl.Series([None]), [None]], ids=["arrow", "polars", "list"]
)
def test_a_chunk_of_nulls_goes_with_any_type(nulls):
    days = np.datetime64("2020-01-01") + np.arange(4).astype("m8[D]")
    total = rc.PolynomialAccumulator(1).update(nulls, [1.0], nan_policy="omit").update(days, X4)
    assert_close(total.update(nulls, [1.0], nan_policy="omit").solve().predict(days), X4)


def test_the_summary_and_the_plot_name_the_units():
    x, y = X4 * u.AA, X4**2 * u.Jy
    fit = rc.fit_polynomial(x, y, 1)
    assert fit.summary().endswith("The unit of x is Angstrom.\nThe unit of y is Jy.")
    ax = fit.plot(x, y, Figure().subplots())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x (Angstrom)", "y (Jy)")


CODES = [10, 20, 30, 10]
CATEGORIES = {
    "pandas": pd.DataFrame({"a": X4, "c": pd.Categorical(CODES)}),
    "pandas_alone": pd.DataFrame({"c": pd.Categorical(CODES)}),
    "polars": pl.DataFrame({"a": X4, "c": pl.Series(map(str, CODES), dtype=pl.Categorical)}),
    "arrow": pa.table({"a": X4, "c": pa.array(CODES).dictionary_encode()}),
}
CATEGORIES["arrow_in_pandas"] = CATEGORIES["arrow"].to_pandas(types_mapper=pd.ArrowDtype)


@pytest.mark.parametrize("frame", CATEGORIES.values(), ids=CATEGORIES)
def test_categories_are_not_amounts(frame):
    for call in (
        lambda: rc.fit_linear(frame, X4),
        lambda: rc.SurfaceAccumulator(2).update(frame, X4),
        lambda: Ridge().fit(frame, X4),
        lambda: rc.fit_polynomial(frame["c"], X4, 1),
        lambda: rc.fit_polynomial(X4, frame["c"], 1),
    ):
        with pytest.raises(TypeError, match="categories.*dummies"):
            call()
    assert len(rc.fit_polynomial(X4, X4, 0, groups=frame["c"])) == 3


@pytest.mark.parametrize("policy", ["raise", "omit", "propagate"])
@pytest.mark.parametrize("name", ["x", "y"])
@pytest.mark.parametrize(("rows", "width"), [(9, 1), (5000, 1), (9, 4), (5000, 5), (9, 20)])
def test_a_gap_with_no_weight_is_left_out(instruction_set, rows, width, name, policy):
    rng = np.random.default_rng(0)
    data = {"x": rng.normal(size=(rows, width)), "y": rng.normal(size=(rows, 3))}
    weight = np.where(np.arange(rows) % 4, rng.uniform(1, 2, rows), 0)
    kept = weight > 0
    root, A = np.sqrt(weight)[:, None], np.c_[np.ones(rows), data["x"]]
    ridge = np.diag([0.0] + [1] * width)
    expected = np.linalg.solve((root * A).T @ (root * A) + ridge, A.T @ (root**2 * data["y"])).T
    data[name][~kept, -1] = np.nan
    options = {"sample_weight": weight, "nan_policy": policy}
    assert_close(rc.fit_linear(data["x"], data["y"], 1, **options).coef, expected)
    assert_close(rc.fit_linear(data["x"], data["y"][:, -1], 1, **options).coef, expected[-1])
    assert_close(rc.LinearAccumulator().update(**data, **options).solve(1).coef, expected)
    data["y"][-2, 0] = np.nan
    with pytest.raises(ValueError, match=rf"y\[{rows - 2}, 0\] is nan"):
        rc.fit_linear(data["x"], data["y"], sample_weight=weight)


def test_polyfit_leaves_out_a_gap_with_no_weight():
    y = np.where(LAST, np.nan, X4)
    assert_close(rc.polyfit(X4, y, 1, w=~LAST), [1, 0])
    assert_close(rc.polyfit(X4, np.c_[y, y[::-1]], 1, w=~LAST), [[1, np.nan], [0, np.nan]])


@pytest.mark.parametrize("copies", [1, 2000])
@pytest.mark.parametrize("column", [np.array, pl.Series, lambda w: pd.array(w, "Float64")])
def test_a_missing_weight_follows_nan_policy(column, copies):
    x, y = np.tile([X4, SPIKED], copies)
    weight = column(np.tile([1, 2, 3, np.nan], copies))
    fit = rc.fit_polynomial(x, y, 1, sample_weight=weight, nan_policy="omit")
    assert_close(fit.coef, [0, 1])
    assert fit.n_samples == 3 * copies
    spoiled = rc.fit_polynomial(x, np.c_[y, y], 1, sample_weight=weight, nan_policy="propagate")
    assert (spoiled.status == rc.Status.NAN).all()
    with pytest.raises(ValueError, match=r"sample_weight\[3\] is nan. Pass nan_policy"):
        rc.fit_polynomial(x, y, 1, sample_weight=weight)


@pytest.mark.parametrize("form", [lambda index: index, pd.Series, list])
def test_periods_count_from_their_start(form):
    months = pd.period_range("2020-01", periods=14, freq="M")
    starts = np.datetime64("2020-01") + np.arange(14).astype("m8[M]")
    seconds = starts.astype("M8[s]").astype(float)
    fit = rc.fit_polynomial(form(months), seconds, 1)
    assert_close(fit.coef[1], 1)
    assert_close(fit.predict(starts), seconds)
    assert_close(fit.predict(months[3]), seconds[3])


@pytest.mark.parametrize(
    ("calendar", "days"), [("360_day", 360), ("noleap", 365), ("all_leap", 366)]
)
def test_other_calendars_count_their_own_seconds(calendar, days, tmp_path):
    years = np.arange(1, 4000, 250)
    dates = [cftime.datetime(year, 1, 1, calendar=calendar) for year in years]
    for x in (dates, xr.CFTimeIndex(dates), xr.DataArray(years, {"time": dates}).time):
        fit = through_file(rc.fit_polynomial(x, years, 1), tmp_path)
        np.testing.assert_allclose(fit.coef, [1970, 1 / (days * 86_400)], rtol=1e-13)
        assert_close(fit.predict(cftime.datetime(2050, 1, 1, calendar=calendar)), 2050)
        with pytest.raises(TypeError, match=calendar):
            fit.predict(np.datetime64("2050-01-01"))
    assert calendar in fit.plot(dates, years, Figure().subplots()).get_xlabel()
    with pytest.raises(TypeError, match=r"x\[1\].*like the first"):
        rc.fit_polynomial([dates[0], cftime.datetime(5, 1, 1, calendar="julian")], [0, 1], 1)


def test_the_standard_calendar_is_numpys():
    dates = [cftime.datetime(2020, month, 1, calendar="standard") for month in (1, 2, 3)]
    assert_close(rc.fit_polynomial(dates, [0, 31, 60], 1).predict(np.datetime64("2020-01-11")), 10)


@pytest.mark.parametrize("column", ["name", "mask", "unit", "dtype", "index", "dims", "magnitude"])
def test_a_column_may_be_named_like_an_attribute(column):
    frame = pd.DataFrame({column: X4})
    fit = rc.fit_linear(frame, X4**2)
    assert fit.plot(frame, X4**2, Figure().subplots()).get_xlabel() == column
    assert_close(rc.polyfit(X4, frame, 1), [[1], [0]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (pd.Series(X4), r"X\.to_frame\(\)"),
        (pl.Series(X4), r"X\.to_frame\(\)"),
        (xr.DataArray(X4), r"X\.expand_dims"),
        (X4, r"X\[:, None\]"),
        (pl.col("a"), r"expression.*select"),
        (xr.Dataset({"a": ("t", X4)}), "to_dataarray"),
        (Table({"a": X4}), r"fields \('a',\)"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_advice_suits_the_container(X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        rc.fit_linear(X, X4)


DAYS = pd.to_datetime(["2010-01-04", "2010-01-05"] * 2)


@pytest.mark.parametrize(
    "labels",
    [
        DAYS,
        DAYS.date,
        DAYS.tz_localize("Asia/Tokyo"),
        DAYS.to_period("D"),
        pl.Series(DAYS.date.tolist()),
    ],
    ids=["dates", "objects", "zoned", "periods", "polars"],
)
def test_text_finds_the_group_of_a_date(labels):
    fits = rc.fit_polynomial(X4, X4, 0, groups=labels)
    assert_close(fits.group("2010-01-04").coef, [1])
    assert_close(fits.predict([0, 0], groups=["2010-01-05", "2010-01-04"]), [2, 1])
    for absent in ("2010-01-06", "Monday"):
        with pytest.raises(KeyError, match=absent):
            fits.group(absent)


@pytest.mark.parametrize("column", [pd.Series, pl.Series])
def test_text_with_an_offset_finds_the_group_of_its_instant(column):
    fits = rc.fit_polynomial(X4, X4, 0, groups=column(DAYS.tz_localize("Asia/Tokyo")))
    assert_close(fits.group("2010-01-04T00:00+09:00").coef, [1])


def test_arrow_labels_with_nulls_stay_apart():
    labels = pa.chunked_array([[2**60, 2**60 + 1], [None, 2**60]])
    fits = rc.fit_polynomial(X4, X4, 0, groups=labels, nan_policy="omit")
    assert fits.groups.tolist() == [2**60, 2**60 + 1]
    assert_close(fits.coef, [[1.5], [1]])


def test_a_penalty_keeps_the_labels_of_its_factors_when_it_is_copied():
    penalty = rc.Penalty(factors=pd.Series({"b": 0.0, "a": 1.0}))
    assert penalty == pickle.loads(pickle.dumps(penalty)) == dataclasses.replace(penalty)
    assert penalty != rc.Penalty(factors=pd.Series({"a": 0.0, "b": 1.0}))
    assert penalty != rc.Penalty(factors=[0, 1])
