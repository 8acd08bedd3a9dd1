"""Single fits of polynomials in several variables."""

import checks
import exact
import numpy as np
import pytest
import samples
from checks import assert_close

import ridgecore as rc


def hills(n, columns):
    rng = np.random.default_rng(columns)
    X = rng.uniform(-1, 1, (n, columns))
    return X, np.sin(2 * X.sum(axis=1)) + X[:, 0] ** 2 + 0.05 * rng.normal(size=n)


@pytest.mark.parametrize(("alpha", "weights"), [(0.0, "none"), (0.3, "some_zero")])
@pytest.mark.parametrize("n", [120, 600])
@pytest.mark.parametrize(("columns", "degree"), [(1, 6), (2, 0), (2, 1), (2, 5), (3, 3), (5, 3)])
def test_coefficients_are_those_of_exact_arithmetic(columns, degree, n, alpha, weights):
    w = samples.weights(weights, n)
    fit, solution = checks.surface(*hills(n, columns), degree, alpha, sample_weight=w)
    assert_close(fit.coef, solution.coef, 1e-9)
    assert fit.degree == degree


@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize(
    "setting",
    [
        {},
        {"intercept": True},
        {"standardize": True},
        {"factors": np.arange(9) % 3},
        {"fit_intercept": False},
    ],
    ids=lambda setting: next(iter(setting), "plain"),
)
@pytest.mark.parametrize(
    ("offset", "scale"),
    [(0, 1), ([2000, -50], 1), (0, [1e-12, 1e12]), ([30, 300], [1e6, 1e-6])],
    ids=["centred", "offsets", "scales", "both"],
)
def test_accuracy_holds_under_offsets_scales_and_penalties(offset, scale, setting, alpha):
    X, y = hills(400, 2)
    checks.surface((X + offset) * scale, y, 3, alpha, **setting)


@pytest.mark.parametrize("kind", ["sorted", "years", "normal", "lognormal", "cauchy"])
def test_accuracy_holds_however_the_columns_are_spread(kind):
    X = np.c_[samples.x(kind, 500), samples.x("uniform", 500, seed=1)]
    checks.surface(X, samples.y(X[:, 0]) * X[:, 1], 3)


def test_accuracy_holds_at_a_million_rows():
    checks.surface(*hills(200, 2), 4, repeats=5000)


def test_rss_survives_a_perfect_fit():
    X, _ = hills(500, 2)
    checks.surface(X, 100 + X[:, 0] * X[:, 1] ** 2, 3, repeats=20)


def test_predict_is_accurate_at_new_points():
    X, y = hills(330, 3)
    fit, solution = checks.surface(X[:300] + 5, y[:300], 3)
    assert_close(fit.predict(X[300:] + 5), solution.predict(X[300:] + 5))


def test_rows_with_nan_are_omitted_and_predict_nan():
    X, y = hills(400, 2)
    X = samples.with_gaps(X)
    fit, _ = checks.surface(X, y, 3, nan_policy="omit")
    np.testing.assert_array_equal(np.isnan(fit.predict(X)), np.isnan(X).any(axis=1))


@pytest.mark.parametrize("alpha", [0.0, 0.1])
@pytest.mark.parametrize("kind", ["binary", "duplicate", "constant", "small_grid", "few_rows"])
def test_dependent_terms_give_the_least_norm(kind, alpha):
    X, y = hills(6 if kind == "few_rows" else 300, 2)
    X = {
        "binary": np.c_[X[:, 0], X[:, 1] > 0],
        "duplicate": X[:, [0, 0]],
        "constant": np.c_[X[:, 0], np.full(len(X), 2.0)],
        "small_grid": np.round(X) + 1,
        "few_rows": X,
    }[kind]
    fit, solution = checks.surface(X, y, 3, alpha)
    assert solution.rank < 10
    assert_close(fit.coef, solution.coef, 1e-9)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_terms_are_ordered_and_named_as_by_scikit_learn(fit_intercept):
    preprocessing = pytest.importorskip("sklearn.preprocessing")
    X, y = hills(200, 3)
    features = preprocessing.PolynomialFeatures(3, include_bias=fit_intercept).fit(X)
    fit = rc.fit_surface(X, y, 3, fit_intercept=fit_intercept)
    assert fit.terms == tuple(features.get_feature_names_out())
    assert_close(fit.coef, np.linalg.lstsq(features.transform(X), y)[0])


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_frames_name_the_terms_and_are_matched_by_name(library):
    frame = pytest.importorskip(library).DataFrame
    X, y = hills(50, 2)
    fit = rc.fit_surface(frame({"u": X[:, 0], "v": X[:, 1]}), y, 2)
    assert fit.terms == ("1", "u", "v", "u^2", "u v", "v^2")
    exact.assert_fitted(fit.predict(frame({"v": X[:, 1], "u": X[:, 0]})), exact.surface(X, y, 2))


def test_coefficients_that_cannot_reproduce_the_fit_give_a_warning():
    X, y = hills(300, 2)
    fit = rc.fit_surface(X + [3000, 0], y, 3)
    with pytest.warns(rc.PrecisionWarning, match="predict"):
        _ = fit.coef


@pytest.mark.parametrize(("variables", "degree"), [(2, 2), (2, 5), (3, 4), (5, 3), (7, 2)])
@pytest.mark.parametrize("weights", ["none", "some_zero"])
def test_many_rows_give_every_product_of_terms(instruction_set, variables, degree, weights):
    X, y = samples.table(150, variables)
    options = {"sample_weight": samples.weights(weights, 150), "repeats": np.full(150, 21)}
    fit, _ = checks.surface(X, y, degree, **options)
    assert fit.rcond > 1e-5  # So the sums were used, not replaced by a second pass.
