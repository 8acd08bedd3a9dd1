"""Rolling fits: their windows, their options and their errors, against other libraries."""

import datetime
import pickle
import tracemalloc

import checks
import fuzz_rolling
import numpy as np
import pytest
from scipy.signal import savgol_filter

import ridgecore as rc

pd = pytest.importorskip("pandas")

OK, EMPTY, NAN = rc.Status.OK, rc.Status.EMPTY, rc.Status.NAN


def table(rows, columns, *series):
    rng = np.random.default_rng([rows, columns])
    X = rng.normal(size=(rows, columns))
    return X, (X @ rng.normal(size=(columns, *series))) + rng.normal(size=(rows, *series))


def times(rows, unit="s"):
    """With ties and long gaps."""
    steps = np.random.default_rng(rows).choice(
        [0, 1, 2, 3, 40], rows, p=[0.3, 0.3, 0.2, 0.15, 0.05]
    )
    return np.datetime64("2026-03-01", unit) + np.cumsum(steps).astype(f"m8[{unit}]")


def means(y, window, **options):
    """A fit of degree 0 shows which rows a window holds."""
    return rc.rolling_polynomial(np.zeros(len(y)), y, 0, window, **options)


def assert_same(a, b):
    for name in ("coef", "fitted", "n_samples", "status"):
        np.testing.assert_array_equal(getattr(a, name), getattr(b, name))


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("columns", [1, 2, 3, 4, 5, 12])
def test_results_are_those_of_statsmodels(columns, fit_intercept, instruction_set):
    rolling = pytest.importorskip("statsmodels.regression.rolling")
    X, y = table(150, columns)
    weight = np.random.default_rng(0).uniform(0.5, 2, 150)
    terms = np.column_stack([np.ones(150), X]) if fit_intercept else X
    for ours, theirs in [
        ({}, rolling.RollingOLS(y, terms, 41).fit()),
        ({"sample_weight": weight}, rolling.RollingWLS(y, terms, 41, weights=weight).fit()),
    ]:
        fit = rc.rolling_linear(X, y, 41, fit_intercept=fit_intercept, statistics=True, **ours)
        checks.assert_close(fit.coef, theirs.params)
        checks.assert_close(fit.stderr, theirs.bse)
        checks.assert_close(fit.rss, theirs.ssr)
        checks.assert_close(fit.r2, theirs.rsquared)
        fit = rc.rolling_linear(X, y, 41, fit_intercept=fit_intercept, **ours)
        checks.assert_close(fit.coef, theirs.params)
        checks.assert_close(fit.fitted, (theirs.params * terms).sum(axis=1))


@pytest.mark.parametrize(("size", "degree"), [(3, 1), (5, 2), (31, 3), (301, 3), (41, 5), (31, 7)])
def test_even_x_gives_the_savitzky_golay_filter(size, degree, instruction_set):
    y = np.random.default_rng(0).normal(size=700)
    fit = rc.rolling_polynomial(np.arange(700) / 4, y, degree, rc.Window(size, center=True))
    inner = slice(size // 2, -(size // 2))
    for order in range(2):
        expected = savgol_filter(y, size, degree, deriv=order, delta=0.25)
        checks.assert_close(fit.coef[inner, order], expected[inner], 1e-8)  # SciPy's own error.
    np.testing.assert_array_equal(fit.fitted, fit.coef[:, 0])
    assert np.count_nonzero(fit.status == EMPTY) == size - 1


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("size", [1, 2, 7, 30, 500])
@pytest.mark.parametrize("least", [None, 1])
def test_windows_of_rows_are_those_of_pandas(size, center, least):
    y = table(100, 1)[1]
    fit = means(y, rc.Window(size, center=center, min_samples=least))
    checks.assert_close(fit.fitted, pd.Series(y).rolling(size, least, center=center).mean())


@pytest.mark.parametrize("center", [False, True])
@pytest.mark.parametrize("span", ["1s", "4s", "7s", "100s", "3h"])
def test_spans_and_their_ties_are_those_of_pandas(span, center):
    y = pd.Series(table(9000, 1)[1], times(9000))
    fit = means(y.to_numpy(), rc.Window(pd.Timedelta(span), by=y.index, center=center))
    checks.assert_close(fit.fitted, y.rolling(span, center=center).mean())
    np.testing.assert_array_equal(fit.n_samples, y.rolling(span, center=center).count())


@pytest.mark.parametrize("is_sorted", [False, True])
def test_groups_and_expanding_windows_are_those_of_pandas(is_sorted):
    labels = np.random.default_rng(0).choice(list("abcde"), 9000, p=[0.6, 0.3, 0.09, 0.009, 0.001])
    frame = pd.DataFrame({"y": table(9000, 1)[1], "t": times(9000), "label": labels})
    frame = frame.sort_values("label", kind="stable", ignore_index=True) if is_sorted else frame
    for window, expected in [
        (20, lambda rows: rows.y.rolling(20).mean()),
        (rc.Window(), lambda rows: rows.y.expanding().mean()),
        (
            rc.Window(datetime.timedelta(minutes=1), by=frame.t, center=True),
            lambda rows: rows.rolling("60s", on="t", center=True).y.mean(),
        ),
    ]:
        theirs = pd.concat([expected(rows) for _, rows in frame.groupby("label")]).sort_index()
        checks.assert_close(means(frame.y, window, groups=frame.label).fitted, theirs)


@pytest.mark.parametrize("center", [False, True])
def test_a_span_means_the_same_in_any_dtype_and_unit(center):
    y, ticks = table(300, 1)[1], times(300).view(np.int64) % 10**5
    expected = means(y, rc.Window(6, by=ticks, center=center))
    for size, by in [
        (6.0, ticks.astype(">i4")),
        (6, ticks.astype(np.uint64) + np.uint64(2**63 - 70_000)),
        (6, ticks + np.iinfo(np.int64).max - ticks[-1]),
        (6, ticks - ticks[0] + np.iinfo(np.int64).min),
        (6, np.repeat(ticks.astype(np.float32), 2)[::2]),
        (0.6, ticks * 0.1),  # Rounding does not move a row across an edge.
        (0.6, 1.7e9 + ticks * 0.1),
        (np.timedelta64(6000, "ms"), ticks.astype("M8[s]")),
        (datetime.timedelta(days=6), ticks.astype("m8[D]")),
        (np.timedelta64(6, "ns"), np.datetime64("2026-03-01", "ns") + ticks),
    ]:
        assert_same(means(y, rc.Window(size, by=by, center=center)), expected)


def test_each_series_is_as_if_alone_on_any_axis():
    x, y = table(60, 6)[0].reshape(60, 2, 3), table(60, 2, 6)[1].reshape(60, 2, 3)
    weight, alpha = np.exp(x), np.array([0.0, 1, 2])
    moved = [np.moveaxis(each, 0, 1) for each in (x, y, weight)]
    fits = rc.rolling_polynomial(*moved[:2], 2, 9, alpha, sample_weight=moved[2], axis=1)
    assert fits.coef.shape == (2, 60, 3, 3) and fits.status.shape == (2, 60, 3)
    for i, j in np.ndindex(2, 3):
        one = rc.rolling_polynomial(
            x[:, i, j], y[:, i, j], 2, 9, alpha[j], sample_weight=weight[:, i, j]
        )
        np.testing.assert_array_equal(fits.coef[i, :, j], one.coef)


def test_labelled_inputs_go_by_name():
    xr = pytest.importorskip("xarray")
    X, y = table(40, 2, 3)
    fit = rc.rolling_linear(pd.DataFrame(X, columns=["a", "b"]), pd.DataFrame(y), 9)
    assert fit.terms == ("1", "a", "b")
    assert_same(fit, rc.rolling_linear(X, y, 9))
    cube = xr.DataArray(y.T, {"time": times(40)}, ("site", "time"))
    fit = rc.rolling_polynomial(cube.time, cube, 0, rc.Window(np.timedelta64(1, "m"), by=cube.time))
    assert fit.fitted.shape == (3, 40)
    with pytest.raises(ValueError, match="by"):
        means(pd.Series(y[:, 0]), rc.Window(3, by=pd.Series(range(40), range(40, 0, -1))))


def test_any_kind_of_gap_leaves_its_row_out_but_still_gives_it_a_fit():
    X, y = table(80, 2)
    gap = np.arange(80) % 7 == 3
    window, holed = rc.Window(12, min_samples=3), np.where(gap, np.nan, y)
    fit = rc.rolling_linear(X, holed, 12, nan_policy="omit")
    kept = np.flatnonzero(~gap[20:32]) + 20
    checks.assert_close(fit.fitted[31:32], rc.fit_linear(X[kept], y[kept]).predict(X[31:32]))
    assert gap[31] and fit.n_samples[31] == 10
    assert_same(rc.rolling_linear(X, np.ma.masked_array(y * np.inf**gap, gap), window), fit)
    assert_same(rc.rolling_linear(X, holed, window, sample_weight=~gap), fit)
    assert_same(
        rc.rolling_linear(X, holed, window, sample_weight=~gap, nan_policy="propagate"), fit
    )


@pytest.mark.parametrize("hide", [np.ma.masked_invalid, np.asarray])
@pytest.mark.parametrize("scale", [1, 1e-200], ids=["lanes", "careful"])
def test_a_row_without_x_has_no_fitted_value(hide, scale):
    X, y = table(30, 1)
    X[20] = np.nan
    fit = rc.rolling_linear(hide(X * scale), y, 8, nan_policy="omit")
    assert fit.status[20] == OK and np.isnan(fit.fitted[1:]).nonzero()[0] == [19]
    checks.assert_close(fit.coef[20], rc.fit_linear(X[13:20] * scale, y[13:20]).coef)
    fit = rc.rolling_polynomial(hide(X[:, 0] * scale), y, 1, 8, nan_policy="omit")
    assert fit.status[19:22].tolist() == [OK, NAN, OK] and np.isnan(fit.coef[20]).all()


def test_a_nan_propagates_to_its_own_windows_only():
    X, y = table(30, 2)
    y[10] = np.nan
    fit = rc.rolling_linear(X, y, 5, nan_policy="propagate")
    assert fit.status.tolist() == [EMPTY] * 4 + [OK] * 6 + [NAN] * 5 + [OK] * 15
    np.testing.assert_array_equal(np.isnan(fit.fitted), fit.status != OK)


def test_a_row_without_a_label_is_in_no_window():
    y, labels = np.arange(5.0), [1, np.nan, 1, 2, 1]
    fit = means(y, 2, groups=labels, nan_policy="omit")
    checks.assert_close(fit.fitted, [0, np.nan, 1, 3, 3])
    assert fit.status[1] == EMPTY and fit.n_samples[1] == 0
    assert (means(y, 2, groups=labels, nan_policy="propagate").status == NAN).all()


def test_no_rows_and_no_series_give_empty_results():
    assert rc.rolling_linear(np.empty((0, 2)), [], 3).coef.shape == (0, 3)
    assert means([], rc.Window(1.5, by=[]), groups=[]).fitted.shape == (0,)
    assert rc.rolling_linear(np.ones((4, 2)), np.empty((4, 0)), 3).coef.shape == (4, 0, 3)


def test_a_result_pickles_and_names_what_it_lacks():
    fit = pickle.loads(pickle.dumps(rc.rolling_linear(*table(9, 2), 5, fit_intercept=False)))
    assert fit.terms == ("x0", "x1") and repr(fit).startswith(
        "<RollingFit of shape (9,) with 2 terms"
    )
    assert f"{np.isnan(fit.fitted).sum()} EMPTY" in repr(fit)
    with pytest.raises(AttributeError, match="statistics=True"):
        _ = fit.stderr


@pytest.mark.parametrize("window", [50, 6000, None])
def test_any_number_of_workers_gives_the_same_bits(window):
    X, y = table(20_000, 3, 2)
    fits = [
        rc.rolling_linear(X, y, rc.Window(window), statistics=True, workers=n) for n in (1, 2, 5)
    ]
    for fit in fits[1:]:
        assert_same(fit, fits[0])
        np.testing.assert_array_equal(fit.stderr, fits[0].stderr)


def test_no_input_is_copied():
    X, y = table(200_000, 2)
    X = X.astype(np.float32)
    tracemalloc.start()
    fit = rc.rolling_linear(X, y, 100)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < fit.coef.nbytes + 19 * len(y)  # The other results take 17 bytes a row.


DAYS = np.datetime64("2026-01-01") + np.arange(4).astype("m8[D]")


@pytest.mark.parametrize(
    ("error", "message", "window"),
    [
        (ValueError, "at least 1, not 0", lambda: 0),
        (TypeError, "whole number of rows, not True", lambda: True),
        (TypeError, r"by=\.\.\.", lambda: 2.5),
        (TypeError, r"by=\.\.\.", lambda: np.timedelta64(2, "D")),
        (TypeError, "Timedelta", lambda: rc.Window("2D", by=DAYS)),
        (TypeError, "by holds dates, but size is 2", lambda: rc.Window(2, by=DAYS)),
        (TypeError, "by holds numbers", lambda: rc.Window(DAYS[1] - DAYS[0], by=range(4))),
        (ValueError, "above 0", lambda: rc.Window(0.0, by=range(4))),
        (ValueError, r"by\[2\] is less than by\[1\]", lambda: rc.Window(2, by=[0, 2, 1, 3])),
        (ValueError, r"by\[1\] is missing", lambda: rc.Window(2, by=[0, np.nan, 1, 3])),
        (ValueError, r"by\[0\] is missing", lambda: rc.Window(by=np.full(4, "NaT", "M8[s]"))),
        (ValueError, r"shape \(3,\)", lambda: rc.Window(2, by=range(3))),
        (ValueError, "min_samples is 3", lambda: rc.Window(2, min_samples=3)),
        (ValueError, "min_samples must be at least 1", lambda: rc.Window(2, min_samples=0)),
        (ValueError, "no middle", lambda: rc.Window(center=True)),
        (TypeError, "Window", lambda: None),
    ],
)
def test_a_bad_window_is_refused(error, message, window):
    with pytest.raises(error, match=message):
        means(np.arange(4.0), window())


@pytest.mark.parametrize(
    ("message", "options"),
    [
        ("ridge penalty only", {"penalty": "lasso"}),
        ("do not search", {"alpha": "auto"}),
        ("do not search", {"alpha": rc.Grid([1, 2])}),
        (r"y\[2\] is nan", {"y": [0, 1, np.nan, 3]}),
        (r"X\[1, 0\] is inf", {"X": [[0], [np.inf], [1], [2]], "nan_policy": "omit"}),
        (r"sample_weight\[3\] is -1", {"sample_weight": [1, 1, 1, -1]}),
        (
            r"within each group, but by\[3\] is less than by\[1\]",
            {"window": rc.Window(2, by=[5, 1, 6, 0]), "groups": list("abab")},
        ),
    ],
)
def test_bad_arguments_are_refused(message, options):
    with pytest.raises(ValueError, match=message):
        rc.rolling_linear(**{"X": np.eye(4, 1), "y": np.ones(4), "window": 2, **options})


def test_dask_is_refused():
    lazy = pytest.importorskip("dask.array").arange(4.0)
    with pytest.raises(TypeError, match="y is a Dask collection, and rolling fits"):
        means(lazy, 2)
    with pytest.raises(TypeError, match="by is a Dask collection"):
        means(np.ones(4), rc.Window(2, by=lazy))


def _trouble(kind, X, y):
    """Each keeps every window out of the lanes."""
    options = {}
    if kind == "flat":
        X[:, 1] = np.where(np.arange(len(y)) % 2, 0.3, 0.1 + 0.2)
    elif kind == "collinear":
        X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    elif kind == "gaps":
        X[:, 1] = 2 * X[:, 0]
        y[1000:2600] = np.nan
    else:
        X[:, 1] = X[:, 0]
        options = {"sample_weight": np.where(np.arange(len(y)) == 900, 1e20, 1)}
    return options


@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
@pytest.mark.parametrize("kind", ["flat", "collinear", "gaps", "pinned"])
def test_a_long_window_that_needs_care_is_the_fit_of_its_rows(kind):
    X, y = table(3400, 2)
    y[3] = 1e15
    options = _trouble(kind, X, y)
    rolled = rc.rolling_linear(X, y, 2304, nan_policy="omit", statistics=True, **options)
    for row in (2307, 2431, 2432, 2700, 3399):
        rows = np.arange(row - 2303, row + 1)
        fuzz_rolling.assert_window(rolled, row, rows, X, y, None, **options)


def test_cores_of_cores_give_the_fit_of_all_the_rows():
    X, y = table(33_200, 2)
    X[:, 1] = X[:, 0] + 1e-3 * X[:, 1]
    rolled = rc.rolling_linear(X, y, 33_000)
    for row in (32_999, 33_023, 33_199):
        terms = np.column_stack([np.ones(33_000), X[row - 32_999 : row + 1]])
        expected = np.linalg.lstsq(terms, y[row - 32_999 : row + 1])[0]
        np.testing.assert_allclose(rolled.coef[row], expected, rtol=1e-9)


def test_a_long_polynomial_without_a_constant_is_the_fit_of_its_rows():
    x = np.arange(8300.0)
    y = np.sin(x / 900)
    rolled = rc.rolling_polynomial(x, y, 2, 8200, fit_intercept=False)
    for row in (8199, 8299):
        rows = np.arange(row - 8199, row + 1)
        expected = np.polynomial.polynomial.polyfit(x[rows] - x[row], y[rows], [1, 2])
        np.testing.assert_allclose(rolled.coef[row], expected, rtol=1e-10)


@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
@pytest.mark.parametrize("statistics", [False, True])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_flat_columns_give_what_separate_fits_do(fit_intercept, statistics):
    X, y = table(150, 3)
    X[:, 1] = np.arange(150) // 40 * 0.1
    X[30:90, 2] = 0
    X[50, 2], y[[50, 80]], X[100, 1] = 5, np.nan, np.nan
    options = {"fit_intercept": fit_intercept, "nan_policy": "omit"}
    rolled = rc.rolling_linear(X, y, 20, statistics=statistics, **options)
    for row in range(19, 150):
        fit = rc.fit_linear(X[row - 19 : row + 1], y[row - 19 : row + 1], **options)
        assert rolled.status[row] == fit.status
        np.testing.assert_allclose(rolled.fitted[row], fit.predict(X[[row]])[0], atol=1e-11)
        for name in ("coef", "stderr", "rss", "r2") if statistics else ("coef",):
            np.testing.assert_allclose(getattr(rolled, name)[row], getattr(fit, name), atol=1e-11)
