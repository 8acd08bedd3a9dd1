"""A Dask cube gives the fits of the same cube in memory, however it is chunked."""

import re
import tracemalloc
from functools import partial

import checks
import dask
import dask.array as da
import exact
import numpy as np
import pandas as pd
import pytest
import samples
import xarray

import ridgecore as rc

RNG = np.random.default_rng(0)
SHAPE = (40, 5, 7)
x = RNG.uniform(2000, 2020, 40)
X = RNG.normal(size=(40, 3))
Y = RNG.normal(size=SHAPE) + np.sin(x / 5)[:, None, None] * RNG.normal(0, 5, SHAPE[1:])
OWN_X = x[:, None, None] + RNG.normal(size=SHAPE)
WEIGHTS = RNG.uniform(0.5, 2, SHAPE)
GAPS = (RNG.random(SHAPE) < 0.2) & (RNG.random(SHAPE[1:]) < 0.4)
CHUNKS = {
    "series": (-1, 2, 3),
    "samples": (9, -1, -1),
    "both": (15, 3, 2),
    "uneven": ((1, 0, 30, 9), (4, 0, 1), (1, 2, 4)),
    "single": (-1, 1, 1),
}
every_chunking = pytest.mark.parametrize("chunks", CHUNKS.values(), ids=list(CHUNKS))
COORDINATES = {"time": x, "site": list("edcba"), "depth": np.arange(7)[::-1]}
lazy = da.from_array


@pytest.fixture(autouse=True)
def _one_task_at_a_time():
    with dask.config.set(scheduler="synchronous"):
        yield


def labelled(values):
    return xarray.DataArray(values, COORDINATES, list(COORDINATES))


def assert_same(fits, expected):
    np.testing.assert_array_equal(fits.status, expected.status)
    np.testing.assert_array_equal(fits.n_samples, expected.n_samples)
    for name in ("coef", "rss", "stderr"):
        np.testing.assert_allclose(getattr(fits, name), getattr(expected, name), 1e-8, 1e-12)


@every_chunking
@pytest.mark.parametrize("axis", [0, 1, -1])
@pytest.mark.parametrize("gaps", ["none", "nan", "mask"])
def test_each_series_has_its_exact_fit(chunks, axis, gaps):
    holed = Y if gaps == "none" else np.where(GAPS, np.nan, Y)
    cube = da.moveaxis(
        lazy(np.ma.array(Y, mask=GAPS) if gaps == "mask" else holed, chunks), 0, axis
    )
    options = {"axis": axis, "nan_policy": "omit" if gaps == "nan" else "raise"}
    curves = rc.fit_polynomial(x, cube, 2, 0.1, **options)
    planes = rc.fit_linear(lazy(X, (11, 2)), cube, **options)
    for i, j in [(0, 0), (2, 3), (4, 6), np.argwhere(GAPS.any(axis=0))[-1]]:
        checks.assert_matches(curves[i, j], exact.polynomial(x, holed[:, i, j], 2, 0.1))
        checks.assert_matches(planes[i, j], exact.linear(X, holed[:, i, j]))
    assert_same(curves, rc.fit_polynomial(x, cube.compute(), 2, 0.1, **options))
    assert_same(planes, rc.fit_linear(X, cube.compute(), **options))
    assert curves.predict(x).shape == cube.shape


@every_chunking
@pytest.mark.parametrize("others", ["alike", "different", "in memory", "alone lazy"])
def test_own_x_and_weights_follow_their_series(chunks, others):
    own_x, y, weight = OWN_X, lazy(Y, chunks), WEIGHTS
    if others == "different":
        own_x, weight = lazy(OWN_X, (7, 4, 5)), lazy(WEIGHTS, (-1, 1, -1))
    elif others != "in memory":
        own_x, weight = lazy(OWN_X, chunks), lazy(WEIGHTS, chunks)
        y = Y if others == "alone lazy" else y
    alpha = np.arange(35.0).reshape(5, 7)
    fits = rc.fit_polynomial(own_x, y, 2, alpha, sample_weight=weight)
    assert_same(fits, rc.fit_polynomial(OWN_X, Y, 2, alpha, sample_weight=WEIGHTS))


@every_chunking
@pytest.mark.parametrize("is_lazy", [False, True])
@pytest.mark.parametrize(
    "arrange",
    [
        lambda w: w.transpose("depth", "time", "site"),
        lambda w: w.sortby("site"),
        lambda w: w.isel(site=0, drop=True).T,
        lambda w: w.isel(time=0, drop=True).T,
        lambda w: w.isel(time=0, site=0, drop=True),
        lambda w: w.isel(depth=0, site=0, drop=True),
    ],
    ids=["transposed", "reordered", "no site", "no time", "by depth", "by time"],
)
def test_dimensions_and_coordinates_are_matched_by_name(chunks, is_lazy, arrange):
    weight, cube = arrange(labelled(WEIGHTS)), labelled(lazy(Y, chunks)).transpose("site", ...)
    fits = rc.fit_polynomial(
        cube.time, cube, 2, sample_weight=weight.chunk(3) if is_lazy else weight
    )
    expected = rc.fit_polynomial(cube.time, cube.compute(), 2, sample_weight=weight)
    assert_same(fits, expected)
    mask = (labelled(Y)[0] > 0).sortby("site").T
    assert_same(fits[mask], expected[mask])


def test_an_own_x_lends_its_labels_to_a_plain_cube():
    alpha = labelled(WEIGHTS)[0].sortby("site").T
    fits = rc.fit_polynomial(labelled(lazy(OWN_X, 3)), lazy(Y, 3), 1, alpha)
    assert_same(fits, rc.fit_polynomial(labelled(OWN_X), Y, 1, alpha))


@pytest.mark.parametrize("weight", [WEIGHTS[:, 0, :1], pd.DataFrame(WEIGHTS[:, 0])])
def test_one_column_or_a_frame_may_weigh_a_table_of_series(weight):
    fits = rc.fit_polynomial(x, lazy(Y[:, 0], (15, 2)), 2, sample_weight=weight)
    assert_same(fits, rc.fit_polynomial(x, Y[:, 0], 2, sample_weight=weight))


def test_arguments_that_match_only_a_block_are_refused():
    with pytest.raises(ValueError, match="sample_weight has shape"):
        rc.fit_polynomial(x, lazy(Y[:, 0, :6], (-1, 3)), 2, sample_weight=WEIGHTS[:, 0, :3])
    cube, weight = labelled(lazy(Y, 3)), labelled(WEIGHTS).sortby("depth")
    with pytest.raises(ValueError, match="different coordinates along 'depth'"):
        rc.fit_polynomial(cube.time, cube, 2, sample_weight=weight)


@every_chunking
@pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")
@pytest.mark.parametrize("cv", [None, "gcv"])
@pytest.mark.parametrize("alpha", ["auto", rc.Grid([0.01, 1.0, 100.0])], ids=["auto", "grid"])
def test_a_search_chooses_as_it_does_in_memory(chunks, cv, alpha):
    holed, options = np.where(GAPS, np.nan, Y), {"cv": cv, "nan_policy": "omit"}
    for function, variables in ((partial(rc.fit_polynomial, degree=3), x), (rc.fit_linear, X)):
        fit = partial(function, variables)
        fits = fit(lazy(holed, chunks), alpha=alpha, **options)
        np.testing.assert_allclose(fits.alpha, fit(holed, alpha=alpha, **options).alpha, 1e-9)
        expected = fit(holed, alpha=fits.alpha, nan_policy="omit")
        np.testing.assert_allclose(fits.predict(variables), expected.predict(variables), 0, 1e-11)


@every_chunking
@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize(("name", "value"), [("x", np.inf), ("y", np.nan), ("sample_weight", -1)])
def test_an_error_names_the_position_in_the_whole_cube(chunks, axis, name, value):
    arrays = {"x": OWN_X.copy(), "y": Y.copy(), "sample_weight": WEIGHTS.copy()}
    arrays[name][33, 4, 5] = value
    cubes = {key: da.moveaxis(lazy(array, chunks), 0, axis) for key, array in arrays.items()}
    position = np.insert([4, 5], axis, 33).tolist()
    with pytest.raises(ValueError, match=re.escape(f"{name}{position} is")):
        rc.fit_polynomial(degree=1, axis=axis, **cubes)


def test_positions_in_tables_are_not_shifted_or_cut_short():
    table, weight = X.copy(), WEIGHTS[:, 0].copy()
    table[33, 1] = weight[33, 6] = np.inf
    y = lazy(Y[:, 0], (15, 1))
    with pytest.raises(ValueError, match=r"sample_weight\[33, 6\] is inf"):
        rc.fit_polynomial(x, y, 1, sample_weight=weight)
    with pytest.raises(ValueError, match=r"X\[33, 1\] is inf"):
        rc.fit_linear(table, lazy(Y, 3))


@every_chunking
@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::ridgecore.RankWarning")
@pytest.mark.parametrize("policy", ["omit", "propagate"])
def test_bad_series_spare_the_rest(chunks, policy):
    cube = Y.copy()
    cube[:, :2, :3] = cube[1:, 3, 3] = np.nan
    cube[:, 4, 5] = 1.7e308 * np.sign(Y[:, 4, 5])
    fits = rc.fit_polynomial(x, lazy(cube, chunks), 2, nan_policy=policy)
    expected = rc.fit_polynomial(x, cube, 2, nan_policy=policy)
    np.testing.assert_array_equal(fits.status, expected.status)
    good = fits.status == rc.Status.OK
    assert good.sum() == 27
    assert_same(fits[good], rc.fit_polynomial(x, Y, 2)[good])


@pytest.mark.parametrize("chunks", [(-1, 31), (8, 31)])
def test_tiles_may_keep_different_numbers_of_rows_of_a_wide_fit(chunks, tmp_path):
    rng = np.random.default_rng(1)
    table, y = rng.normal(size=(12, 30)), rng.normal(size=(12, 93))
    y[3:, :31] = y[5, 70] = np.nan
    fits = rc.fit_linear(table, lazy(y, chunks), 0.5, nan_policy="omit")
    fits.save(tmp_path / "fits")
    for fit in (fits, rc.load(tmp_path / "fits")):
        for j in (0, 40, 70, 92):
            checks.assert_matches(fit[j], exact.linear(table, y[:, j], 0.5))


def test_series_without_gaps_share_one_design_across_tiles():
    assert len(rc.fit_linear(X, lazy(Y, (15, 2, 3)))._state.summaries.designs) == 1


def test_the_number_of_samples_may_be_unknown():
    times = lazy(x, 15)
    fits = rc.fit_polynomial(times[times > 2005], lazy(Y, (15, 2, 3))[times > 2005], 2)
    assert_same(fits, rc.fit_polynomial(x[x > 2005], Y[x > 2005], 2))


def test_a_cube_may_have_no_series_or_no_rows():
    assert rc.fit_polynomial(x, lazy(Y, 3)[:, :0], 2).coef.shape == (0, 7, 3)
    with pytest.raises(ValueError, match="no usable row"):
        rc.fit_polynomial(x[:0], lazy(Y, 3)[:0], 2)


@pytest.mark.parametrize("chunks", [(-1, 8, 8), (500, 16, 16), (5, -1, -1)])
def test_memory_stays_far_below_the_size_of_the_cube(chunks):
    times, _ = samples.curve("unix_time", 2000)
    cube = da.random.default_rng(0).random((2000, 64, 64), chunks=chunks)
    tracemalloc.start()
    try:
        fits = rc.fit_polynomial(lazy(times, 700), cube, 1)
        assert tracemalloc.get_traced_memory()[1] < cube.nbytes / 4
    finally:
        tracemalloc.stop()
    checks.assert_matches(fits[50, 9], exact.polynomial(times, cube[:, 50, 9].compute(), 1))
