"""Results come back with the labels, and in the library, that their data came in."""

import datetime
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ridgecore as rc

pd, pl, pa, xr, sm = map(
    pytest.importorskip, ["pandas", "polars", "pyarrow", "xarray", "statsmodels.api"]
)

RNG = np.random.default_rng(0)
DAYS = [datetime.datetime(2020, 1, day) for day in (1, 2)]
TABLE = pd.DataFrame(
    {
        "shop": RNG.choice(["north", "east", "west"], 240),
        "day": RNG.choice(DAYS, 240),
        "price": RNG.normal(size=240),
        "sales": RNG.normal(size=240),
        "returns": RNG.normal(size=240),
    }
)
LIBRARIES = {"pandas": pd.DataFrame, "polars": pl.DataFrame, "pyarrow": pa.table}
RESULTS = ["coef", "stderr", "t", "p", "lower", "upper"]


def columns(library, *names):
    return LIBRARIES[library](TABLE[list(names)])


def as_pandas(frame):
    return frame if isinstance(frame, pd.DataFrame) else frame.to_pandas()


@pytest.mark.parametrize("library", LIBRARIES)
def test_each_row_has_the_results_of_its_labels(library, tmp_path):
    X, groups = columns(library, "price"), columns(library, "shop", "day")
    fit = rc.fit_linear(X, columns(library, "sales", "returns"), groups=groups)
    fit.save(tmp_path / "fit.npz")
    for each in (fit, rc.load(tmp_path / "fit.npz"), pickle.loads(pickle.dumps(fit))):
        assert type(each.to_frame()) is type(X)
        frame = as_pandas(each.to_frame())
        assert list(frame) == ["shop", "day", "series", "term", *RESULTS]
        assert len(frame) == 3 * 2 * 2 * 2
        for (shop, day, name), found in frame.groupby(["shop", "day", "series"]):
            rows = TABLE[(TABLE.shop == shop) & (TABLE.day == day)]
            peer = sm.OLS(rows[name], sm.add_constant(rows.price)).fit()
            expected = [peer.params, peer.bse, peer.tvalues, peer.pvalues, peer.conf_int()]
            assert_array_equal(found.term, ["1", "price"])
            assert_allclose(found[RESULTS], np.column_stack(expected), rtol=1e-9)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_frame_of_groups_is_its_tuples(library):
    keys = TABLE[["shop", "day"]].assign(shop=TABLE.shop.where(TABLE.index != 5))
    groups = LIBRARIES[library](keys)
    with pytest.raises(ValueError, match=r"groups\[5\] is missing"):
        rc.fit_polynomial(TABLE.price, TABLE.sales, 0, groups=groups)
    fit = rc.fit_polynomial(TABLE.price, TABLE.sales, 0, groups=groups, nan_policy="omit")
    means = TABLE.sales.groupby([keys.shop, keys.day])
    assert fit.groups.tolist() == means.mean().index.tolist()
    assert_allclose(fit.predict(TABLE.price, groups=keys), means.transform("mean"))
    assert_allclose(fit.group(("east", DAYS[1])).coef, means.mean()["east", DAYS[1]])
    with pytest.raises(ValueError, match=r"the parts \('day', 'shop'\)"):
        fit.predict(TABLE.price, groups=keys[["day", "shop"]])


def test_bare_arrays_are_numbered_and_a_lasso_has_no_errors():
    y = RNG.normal(size=(20, 2, 3))
    fit = rc.fit_polynomial(np.arange(20), y, 1, 0.1, penalty="lasso")
    frame = fit.to_frame().set_index(["series_0", "series_1", "term"])
    assert frame.coef[1, 2, "x"] == fit.coef[1, 2, 1]
    assert frame[RESULTS[1:]].isna().all(axis=None)
    assert list(fit[0, 0].to_frame()) == ["term", *RESULTS]
    assert fit[0, 0].to_xarray().coef.dims == ("term",)


def test_a_cube_keeps_its_dimensions_even_if_a_result_has_their_name():
    coordinates = {"lat": [10.0, 20.0], "time": np.arange(9.0), "p": ["low", "mid", "top"]}
    cube = xr.DataArray(RNG.normal(size=(2, 9, 3)), coordinates)
    fit = rc.fit_polynomial(cube.time, cube, 1)
    expected = cube.polyfit("time", 1).polyfit_coefficients.sel(degree=1, drop=True)
    slopes = fit.to_xarray().coef.sel(term="x", drop=True)
    xr.testing.assert_allclose(slopes, expected.rename(p="p_"))
    assert fit.to_xarray().r2.dims == ("lat", "p_")
    assert fit[:, 1:].to_frame().p_.tolist() == ["mid", "mid", "top", "top"] * 2


def test_several_columns_of_groups_become_the_levels_of_a_dimension():
    fit = rc.fit_polynomial(TABLE.price, TABLE.sales, 1, groups=TABLE[["shop", "day"]])
    found = fit.to_xarray().coef.sel(shop="west", day=DAYS[0])
    assert_array_equal(found, fit.group(("west", DAYS[0])).coef)


def test_rolling_results_lie_on_the_index_of_y():
    from statsmodels.regression.rolling import RollingOLS

    table = TABLE.set_axis(pd.date_range("2020", periods=240, tz="Asia/Tokyo"))
    frame = rc.rolling_linear(table[["price"]], table.sales, 20, statistics=True).to_frame()
    peer = RollingOLS(table.sales, sm.add_constant(table.price), 20).fit()
    pd.testing.assert_series_equal(frame.price, peer.params.price, check_freq=False)
    assert_allclose(frame["stderr price"], peer.bse.price)
    both = rc.rolling_linear(table[["price"]], table[["returns", "sales"]], 20)
    found = both.to_frame().query("series == 'sales'").price
    pd.testing.assert_series_equal(found, peer.params.price, check_freq=False)
    assert_allclose(both.to_xarray().coef.sel(series="sales", term="price"), peer.params.price)
    X, y = columns("polars", "price"), columns("polars", "sales")["sales"]
    slopes = rc.rolling_linear(X, y, 20).to_frame()["price"]
    assert_allclose(slopes, peer.params.price)
    assert slopes.null_count() == 19
    arrow = rc.rolling_linear(columns("pyarrow", "price"), y.to_numpy(), 20).to_frame()
    assert arrow["price"].null_count == 19


def test_a_rolling_cube_keeps_its_dimensions():
    cube = xr.DataArray(RNG.normal(size=(2, 9)), {"lat": [10.0, 20.0], "time": np.arange(9.0)})
    means = rc.rolling_polynomial(cube.time, cube, 0, 3).to_xarray().fitted
    xr.testing.assert_allclose(means, cube.rolling(time=3).mean())


@pytest.mark.parametrize("y", [TABLE.sales, TABLE[["sales", "returns"]]])
def test_a_notebook_shows_names_as_text(y):
    name = "<script>alert('$1 & $2')</script>"
    fit = rc.fit_linear(TABLE[["price"]].set_axis([name], axis=1), y)
    page = ElementTree.fromstring(fit._repr_html_())
    assert ["".join(row[0].itertext()) for row in page.iter("tr")] == ["term", "1", name]
    assert not list(page.iter("script"))
