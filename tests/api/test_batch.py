"""Many fits in one call, along an axis of y."""

import pickle

import checks
import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_array_equal

import ridgecore as rc

NAN = np.nan
SERIES = 11


def series(x, count=SERIES):
    """Return a column per series. Their sizes differ, so that none can hide another's error."""
    return np.column_stack([samples.y(x, seed=k) * 1e3 ** (k % 5 - 2) for k in range(count)])


def assert_each_matches(fit, solutions):
    for k, solution in enumerate(solutions):
        checks.assert_matches(fit[k], solution)
        exact.assert_rss(fit.rss[k], solution)
    assert_array_equal(fit.n_samples, [solution.n_samples for solution in solutions])
    assert_array_equal(fit.rank, [solution.rank for solution in solutions])


def test_each_series_has_its_own_gaps():
    Y = np.array([[1, 3, NAN, 7], [NAN, 1, 2, 3]]).T
    assert_close(rc.fit_polynomial(range(4), Y, 1, nan_policy="omit").coef, [[1, 2], [0, 1]])


def test_an_empty_series_gives_nan_for_itself_alone_and_no_warning():
    Y = np.array([[1, 3, NAN, 7], [NAN, 1, 2, 3], [NAN] * 4]).T
    fit = rc.fit_polynomial(range(4), Y, 1, nan_policy="omit")
    assert_close(fit.coef, [[1, 2], [0, 1], [NAN, NAN]])
    assert_array_equal(fit.status, [rc.Status.OK, rc.Status.OK, rc.Status.EMPTY])
    assert_array_equal(fit.n_samples, [3, 3, 0])
    assert_close(fit.predict([10]), [[21, 10, NAN]])
    for values in (fit.rss, fit.r2, fit.sigma, fit.stderr[:, 0]):
        assert_array_equal(np.isnan(values), [False, False, True])


def test_each_series_has_its_own_weights():
    fit = rc.fit_polynomial([0, 1], [[0, 0], [10, 10]], 0, sample_weight=[[1, 3], [3, 1]])
    assert_close(fit.coef, [[7.5], [2.5]])


def test_a_series_without_weight_is_empty():
    fit = rc.fit_polynomial([0, 1], [[0, 0], [10, 10]], 0, sample_weight=[[1, 0], [3, 0]])
    assert_close(fit.coef, [[7.5], [NAN]])
    assert fit.status[1] == rc.Status.EMPTY


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_a_square_y_gets_its_residual_along_the_right_axis(axis):
    x = samples.x("uniform", 9)
    Y = np.random.default_rng(0).normal(size=(9, 9))
    residual = np.apply_along_axis(lambda y: y - exact.polynomial(x, y, 2).fitted, axis, Y)
    assert_close(Y - rc.fit_polynomial(x, Y, 2, axis=axis).predict(x), residual)


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize(("n", "degree", "alpha"), [(14, 2, 0.0), (300, 9, 0.0), (100, 5, 0.1)])
@pytest.mark.parametrize("kind", [kind for kind in samples.X_KINDS if kind != "few_values"])
def test_every_series_is_accurate_however_the_shared_x_is_spread(kind, n, degree, alpha, gaps):
    x = samples.x(kind, n)
    Y = samples.with_gaps(series(x, 5), 0.1 * gaps)
    fit = rc.fit_polynomial(x, Y, degree, alpha, nan_policy="omit")
    assert_each_matches(fit, [exact.polynomial(x, y, degree, alpha) for y in Y.T])


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize(("n", "degree"), [(12, 2), (300, 4)])
def test_every_series_may_have_its_own_x_and_weights(n, degree, axis):
    X = np.column_stack([samples.x(kind, n) for kind in samples.X_KINDS])
    Y = np.column_stack([samples.y(x) for x in X.T])
    W = np.column_stack([samples.weights("mild", n, seed) for seed in range(X.shape[1])])
    x, y, w = (np.moveaxis(values, 0, axis).copy() for values in (X, Y, W))
    fit = rc.fit_polynomial(x, y, degree, sample_weight=w, axis=axis)
    columns = zip(X.T, Y.T, W.T, strict=True)
    solutions = [exact.polynomial(x, y, degree, sample_weight=w) for x, y, w in columns]
    assert_each_matches(fit, solutions)
    for fitted, solution in zip(np.moveaxis(fit.predict(x), axis, 1), solutions, strict=True):
        exact.assert_fitted(fitted, solution)


@pytest.mark.parametrize("how", ["nan", "mask", "weight"])
@pytest.mark.parametrize("degree", [3, 9])
def test_a_series_confined_to_a_corner_of_x_is_accurate(degree, how):
    x = np.linspace(0, 1000, 1000)
    Y, rows = series(x, 5), np.arange(1000)[:, None]
    keep = (rows >= [0, 0, 985, 500, 0]) & (rows < [1000, 12, 1000, 530, 300])
    if how == "nan":
        fit = rc.fit_polynomial(x, np.where(keep, Y, NAN), degree, nan_policy="omit")
    elif how == "mask":
        fit = rc.fit_polynomial(x, np.ma.array(np.where(keep, Y, np.inf), mask=~keep), degree)
    else:
        fit = rc.fit_polynomial(x, Y, degree, sample_weight=keep)
    assert_each_matches(fit, [exact.polynomial(x, y, degree) for y in np.where(keep, Y, NAN).T])


@pytest.mark.parametrize("gaps", [False, True])
def test_rss_survives_in_series_that_fit_nearly_perfectly(gaps):
    x = samples.x("sorted", 400)
    noise = np.random.default_rng(0).normal(size=(400, 6)) * [1, 0, 1e-12, 1e-8, 1e-4, 1e-2]
    Y = samples.with_gaps((1000 + 50 * x - x**2)[:, None] + noise, 0.05 * gaps)
    fit = rc.fit_polynomial(x, Y, 2, nan_policy="omit")
    assert_each_matches(fit, [exact.polynomial(x, y, 2) for y in Y.T])


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("layout", ["C", "F", "float32", "scrambled"])
@pytest.mark.parametrize("axis", [0, 1, 2, -2])
def test_a_cube_is_fitted_along_any_axis_in_any_layout(axis, layout, gaps):
    x = samples.x("uniform", 20)
    Y = np.random.default_rng(0).random((20, 12), np.float32).astype(float)
    Y = samples.with_gaps(Y, 0.1 * gaps)
    cube = np.moveaxis(Y.reshape(20, 3, 4), 0, axis)
    if layout == "scrambled":
        cube = np.repeat(cube[::-1], 2, axis=1).swapaxes(0, 1).copy().swapaxes(0, 1)[::-1, ::2]
    else:
        cube = cube.astype(np.float32, order="C") if layout == "float32" else cube.copy(layout)
    fit = rc.fit_polynomial(x, cube, 2, axis=axis, nan_policy="omit")

    solutions = [exact.polynomial(x, y, 2) for y in Y.T]
    for name in ("coef", "rss", "r2", "dof", "sigma", "cov", "stderr", "n_samples", "rank"):
        expected = np.array([getattr(solution, name) for solution in solutions])
        assert_close(getattr(fit, name), expected.reshape(3, 4, *expected.shape[1:]), 1e-9)
    predicted = np.transpose([solution.predict(x[:7]) for solution in solutions])
    assert_close(fit.predict(x[:7]), np.moveaxis(predicted.reshape(7, 3, 4), 0, axis))
    assert fit.status.shape == fit.rcond.shape == (3, 4)
    assert fit.conf_int().shape == (3, 4, 3, 2)


@pytest.mark.parametrize("axis", [0, 1])
@pytest.mark.parametrize("variant", ["shared", "gaps", "own_weights"])
@pytest.mark.parametrize("kind", ["polynomial", "linear", "surface"])
def test_every_kind_of_fit_takes_a_batch_with_an_alpha_per_fit(kind, variant, axis):
    X, _ = samples.table(80, 2)
    x = X[:, 0] if kind == "polynomial" else X
    degree = () if kind == "linear" else (3,)
    Y = samples.with_gaps(series(X[:, 0]), 0.1 * (variant == "gaps"))
    own, alphas = variant == "own_weights", np.arange(SERIES) ** 2 / 10
    W = np.column_stack([samples.weights("some_zero", 80, k * own) for k in range(SERIES)])
    fit = getattr(rc, f"fit_{kind}")(
        x,
        np.moveaxis(Y, 0, axis).copy(),
        *degree,
        alphas,
        penalty=rc.Penalty(standardize=True),
        sample_weight=np.moveaxis(W, 0, axis) if own else W[:, 0],
        nan_policy="omit",
        axis=axis,
    )
    solutions = [
        getattr(exact, kind)(x, y, *degree, alpha, sample_weight=w, standardize=True)
        for y, alpha, w in zip(Y.T, alphas, W.T, strict=True)
    ]
    assert_each_matches(fit, solutions)
    assert_array_equal(fit.alpha, alphas)
    predicted = np.moveaxis(fit.predict(x), axis, 1)
    for k, solution in enumerate(solutions):
        assert_close(predicted[k], solution.predict(x))
        assert_close(fit.stderr[k], solution.stderr, 1e-9)
        assert_close(fit.dof[k], solution.dof)


def test_a_batch_through_the_origin_is_accurate():
    x = samples.x("years", 50)
    fit = rc.fit_polynomial(x, series(x), 3, fit_intercept=False)
    assert_each_matches(fit, [exact.polynomial(x, y, 3, fit_intercept=False) for y in series(x).T])


@pytest.mark.parametrize("own_x", [False, True])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_large_batch_keeps_its_fits_in_order(axis, own_x):
    rng = np.random.default_rng(0)
    coef = rng.normal(size=(50_003, 3))
    x = np.linspace(-1, 1, 12)[:, None] + own_x * rng.random(len(coef))
    Y = coef[:, 0] + coef[:, 1] * x + coef[:, 2] * x**2
    x = np.moveaxis(x, 0, axis) if own_x else x[:, 0]
    assert_close(rc.fit_polynomial(x, np.moveaxis(Y, 0, axis).copy(), 2, axis=axis).coef, coef)


def test_degenerate_series_give_one_warning_and_stop_no_other():
    x = samples.x("uniform", 30)
    Y = series(x, 5)
    Y[1:, 1] = Y[2:, 3] = NAN
    with pytest.warns(rc.RankWarning) as caught:
        fit = rc.fit_polynomial(x, Y, 3, nan_policy="omit")
    assert len(caught) == 1
    assert_array_equal(np.flatnonzero(fit.status == rc.Status.RANK_DEFICIENT), [1, 3])
    solutions = [exact.polynomial(x, y, 3) for y in Y.T]
    assert_each_matches(fit, solutions)
    assert_close(fit.coef[3], solutions[3].coef)


def test_imprecise_coefficients_give_one_warning():
    x = samples.x("unix_time", 30)
    fit = rc.fit_polynomial(x, series(x), 5)
    with pytest.warns(rc.PrecisionWarning) as caught:
        _ = fit.coef
    assert len(caught) == 1


def test_nan_propagates_to_its_own_series_only():
    Y = np.array([[1, 3, 5, 7], [0, NAN, 2, 3], [0, 1, 2, 3]]).T
    fit = rc.fit_polynomial(range(4), Y, 1, nan_policy="propagate")
    assert_close(fit.coef, [[1, 2], [NAN, NAN], [0, 1]])
    assert_array_equal(fit.status, [rc.Status.OK, rc.Status.NAN, rc.Status.OK])


def test_nan_in_the_shared_x_is_omitted_from_every_series():
    x = samples.x("uniform", 40)
    Y, x = series(x), samples.with_gaps(x)
    fit = rc.fit_polynomial(x, Y, 2, nan_policy="omit")
    assert_each_matches(fit, [exact.polynomial(x, y, 2) for y in Y.T])


@pytest.mark.parametrize(("value", "nan_policy"), [(NAN, "raise"), (np.inf, "omit")])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_an_error_gives_the_index_in_the_callers_array(axis, value, nan_policy):
    Y = np.ones((5, 6, 7))
    Y[3, 1, 4] = value
    with pytest.raises(ValueError, match=rf"y\[3, 1, 4\] is {value}"):
        rc.fit_polynomial(range(Y.shape[axis]), Y, 1, axis=axis, nan_policy=nan_policy)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("x", np.arange(3.0)),
        ("x", np.ones((3, 5))),
        ("sample_weight", np.ones(3)),
        ("sample_weight", np.ones((5, 2))),
        ("alpha", np.ones(5)),
        ("alpha", [1.0, -1.0, 1.0]),
    ],
)
def test_an_argument_that_does_not_suit_the_batch_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        rc.fit_polynomial(**{"x": range(5), "y": np.ones((5, 3)), "degree": 1, name: value})


@pytest.mark.parametrize("count", [0, 1])
def test_a_batch_of_one_or_none_keeps_its_axis(count):
    fit = rc.fit_polynomial(range(5), np.ones((5, count)), 2)
    assert (fit.coef.shape, fit.rss.shape) == ((count, 3), (count,))
    assert fit.predict(range(4)).shape == (4, count)


def test_an_item_is_the_single_fit_at_that_position():
    x = samples.x("uniform", 40)
    Y = series(x)
    fit = pickle.loads(pickle.dumps(rc.fit_polynomial(x, Y, 3, 0.5)))
    for k in (0, 4, -1):
        single = rc.fit_polynomial(x, Y[:, k], 3, 0.5)
        for name in ("coef", "cov", "sigma", "r2", "alpha"):
            assert_close(getattr(fit[k], name), getattr(single, name))
        assert_close(fit.conf_int(0.9)[k], single.conf_int(0.9))
        assert_close(fit.with_known_sigma(2.0).cov[k], single.with_known_sigma(2.0).cov)
        band = fit.interval(x, kind="prediction")
        assert_close(np.array(band)[..., k], single.interval(x, kind="prediction"))
    with pytest.raises(IndexError):
        fit[SERIES]


@pytest.mark.parametrize("dtype", ["f8", "f4"])
@pytest.mark.parametrize("degree", [0, 1, 3, 6])
def test_stacked_series_with_gaps_each_keep_the_promises(instruction_set, dtype, degree):
    rng = np.random.default_rng(degree)
    x = rng.uniform(1990, 2020, 83)
    Y = samples.with_gaps(rng.normal(size=(83, 70)) + 100, 0.2).astype(dtype)
    Y[:, 3], Y[x > 1996, 4], Y[:30, 5], Y[:, 6] = np.nan, np.nan, np.nan, 0 * Y[:, 6] + x
    fits = rc.fit_polynomial(x, Y, degree, nan_policy="omit")
    assert fits.status[3] == rc.Status.EMPTY
    for j in (0, 4, 5, 6, 47, 48, 63, 69):
        checks.assert_matches(fits[j], exact.polynomial(x, Y[:, j].astype(float), degree))
        used = x[~np.isnan(Y[:, j])]
        assert list(fits[j].to_numpy().domain) == [used.min(), used.max()]


def test_an_infinity_among_stacked_gaps_is_named():
    Y = samples.with_gaps(np.ones((50, 64)), 0.2)
    Y[40, 17] = np.inf
    with pytest.raises(ValueError, match=r"y\[40, 17\] is inf"):
        rc.fit_polynomial(range(50), Y, 1, nan_policy="omit")


def test_many_short_series_on_one_design_predict_as_numpy_does():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(10, 5)), rng.normal(size=(10, 500))
    terms = np.column_stack([np.ones(10), X])
    expected = terms @ np.linalg.lstsq(terms, Y)[0]
    fit = rc.fit_linear(X, Y)
    X[3, 1] = expected[3] = NAN
    np.testing.assert_allclose(fit.predict(X), expected, atol=1e-12)
