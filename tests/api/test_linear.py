"""Single fits on the columns of a table."""

import pickle

import checks
import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_allclose, assert_array_equal

import ridgecore as rc

T = np.arange(1.0, 6.0)
SETTINGS = {
    "plain": {},
    "intercept": {"intercept": True},
    "standardize": {"standardize": True},
    "factors": {"factors": [0, 1, 1e-3, 50]},
    "origin": {"fit_intercept": False},
    "origin_standardize": {"fit_intercept": False, "standardize": True},
}
each_setting = pytest.mark.parametrize("setting", SETTINGS.values(), ids=SETTINGS)


@pytest.fixture(params=["pandas", "polars"])
def frame(request):
    return pytest.importorskip(request.param).DataFrame


@each_setting
@pytest.mark.parametrize("alpha", [0.0, 5.0])
@pytest.mark.parametrize(("n", "weights"), [(30, "none"), (700, "none"), (700, "some_zero")])
def test_coefficients_are_those_of_exact_arithmetic(n, weights, alpha, setting):
    w = samples.weights(weights, n)
    fit, solution = checks.linear(*samples.table(n), alpha, sample_weight=w, **setting)
    assert_close(fit.coef, solution.coef)
    assert_close(fit.r2, solution.r2)


@pytest.mark.parametrize("alpha", [0.0, 1e-14, 1.0])
@pytest.mark.parametrize(("n", "weights"), [(60, "none"), (900, "none"), (900, "mild")])
@pytest.mark.parametrize("kappa", [1e1, 2e2, 1e3, 1e5, 1e8, 1e10, 1e12])
def test_accuracy_follows_the_condition_number(kappa, n, weights, alpha):
    X, y = samples.table(n, 6, kappa=kappa)
    checks.linear(X, y, alpha, sample_weight=samples.weights(weights, n))


@each_setting
@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize("n", [50, 600])
@pytest.mark.parametrize(
    ("offset", "scale"),
    [([2e3, 1.7e9, -1e12, 0], 1), (0, [1e-12, 1e-4, 1e4, 1e12]), (1e6, [1e12, 1, 1e-12, 1])],
    ids=["offsets", "scales", "both"],
)
def test_accuracy_does_not_depend_on_offsets_or_scales(offset, scale, n, alpha, setting):
    X, y = samples.table(n)
    checks.linear((X + offset) * scale, y, alpha, **setting)


@pytest.mark.parametrize("y_scale", [1e-140, 1e150])
def test_accuracy_holds_at_the_ends_of_float64(y_scale):
    X, y = samples.table()
    checks.linear(X * [1e-150, 1e150, 1, 1e100], y * y_scale)


@pytest.mark.parametrize("weights", ["none", "wide"])
@pytest.mark.parametrize("kind", ["sorted", "cauchy", "outlier", "stray_zero", "clusters"])
def test_accuracy_holds_however_the_columns_are_spread(kind, weights):
    X = np.column_stack([samples.x(kind, 500, seed) for seed in range(3)])
    checks.linear(X, samples.y(X[:, 0]), sample_weight=samples.weights(weights, 500))


@pytest.mark.parametrize("weight", [0.0, 1e-30, 1.0])
def test_a_wild_first_row_costs_no_accuracy(weight):
    (X, y), w = samples.table(500), np.ones(500)
    X[0, 0], y[0], w[0] = 1e12, -1e9, weight
    checks.linear(X, y, sample_weight=w)


@pytest.mark.parametrize("kappa", [1, 1e9])
def test_accuracy_holds_at_a_million_rows(kappa):
    X, y = samples.table(200, 3, kappa=kappa)
    checks.linear(X + 100, y, repeats=5000)


@pytest.mark.parametrize("noise", [0.0, 1e-12, 1e-8, 1e-4, 1e-2])
def test_rss_survives_when_the_fit_is_nearly_perfect(noise):
    checks.linear(*samples.table(400, noise=noise), repeats=50)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("columns", [129, 300])
def test_many_columns_agree_with_lapack(columns, order):
    X, y = samples.table(1501, columns)
    expected, (rss,), *_ = np.linalg.lstsq(np.c_[np.ones(1501), X], y)
    fit = rc.fit_linear(X.copy(order), y)
    assert_close(fit.coef, expected)
    assert_close(fit.rss, rss)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(200, 5), (20, 3000)])
def test_ridge_agrees_with_scikit_learn(shape, fit_intercept):
    linear_model = pytest.importorskip("sklearn.linear_model")
    (X, y), w = samples.table(*shape), samples.weights("mild", shape[0])
    model = linear_model.Ridge(2.0, fit_intercept=fit_intercept).fit(X, y, w)
    fit = rc.fit_linear(X, y, 2.0, sample_weight=w, fit_intercept=fit_intercept)
    assert_close(fit.coef, np.r_[[model.intercept_] * fit_intercept, model.coef_])


@pytest.mark.parametrize("alpha", [0.0, 1e-9, 1.0])
@pytest.mark.parametrize("shape", [(1, 4), (3, 4), (4, 4), (5, 4)])
@each_setting
def test_about_as_many_terms_as_rows(setting, shape, alpha):
    fit, solution = checks.linear(*samples.table(*shape), alpha, **setting)
    assert_close(fit.coef, solution.coef, 1e-9)


@pytest.mark.parametrize("alpha", [0.0, 0.5])
@pytest.mark.parametrize("standardize", [False, True])
def test_many_more_terms_than_rows(standardize, alpha):
    (X, y), w = samples.table(8, 24), samples.weights("some_zero", 8)
    options = {"sample_weight": w, "standardize": standardize, "factors": 1 + np.arange(24) % 3}
    fit, solution = checks.linear(X + 10, y, alpha, **options)
    assert_close(fit.coef, solution.coef, 1e-9)


@pytest.mark.parametrize(
    ("X", "y", "coef"),
    [
        (np.c_[T, 3 * T], 10 * T, [0, 1, 3]),
        (np.c_[T, np.full(5, 7)], 1 + 2 * T, [1, 2, 0]),
        ([[1, 0], [1, 0], [0, 1], [0, 1]], [1, 3, 5, 7], [4, -2, 2]),
    ],
    ids=["proportional", "constant", "one_hot"],
)
def test_dependent_columns_give_the_least_norm(X, y, coef):
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_linear(X, y)
    assert_close(fit.coef, coef, 1e-13)
    assert (fit.rank, fit.status) == (2, rc.Status.RANK_DEFICIENT)


def dependent(kind, n):
    X, y = samples.table(n)
    if kind == "one_hot":
        X[:, 1:] = np.eye(3)[np.arange(n) % 3]
    else:
        X[:, 2] = {"duplicate": X[:, 1], "multiple": -1024 * X[:, 1], "constant": 0.1}.get(kind, 0)
    return X, y


@each_setting
@pytest.mark.parametrize(("n", "alpha"), [(20, 0.0), (1000, 0.0), (1000, 0.5)])
@pytest.mark.parametrize("kind", ["duplicate", "multiple", "constant", "zero", "one_hot"])
def test_dependent_columns_under_every_penalty(kind, n, alpha, setting):
    w = samples.weights("mild", n)
    fit, solution = checks.linear(*dependent(kind, n), alpha, sample_weight=w, **setting)
    assert_close(fit.coef, solution.coef, 1e-9)


@pytest.mark.parametrize("kind", ["duplicate", "constant", "one_hot"])
def test_dependent_columns_are_found_among_many_rows(kind):
    checks.linear(*dependent(kind, 100), repeats=5000)


def test_a_column_that_differs_from_a_sum_only_by_rounding_is_dependent():
    X, y = samples.table(1000, 2)
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_linear(np.c_[X, X.sum(axis=1)], y)
    assert fit.rank == 3
    exact.assert_fitted(fit.predict(np.c_[X, X.sum(axis=1)]), exact.linear(X, y))


def test_a_factor_of_zero_leaves_a_term_free():
    penalty = rc.Penalty(factors=[0, 3])
    fit = rc.fit_linear(np.eye(2), [2, 2], 1.0, penalty=penalty, fit_intercept=False)
    assert_allclose(fit.coef, [2, 0.5], rtol=1e-13)


def test_terms_start_with_the_intercept_if_there_is_one():
    X, y = samples.table(20, 2)
    assert rc.fit_linear(X, y).terms == ("1", "x0", "x1")
    assert rc.fit_linear(X, y, fit_intercept=False).terms == ("x0", "x1")


def test_a_nan_in_any_column_follows_nan_policy():
    X, y = samples.table(600)
    X[[41, 300, 599], [2, 0, 3]] = np.nan
    with pytest.raises(ValueError, match=r"X\[41, 2\] is nan"):
        rc.fit_linear(np.asfortranarray(X), y)
    fit, _ = checks.linear(X, y, nan_policy="omit")
    assert_array_equal(np.flatnonzero(np.isnan(fit.predict(X))), [41, 300, 599])


def test_one_masked_entry_leaves_out_its_row():
    X, y = samples.table(600)
    gaps = samples.with_gaps(X, 0.02)
    fit = rc.fit_linear(np.ma.array(X, mask=np.isnan(gaps)), y)
    checks.assert_matches(fit, exact.linear(gaps, y))


def test_the_wrong_shape_of_table_is_refused():
    X, y = samples.table()
    with pytest.raises(ValueError, match=r"\bX\b"):
        rc.fit_linear(X[:, :, None], y)
    with pytest.raises(ValueError, match=r"3.*4|4.*3"):
        rc.fit_linear(X, y).predict(X[:, :3])


def test_frames_name_the_terms_and_are_matched_by_name(frame):
    X, y = samples.table(50, 2)
    a, b = X.T
    fit, solution = rc.fit_linear(frame({"a": a, "b": b}), y), exact.linear(X, y)
    assert fit.terms == ("1", "a", "b")
    for each in (fit, pickle.loads(pickle.dumps(fit))):
        exact.assert_fitted(each.predict(frame({"b": b, "a": a})), solution)
        exact.assert_fitted(each.predict(X), solution)


def test_a_missing_column_is_refused_by_name(frame):
    fit = rc.fit_linear(frame({"height": T, "width": T**2}), T**3)
    with pytest.raises((ValueError, KeyError), match="width"):
        fit.predict(frame({"height": T, "depth": T}))


def test_a_frame_may_mix_dtypes(frame):
    X, y = samples.table(400)
    columns = [X[:, 0].astype("f4"), (10 * X[:, 1]).astype("i2"), X[:, 2] > 0, X[:, 3]]
    fit = rc.fit_linear(frame(dict(zip("abcd", columns, strict=True))), y)
    checks.assert_matches(fit, exact.linear(np.column_stack(columns), y))


def test_a_column_of_text_is_refused_by_name(frame):
    with pytest.raises((TypeError, ValueError), match="colour"):
        rc.fit_linear(frame({"size": T, "colour": list("rgbrg")}), T)


def test_one_row_at_the_ends_of_the_range():
    X = [[1e200, 2e200]]
    assert rc.fit_linear(X, [1.0], 1.0, sample_weight=[1e-300]).predict(X) == pytest.approx([1])
