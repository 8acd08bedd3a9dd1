"""One fit that overflows or cannot be solved spares the rest of its batch."""

import functools
import pickle
import warnings

import exact
import numpy as np
import pytest
from checks import assert_close
from numpy.testing import assert_array_equal

import ridgecore as rc

ROWS, BAD = 40, 1
LARGEST = 1.7e308
RESULTS = ["coef", "rss", "r2", "dof", "sigma", "stderr", "cov", "rank", "n_samples", "status"]


def data(series=5, columns=0):
    rng = np.random.default_rng(0)
    return rng.random((ROWS, columns) if columns else ROWS), rng.normal(size=(ROWS, series))


def with_huge(y, size):
    """1e200 overflows only in rss. The largest floats overflow as the rows are read."""
    y = y.copy()
    y[:, BAD] = size * (-1.0) ** np.arange(ROWS)
    return y


def one_failure(status="OUT_OF_RANGE"):
    return pytest.warns(RuntimeWarning, match=rf"^1 of \d+ fits failed \(1 {status}")


def results(fit, x):
    """All that a batch offers, with the fits on the first axis."""
    fit.summary()
    found = {name: getattr(fit, name) for name in RESULTS}
    bounds = np.array(fit.interval(x)).T
    return found | {"conf_int": fit.conf_int(), "predict": fit.predict(x).T, "interval": bounds}


def assert_spares_the_others(fit, clean, x, status=rc.Status.OUT_OF_RANGE):
    found, expected = results(fit, x), results(clean, x)
    assert fit.status[BAD] == status
    assert np.isnan(fit.rss[BAD])
    assert f"1 {status.name}" in repr(fit)
    for name, values in found.items():
        assert not np.isinf(values).any(), name
        assert_array_equal(np.delete(values, BAD, 0), np.delete(expected[name], BAD, 0), name)


def by_groups(x, y, alpha):
    groups = np.repeat(np.arange(y.shape[1]), ROWS)
    return rc.fit_polynomial(np.tile(x, y.shape[1]), y.T.ravel(), 2, alpha, groups=groups)


def with_gaps(x, y, alpha):
    y = y.copy()
    y[np.arange(y.shape[1]) % ROWS, np.arange(y.shape[1])] = np.nan
    return rc.fit_polynomial(x, y, 2, alpha, nan_policy="omit")


def in_chunks(x, y, alpha, chunks=4):
    total = rc.LinearAccumulator() if x.ndim == 2 else rc.PolynomialAccumulator(2)
    for rows in np.array_split(np.arange(ROWS), chunks):
        total.update(x[rows], y[rows])
    return total.solve(alpha)


def by_dask(x, y, alpha):
    lazy = pytest.importorskip("dask.array").from_array
    return rc.fit_polynomial(lazy(x, 10), lazy(y, (10, -1)), 2, alpha)


# Name: (the columns of x, the call).
CALLS = {
    "shared_x": (0, lambda x, y, alpha: rc.fit_polynomial(x, y, 2, alpha)),
    "high_degree": (0, lambda x, y, alpha: rc.fit_polynomial(x, y, 13, alpha)),
    "no_intercept": (0, lambda x, y, alpha: rc.fit_polynomial(x, y, 2, alpha, fit_intercept=False)),
    "own_x": (0, lambda x, y, alpha: rc.fit_polynomial(x[:, None] + 0 * y, y, 2, alpha)),
    "gaps": (0, with_gaps),
    "groups": (0, by_groups),
    "linear": (3, rc.fit_linear),
    "wide": (60, lambda x, y, alpha: rc.fit_linear(x, y, alpha + 1)),
    "surface": (2, lambda x, y, alpha: rc.fit_surface(x, y, 2, alpha)),
    "chunks": (0, in_chunks),
    "single_rows": (0, functools.partial(in_chunks, chunks=ROWS)),
    "dask": (0, by_dask),
}


@pytest.mark.filterwarnings("ignore::ridgecore.PrecisionWarning")
@pytest.mark.parametrize("series", [3, 100])
@pytest.mark.parametrize("alpha", [0.0, 0.1])
@pytest.mark.parametrize("size", [1e200, 1e306, LARGEST])
@pytest.mark.parametrize(("columns", "call"), CALLS.values(), ids=CALLS)
def test_a_huge_series_leaves_the_bits_of_the_others(columns, call, size, alpha, series):
    x, y = data(series, columns)
    with one_failure() as caught:
        fit = call(x, with_huge(y, size), alpha)
    assert len(caught) == 1
    assert_spares_the_others(fit, call(x, y, alpha), x)
    assert fit.n_samples[BAD] == call(x, y, alpha).n_samples[BAD]


@pytest.mark.parametrize("rows", [ROWS, 5000])
@pytest.mark.parametrize("alpha", [0.0, 0.1])
def test_one_value_of_1e200_costs_its_fit_only_what_float64_cannot_hold(rows, alpha):
    rng = np.random.default_rng(0)
    x, y = rng.random(rows), rng.normal(size=(rows, 100))
    clean = rc.fit_polynomial(x, y, 2, alpha)
    y[-7, BAD] = 1e200
    with one_failure():
        fit = rc.fit_polynomial(x, y, 2, alpha)
    assert_spares_the_others(fit, clean, x)
    exact.assert_fitted(fit.predict(x)[:, BAD], exact.polynomial(x, y[:, BAD], 2, alpha))
    single = rc.fit_polynomial(x, y[:, BAD], 2, alpha)
    for name in ("coef", "stderr", "sigma", "r2", "dof"):
        np.testing.assert_allclose(getattr(fit, name)[BAD], getattr(single, name), rtol=1e-9)
    assert np.isnan(fit.cov[BAD]).all()


@pytest.mark.parametrize("size", [1e200, LARGEST])
@pytest.mark.parametrize(
    "options",
    [
        {"alpha": 0.1, "penalty": "lasso"},
        {"alpha": "auto"},
        {"alpha": "auto", "cv": "loo"},
        {"alpha": "auto", "cv": 4},
        {"alpha": "auto", "penalty": "lasso"},
    ],
    ids=str,
)
def test_the_lasso_and_searches_spare_the_others(options, size):
    X, y = data(columns=3)
    y += X.sum(axis=1, keepdims=True) * 5
    with one_failure():
        fit = rc.fit_linear(X, with_huge(y, size), **options)
    others = np.arange(len(fit)) != BAD
    assert_close(fit.coef[others], rc.fit_linear(X, y, **options).coef[others])
    assert fit.status[BAD] == rc.Status.OUT_OF_RANGE
    assert fit.selection is None or np.isfinite(fit.selection.coefs[others]).all()


def test_coefficients_beyond_float64_are_nan_but_predict_works():
    x, y = data()
    xs = x[:, None] + 0 * y
    clean = rc.fit_polynomial(xs, y, 3)
    xs[:, BAD] *= 1e-150
    with one_failure():
        fit = rc.fit_polynomial(xs, y, 3)
    others = np.arange(len(fit)) != BAD
    for name, values in results(fit, x).items():
        assert_array_equal(values[others], results(clean, x)[name][others], name)
    assert np.isnan(fit.coef[BAD]).all() and np.isnan(fit.conf_int()[BAD]).all()
    exact.assert_fitted(fit.predict(xs)[:, BAD], exact.polynomial(xs[:, BAD], y[:, BAD], 3))


def test_a_value_beyond_float64_is_nan_in_a_batch_and_an_error_alone():
    fit = rc.fit_polynomial([0, 1, 2], [[0, 0], [1, 1e100], [2, 2e100]], 1)
    np.testing.assert_allclose(fit.predict([1, 1e250]), [[1, 1e100], [1e250, np.nan]])
    with pytest.raises(OverflowError):
        fit[1].predict([1e250])


def test_weights_that_overflow_in_a_merge_spare_the_others():
    x, y = data()
    weight = np.ones(y.shape)
    weight[:, BAD] = 1e308 / ROWS
    part = rc.PolynomialAccumulator(1).update(x, y, sample_weight=weight)
    with one_failure():
        fit = (part + part).solve()
    assert fit.status[BAD] == rc.Status.OUT_OF_RANGE and fit.n_samples[BAD] == 2 * ROWS
    exact.assert_fitted(fit.predict(x)[:, 0], exact.polynomial(x, y[:, 0], 1))
    for side in (part + part).normal_equations():
        assert np.isnan(side[BAD]).all() and np.isfinite(np.delete(side, BAD, 0)).all()


@pytest.mark.parametrize("size", [1e200, 1e308, LARGEST])
def test_an_accumulator_remembers_an_overflow(size, tmp_path):
    X, y = data(columns=3)
    total = rc.LinearAccumulator()
    for row in range(ROWS):
        total.update(X[row : row + 1], with_huge(y, size)[row : row + 1])
    total.save(tmp_path / "total.npz")
    with one_failure():
        fit = rc.load(tmp_path / "total.npz").update(X, y).solve()
    assert fit.status[BAD] == rc.Status.OUT_OF_RANGE
    for k in (0, 2, 4):
        exact.assert_fitted(fit.predict(X)[:, k], exact.linear(X, y[:, k]))


def test_a_nan_that_propagates_is_reported_before_an_overflow():
    x, y = data()
    total = rc.PolynomialAccumulator(1).update(x, with_huge(y, LARGEST))
    total.update(x, with_huge(y, np.nan), nan_policy="propagate")
    assert total.solve().status[BAD] == rc.Status.NAN


def unsolvable():
    """Series with their own x and weights. One has four rows, on which 300 digits are too few."""
    y = data()[1]
    x = np.cos(np.linspace(0, 3, ROWS))[:, None] + 0 * y
    weight = np.ones(y.shape)
    clean = rc.fit_polynomial(x, y, 19, sample_weight=weight)
    x[:4, BAD] = -1e194, -1e125, 1e-250, -1e272
    weight[4:, BAD] = 0
    return x, y, weight, clean


@pytest.mark.filterwarnings("ignore::ridgecore.PrecisionWarning")
def test_a_fit_that_would_raise_alone_is_unfinished():
    x, y, weight, clean = unsolvable()
    with pytest.raises(np.linalg.LinAlgError):
        rc.fit_polynomial(x[:, BAD], y[:, BAD], 19, sample_weight=weight[:, BAD])
    with one_failure("UNFINISHED"):
        fit = rc.fit_polynomial(x, y, 19, sample_weight=weight)
    assert_spares_the_others(fit, clean, x[:, 0], rc.Status.UNFINISHED)
    assert_has_no_results(fit[BAD], rc.Status.UNFINISHED)


def assert_has_no_results(fit, status):
    assert fit.status is status
    assert status.name in repr(fit) and status.name in fit.summary()
    found = [fit.coef, fit.rss, fit.dof, fit.stderr, fit.cov, fit.conf_int(), fit.to_numpy().coef]
    for values in [*found, fit.predict([0.5]), fit.interval([0.5])]:
        assert np.isnan(values).all()


def test_a_failed_fit_can_be_picked_out_of_its_batch():
    x, y = data()
    with one_failure():
        fit = rc.fit_polynomial(x, with_huge(y, LARGEST), 2, 0.1)
    assert_has_no_results(fit[BAD], rc.Status.OUT_OF_RANGE)
    with one_failure():
        picked = rc.fit_polynomial(x, with_huge(y, 1e200), 2)[BAD]
    assert picked.status is rc.Status.OUT_OF_RANGE and "OUT_OF_RANGE" in picked.summary()
    assert np.isnan(picked.rss) and np.isfinite(picked.coef).all()


@pytest.mark.parametrize("size", [1e200, LARGEST])
def test_failures_survive_files_and_pickles(size, tmp_path):
    x, y = data()
    with one_failure():
        fit = rc.fit_polynomial(x, with_huge(y, size), 2)
    fit.save(tmp_path / "fit.npz")
    for again in (rc.load(tmp_path / "fit.npz"), pickle.loads(pickle.dumps(fit))):
        for name, values in results(again, x).items():
            assert_array_equal(values, results(fit, x)[name], name)


def test_an_overflow_that_all_series_share_fails_them_all():
    x, y = data()
    with pytest.warns(RuntimeWarning, match="5 of 5 fits failed"):
        fit = rc.fit_polynomial(x, y, 1, sample_weight=np.full(ROWS, LARGEST))
    assert np.isnan(fit.coef).all() and "5 OUT_OF_RANGE" in fit.summary()


@pytest.mark.parametrize(("value", "weight"), [(np.inf, 1), (1, -1)])
@pytest.mark.parametrize("series", [BAD, BAD + 1])
def test_bad_input_beside_an_overflow_is_still_an_error(series, value, weight):
    x, y = data()
    y, weights = with_huge(y, LARGEST), np.ones(y.shape)
    y[-1, series], weights[-1, series] = value, weight
    with pytest.raises(ValueError, match=rf"\[{ROWS - 1}, {series}\]"):
        rc.fit_polynomial(x, y, 2, sample_weight=weights)


@pytest.mark.parametrize(
    "options", [{}, {"alpha": "auto"}, {"alpha": "auto", "cv": 4}, {"alpha": "auto", "cv": "loo"}]
)
def test_a_single_fit_still_raises(options):
    x, y = data()
    with pytest.raises(OverflowError):
        rc.fit_polynomial(x, with_huge(y, LARGEST)[:, BAD], 2, **options)


def test_a_single_accumulator_still_raises_when_a_merge_overflows():
    x, y = data()
    part = rc.PolynomialAccumulator(1).update(x, y[:, 0], sample_weight=np.full(ROWS, 1e308 / ROWS))
    with pytest.raises(OverflowError):
        (part + part).normal_equations()


def test_polyfit_gives_nan_for_a_column_that_overflows():
    x, y = data()
    coef, cov = rc.polyfit(x, with_huge(y, LARGEST), 2, cov=True)
    expected = np.polyfit(x, np.delete(y, BAD, 1), 2, cov=True)
    for found, wanted in zip((coef, cov), expected, strict=True):
        assert np.isnan(found[..., BAD]).all()
        assert_close(np.delete(found, BAD, -1), wanted)
    with pytest.raises(OverflowError):
        rc.polyfit(x, with_huge(y, LARGEST)[:, [BAD, BAD]], 2)


@pytest.mark.parametrize("size", [1e200, LARGEST])
@pytest.mark.parametrize("name", ["Ridge", "Lasso", "RidgeCV"])
def test_an_estimator_fits_its_other_targets(name, size):
    estimator = getattr(pytest.importorskip("ridgecore.sklearn"), name)
    X, y = data(columns=3)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model = estimator().fit(X, with_huge(y, size))
    assert all("1 of 5 fits failed" in str(each.message) for each in caught) and caught
    expected = estimator().fit(X, np.delete(y, BAD, 1))
    assert_close(np.delete(model.coef_, BAD, 0), expected.coef_)
    assert_close(np.delete(model.predict(X), BAD, 1), expected.predict(X))
