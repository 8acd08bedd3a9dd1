"""Dimensions and columns match by name. Rows match by position, and their labels must agree."""

import itertools

import dask.array as da
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from checks import assert_close

import ridgecore as rc
from ridgecore.sklearn import Ridge

# Every axis has the same length, so that no shape gives a wrong pairing away.
RNG = np.random.default_rng(0)
TIME = xr.DataArray(np.arange(5.0), {"time": np.arange(5.0)})
LAT = xr.DataArray(10.0 * np.arange(5), {"lat": 10.0 * np.arange(5)})
LON = xr.DataArray(np.arange(5.0), {"lon": list("abcde")})
SQUARE = (LAT + 2 * TIME).transpose("lat", "time")
CUBE = (TIME + LAT + LON).copy(data=RNG.normal(size=(5, 5, 5)))
WEIGHTS, OWN_X = (CUBE.copy(data=RNG.uniform(1, 9, (5, 5, 5))) for _ in range(2))
ALPHAS = WEIGHTS.isel(time=0, drop=True)
ORDERS = list(itertools.permutations(CUBE.dims))
FRAMES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "arrow": pa.table}
FRAMES["record_batch"] = pa.record_batch


def line(x, y, weight=1.0, alpha=0.0):
    """Weighted ridge along the first axis, in closed form."""
    x, y, weight = np.broadcast_arrays(x, y, weight)
    x_mean, y_mean = (np.average(each, 0, weight) for each in (x, y))
    slope = (weight * (x - x_mean) * y).sum(0) / ((weight * (x - x_mean) ** 2).sum(0) + alpha)
    return np.stack([y_mean - slope * x_mean, slope], axis=-1)


def lazy(array):
    return array.chunk(dict.fromkeys(array.dims, 2))


@pytest.mark.parametrize("axis", [None, "time", 1, -1])
@pytest.mark.parametrize("y", [SQUARE, lazy(SQUARE)], ids=["in_memory", "lazy"])
def test_the_samples_lie_along_the_dimension_of_x(y, axis):
    expected = np.c_[LAT, [2] * 5]
    fit = rc.fit_polynomial(TIME, y, 1, axis=axis)
    assert_close(fit.coef, expected)
    assert_close(fit.predict(TIME), SQUARE)
    for X in (TIME.expand_dims("column"), TIME.expand_dims("column", axis=1)):
        assert_close(rc.fit_linear(X, y, axis=axis).coef, expected)


def test_every_interface_finds_the_dimension_of_x():
    assert_close(rc.fit_polynomial(TIME.values, SQUARE, 1, axis="time").coef[:, 1], [2] * 5)
    assert_close(rc.PolynomialAccumulator(1).update(TIME, SQUARE).solve().predict(TIME), SQUARE)
    assert_close(rc.polyfit(TIME, SQUARE, 1), [[2] * 5, LAT])
    assert_close(Ridge(0).fit(TIME.expand_dims("column"), SQUARE).coef_, [[2]] * 5)
    assert_close(rc.fit_polynomial(TIME, list(SQUARE), 1).coef[:, 1], [2] * 5)


@pytest.mark.parametrize("y", [SQUARE, lazy(SQUARE)], ids=["in_memory", "lazy"])
@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"axis": 0}, "'time'.*'lat'|'lat'.*'time'"),
        ({"axis": "lat"}, "'time'.*'lat'|'lat'.*'time'"),
        ({"axis": "depth"}, "axis is 'depth'"),
        ({"x": TIME.rename(time="hour")}, "'hour'"),
        ({"x": TIME.values, "sample_weight": TIME + 1}, "sample_weight.*'time'"),
        ({"sample_weight": LON + 1}, "'lon'"),
        ({"x": TIME[::-1]}, "coordinates along 'time'"),
        ({"sample_weight": (1 + SQUARE)[:, ::-1]}, "coordinates along 'time'"),
        ({"sample_weight": (1 + SQUARE)[::-1]}, "coordinates along 'lat'"),
        ({"alpha": LAT[::-1]}, "coordinates along 'lat'"),
        ({"alpha": TIME}, "alpha has the dimensions"),
        ({"x": TIME.to_series()[::-1], "axis": 1}, "coordinates along 'time'"),
    ],
)
def test_names_and_coordinates_that_disagree_are_refused(y, change, message):
    with pytest.raises(ValueError, match=message):
        rc.fit_polynomial(**{"x": TIME, "y": y, "degree": 1} | change)


@pytest.mark.parametrize("name", ["groups", "cv"])
def test_labels_for_rows_must_lie_along_the_samples(name):
    options = {"alpha": "auto"} if name == "cv" else {}
    for labels in (LAT > 15, (TIME > 1)[::-1]):
        with pytest.raises(ValueError, match=name):
            rc.fit_polynomial(TIME, SQUARE, 1, **options, **{name: labels})


def test_polyfit_and_the_estimators_refuse_unequal_coordinates():
    with pytest.raises(ValueError, match="coordinates"):
        rc.polyfit(TIME, TIME[::-1], 1)
    with pytest.raises(ValueError, match="coordinates"):
        Ridge().fit(TIME.expand_dims("column"), TIME[::-1])


@pytest.mark.parametrize("hold", [lambda array: array, lazy], ids=["in_memory", "lazy"])
@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_own_x_weights_and_alphas_follow_their_dimensions(order, hold):
    x, weight = hold(OWN_X.transpose(*order)), hold(WEIGHTS.transpose(*order[::-1]))
    fit = rc.fit_polynomial(x, hold(CUBE), 1, ALPHAS.T, sample_weight=weight, axis="time")
    expected = line(OWN_X, CUBE, WEIGHTS, ALPHAS.values)
    assert_close(fit.coef, expected)
    assert_close(fit.predict(x.compute()), expected[..., 0] + expected[..., 1] * OWN_X.values)
    by_name = fit.interval(x.compute(), kind="prediction", sample_weight=weight.compute())
    by_place = fit.interval(OWN_X.values, kind="prediction", sample_weight=WEIGHTS.values)
    assert_close(by_name, by_place)


def test_an_absent_dimension_is_broadcast():
    weight, alpha = WEIGHTS.isel(lon=0, drop=True).T, ALPHAS.isel(lon=0, drop=True)
    fit = rc.fit_polynomial(TIME, CUBE, 1, alpha, sample_weight=weight)
    x = TIME.values[:, None, None]
    assert_close(fit.coef, line(x, CUBE, WEIGHTS.values[:, :, :1], ALPHAS.values[:, :1]))


@pytest.mark.parametrize("hold", [lambda array: array, lazy], ids=["in_memory", "lazy"])
@pytest.mark.parametrize("area", [LAT + 1, ALPHAS.T], ids=["lat", "lon_lat"])
def test_weights_may_be_the_same_for_all_samples(area, hold):
    weight = area.broadcast_like(CUBE).transpose(*CUBE.dims)
    for y in (CUBE, lazy(CUBE)):
        fit = rc.fit_polynomial(TIME, y, 1, 3.0, sample_weight=hold(area))
        assert_close(fit.coef, line(TIME.values[:, None, None], CUBE, weight, 3.0))
    by_name, by_place = (
        fit.interval(TIME, kind="prediction", sample_weight=each) for each in (area, weight.values)
    )
    assert_close(by_name, by_place)


def test_a_labelled_mask_picks_fits_by_its_labels():
    shops = pd.Series(list("uuuvvvvvvv"))
    fits = rc.fit_polynomial(np.arange(10), np.arange(10), 1, groups=shops)
    assert fits[shops.value_counts() > 5].groups.tolist() == ["v"]
    fits, expected = rc.fit_polynomial(TIME, CUBE, 1), line(TIME.values[:, None, None], CUBE)
    assert_close(fits[LON > 2].coef, expected[:, 3:])
    assert_close(fits[:, (LON > 2)[::-1]].coef, expected[:, 3:])
    assert_close(fits[ALPHAS.T > 5].coef, expected[ALPHAS.values > 5])


def test_a_series_of_alphas_finds_its_axis():
    assert_close(rc.fit_polynomial(TIME, CUBE, 1, LAT.to_series()).alpha, np.c_[[LAT] * 5].T)
    y, groups = pd.DataFrame({"p": range(4), "q": range(4)}), list("uuvv")
    fit = rc.fit_polynomial(range(4), y, 1, pd.Series({"v": 2.0, "u": 1.0}), groups=groups)
    assert_close(fit.alpha, [[1, 1], [2, 2]])
    with pytest.raises(ValueError, match="alpha has no entry labelled '2'"):
        rc.fit_polynomial(range(4), range(4), 1, pd.Series([5.0, 6.0]), groups=[1, 1, 2, 2])


def test_the_parts_of_group_labels_keep_their_order(tmp_path):
    keys = pd.DataFrame({"a": [1, 1, 2, 2], "b": [2, 2, 1, 1]})
    for join in (pd.MultiIndex.from_frame, lambda frame: pl.DataFrame(frame).to_struct()):
        rc.fit_polynomial(range(4), [0, 0, 9, 9], 0, groups=join(keys)).save(tmp_path / "fit")
        fit = rc.load(tmp_path / "fit")
        assert_close(fit.predict(range(4), groups=join(keys)), [0, 0, 9, 9])
        with pytest.raises(ValueError, match=r"\('b', 'a'\).*\('a', 'b'\)"):
            fit.predict(range(4), groups=join(keys[["b", "a"]]))


def test_estimators_match_any_labels_and_score_by_them():
    X = pd.DataFrame({500: [0, 1, 2, 3.0], 600: [1, 0, 0, 2.0]})
    model = Ridge(0).fit(X, X)
    assert_close(model.predict(X[[600, 500]]), X)
    assert_close(model.score(X, X[[600, 500]]), 1)


def test_a_fit_remembers_its_dimensions_through_files_and_indexing(tmp_path):
    rc.fit_polynomial(OWN_X, CUBE, 1).save(tmp_path / "cube")
    fit, coef = rc.load(tmp_path / "cube"), line(OWN_X, CUBE)
    expected = coef[..., 0] + coef[..., 1] * OWN_X.values
    assert_close(fit.predict(OWN_X.T), expected)
    assert_close(fit[::-2, 1:].predict(OWN_X[:, ::-2, 1:].T), expected[:, ::-2, 1:])
    assert_close(fit[:, 3].predict(OWN_X[:, :, 3].T), expected[:, :, 3])
    for part, x in ((fit, OWN_X[:, ::-1]), (fit[::-1], OWN_X)):
        with pytest.raises(ValueError, match="coordinates"):
            part.predict(x)
    with pytest.raises(ValueError, match=r"x has the dimensions \('lat',\)"):
        fit.predict(LAT)


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_chunks_may_have_their_dimensions_in_any_order(order, tmp_path):
    rc.PolynomialAccumulator(1).update(TIME[:2], CUBE[:2]).save(tmp_path / "total")
    total = rc.load(tmp_path / "total").update(TIME[2:], CUBE[2:, :, ::-1].transpose(*order))
    assert_close(total.solve().coef, line(TIME.values[:, None, None], CUBE))
    with pytest.raises(ValueError, match="coordinates along 'lat'"):
        total.update(TIME, CUBE[:, ::-1])
    with pytest.raises(ValueError, match="dimensions"):
        total.update(TIME.values, CUBE.transpose("lat", "time", "lon"))


@pytest.mark.parametrize("hold", [lambda array: array, lazy], ids=["in_memory", "lazy"])
def test_a_coordinate_names_the_columns_of_x(hold):
    X = CUBE[:, 0, :3]
    y = (X * [1, 2, 3]).sum("lon")
    fit = rc.fit_linear(hold(X.T), y)
    assert fit.terms == ("1", "a", "b", "c")
    for other in (hold(CUBE[:, 0, ::-1]), hold(CUBE[:, 0, ::-1].T), X.to_pandas().iloc[:, ::-1]):
        assert_close(np.asarray(fit.predict(other)), y)
    assert_close(rc.fit_linear(X.to_pandas(), y).predict(CUBE[:, 0, ::-1].T), y)


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_columns_of_any_frame_match_by_name(frame):
    a, b, y = RNG.normal(size=(3, 9))
    fit = rc.fit_linear(frame({"a": a, "b": b}), a - 2 * b)
    assert fit.terms == ("1", "a", "b")
    assert_close(fit.predict(frame({"b": b, "note": list("abcdefghi"), "a": a})), a - 2 * b)
    weight = {"q": a**2, "p": b**2}
    fits = rc.fit_polynomial(
        frame({"q": b, "p": a}),
        frame({"p": y, "q": y}),
        1,
        pd.Series({"q": 5.0, "unused": 9.0, "p": 1.0}),
        sample_weight=frame(weight),
    )
    expected = np.array([line(a, y, b**2, 1), line(b, y, a**2, 5)])
    assert_close(fits.coef, expected)
    assert_close(
        fits.predict(frame({"q": b, "p": a})), expected[:, 0] + np.c_[a, b] * expected[:, 1]
    )
    with pytest.raises(ValueError, match="sample_weight has no entry labelled 'r'"):
        rc.fit_polynomial(a, frame({"p": y, "r": y}), 1, sample_weight=frame(weight))


def test_series_in_the_rows_of_a_frame_match_by_their_index():
    y, weight = CUBE[:, 0].T.to_pandas(), WEIGHTS[:, 0].T.to_pandas()
    fit = rc.fit_polynomial(pd.Series(TIME.values), y, 1, sample_weight=weight[::-1], axis=1)
    assert_close(fit.coef, line(TIME.values[:, None], CUBE[:, 0], WEIGHTS[:, 0]))
    with pytest.raises(ValueError, match="different pandas indexes"):
        rc.fit_polynomial(TIME.values, y, 1, sample_weight=weight.iloc[:, ::-1], axis=1)


def test_default_numbering_goes_by_position_unless_the_other_side_reorders_it():
    x, y, weight = TIME.values[:, None], CUBE[:, 0].values, WEIGHTS[:, 0].values
    expected = line(x, y, weight)
    named, numbered = CUBE[:, 0].to_pandas().reset_index(drop=True), pd.DataFrame(weight)
    assert_close(rc.fit_polynomial(x, named, 1, sample_weight=numbered).coef, expected)
    fit = rc.fit_polynomial(x, pd.DataFrame(y), 1, sample_weight=numbered.iloc[:, ::-1])
    assert_close(fit.coef, expected)


def test_a_single_column_is_shared_whatever_it_is_called():
    x, y, weight = (pd.DataFrame({name: RNG.uniform(1, 2, 6)}) for name in "xyw")
    fit = rc.fit_polynomial(x, y, 1, sample_weight=weight)
    assert_close(fit.coef, line(x, y, weight))
    assert fit.predict(x).shape == (6, 1)


def test_alphas_find_their_groups_and_targets():
    x, y = RNG.normal(size=(2, 12))
    groups = np.array(["b", "a"] * 6)
    fit = rc.fit_polynomial(x, y, 1, pd.Series({"b": 7.0, "a": 2.0}), groups=groups)
    assert_close(fit.coef, [line(x[1::2], y[1::2], 1, 2), line(x[::2], y[::2], 1, 7)])
    targets = pd.DataFrame({"p": y, "q": y})
    alphas = pd.DataFrame({"q": [4.0, 3], "p": [2.0, 1]}, index=["b", "a"])
    assert_close(rc.fit_polynomial(x, targets, 1, alphas, groups=groups).alpha, [[1, 3], [2, 4]])
    by_target, expected = pd.Series({"q": 7.0, "p": 2.0}), [line(x, y, 1, 2), line(x, y, 1, 7)]
    assert_close(rc.PolynomialAccumulator(1).update(x, targets).solve(by_target).coef, expected)
    assert_close(rc.fit_polynomial(da.from_array(x, 5), targets, 1, by_target).coef, expected)
    assert_close(Ridge(by_target).fit(x[:, None], targets).fit_.coef, expected)


def test_factors_find_their_terms():
    X, y = RNG.normal(size=(20, 2)), RNG.normal(size=20)
    A, frame = np.c_[np.ones(20), X], pd.DataFrame(X, columns=["a", "b"])
    expected = np.linalg.solve(A.T @ A + np.diag([0, 9, 0]), A.T @ y)
    penalty = rc.Penalty(factors=pd.Series({"b": 0, "a": 9}))
    assert_close(rc.fit_linear(frame, y, 1, penalty=penalty).coef, expected)
    assert_close(rc.fit_linear(frame, da.from_array(y, 7), 1, penalty=penalty).coef, expected)
    assert_close(rc.LinearAccumulator().update(frame, y).solve(1, penalty=penalty).coef, expected)
    for factors in ({"x1": 0, "x0": 9}, {"first": 9, "second": 0}):
        unnamed = rc.Penalty(factors=pd.Series(factors))
        assert_close(rc.fit_linear(X, y, 1, penalty=unnamed).coef, expected)
    with pytest.raises(ValueError, match="factors has no entry labelled 'a\\^2'"):
        rc.fit_surface(frame, y, 2, 1, penalty=penalty)


STAMPS = pd.date_range("2024-03-30", periods=5, tz="UTC")
EQUAL_INDEXES = {
    "nullable": (pd.Index([5, 3, 9, 1, 2]), pd.Index([5, 3, 9, 1, 2], "Int64")),
    "range": (pd.RangeIndex(5), pd.Index(range(5), "UInt8")),
    "zones": (STAMPS, STAMPS.tz_convert("Europe/Paris").as_unit("s")),
    "text": (pd.Index(list("abcde"), object), pd.CategoricalIndex(list("abcde"))),
    "levels": tuple(
        pd.MultiIndex.from_arrays([list("aabbc"), STAMPS.tz_convert(zone)])
        for zone in ("UTC", "Asia/Tokyo")
    ),
}


@pytest.mark.parametrize(("first", "second"), EQUAL_INDEXES.values(), ids=EQUAL_INDEXES)
def test_indexes_are_compared_by_their_labels(first, second):
    x, y = pd.Series(TIME.values, first), pd.Series(2 * TIME.values, second)
    fit = rc.fit_polynomial(x, y, 1, groups=y * 0)
    assert_close(fit.predict(x, groups=y * 0), y)
    with pytest.raises(ValueError, match="indexes"):
        rc.fit_polynomial(x, y[::-1], 1)
    with pytest.raises(ValueError, match="indexes"):
        fit[0].interval(x, kind="prediction", sample_weight=y[::-1])
