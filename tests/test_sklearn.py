"""The estimators keep scikit-learn's conventions, and agree with its own."""

import pickle
import tracemalloc

import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_array_equal

import ridgecore as rc

pytest.importorskip("sklearn")

import sklearn  # noqa: E402
from sklearn import linear_model as theirs  # noqa: E402
from sklearn import model_selection as splitters  # noqa: E402
from sklearn.base import clone  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import PolynomialFeatures, StandardScaler  # noqa: E402
from sklearn.utils import estimator_checks  # noqa: E402

from ridgecore import sklearn as ours  # noqa: E402

ESTIMATORS = [getattr(ours, name)() for name in ours.__all__]
CONVERGED = {"tol": 1e-13, "max_iter": 100_000}
COUNTS_APART = sklearn.__version__.startswith("1.6.")  # Its LassoCV has n_alphas for a number.
ALPHAS = np.geomspace(1e-2, 1e3, 16)
each_estimator = pytest.mark.parametrize("model", ESTIMATORS, ids=ours.__all__)
each_weighting = pytest.mark.parametrize("weights", ["none", "counts"])
each_intercept = pytest.mark.parametrize("fit_intercept", [True, False])


def problem(n=83, columns=5, targets=None, weights="none"):
    X, y = samples.table(n, columns, noise=1.5)
    if targets:
        noise = np.random.default_rng(0).normal(size=(n, targets))
        y = y[:, None] + noise * 4 * np.arange(targets)
    return X + 1, y, samples.weights(weights, n)


def assert_agree(model, reference, X, attributes=()):
    for name in ("coef_", "intercept_", "n_features_in_", *attributes):
        assert_close(getattr(model, name), getattr(reference, name), 1e-8)
    assert_close(model.predict(X), reference.predict(X), 1e-8)


@estimator_checks.parametrize_with_checks(ESTIMATORS)
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


@each_estimator
def test_column_names_are_checked_as_scikit_learn_does(model):
    pytest.importorskip("pandas")
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.parametrize("name", ["Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet"])
def test_parameters_have_scikit_learns_names_and_defaults(name):
    defaults = getattr(theirs, name)().get_params()
    if COUNTS_APART and name == "LassoCV":
        defaults["alphas"] = defaults["n_alphas"]
    assert getattr(ours, name)().get_params().items() <= defaults.items()


@each_weighting
@each_intercept
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize("shape", [(83, 5), (700, 5), (12, 30)])
@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet"])
def test_fits_agree_with_scikit_learn(name, shape, targets, fit_intercept, weights):
    data, options = problem(*shape, targets, weights), {"fit_intercept": fit_intercept}
    reference = getattr(theirs, name)(0.2, **options, **CONVERGED).fit(*data)
    assert_agree(getattr(ours, name)(0.2, **options).fit(*data), reference, data[0])


@pytest.mark.parametrize(("alpha", "targets"), [([1, 30, 900], 3), ([30], 3), ([30], None)])
def test_ridge_takes_an_alpha_per_target(alpha, targets):
    X, y, _ = problem(targets=targets)
    assert_agree(ours.Ridge(alpha).fit(X, y), theirs.Ridge(np.array(alpha)).fit(X, y), X)


@each_intercept
@pytest.mark.parametrize("targets", [None, 1, 2])
@pytest.mark.parametrize(("columns", "degree"), [(1, 1), (1, 4), (3, 1), (3, 3)])
def test_polynomial_ridge_agrees_with_expanded_features(columns, degree, targets, fit_intercept):
    X, y, weight = problem(83, columns, targets, "mild")
    terms = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    reference = theirs.Ridge(fit_intercept=fit_intercept).fit(terms, y, weight)
    model = ours.PolynomialRidge(degree, fit_intercept=fit_intercept).fit(X, y, weight)
    assert_close(model.coef_, reference.coef_, 1e-8)
    assert_close(model.intercept_, reference.intercept_, 1e-8)
    assert_close(model.predict(X), reference.predict(terms), 1e-8)


def test_far_from_zero_predictions_are_exact_and_only_the_coefficients_warn():
    x, y = samples.curve("unix_time")
    model = ours.PolynomialRidge(6, alpha=0).fit(x[:, None], y)
    exact.assert_fitted(model.predict(x[:, None]), exact.polynomial(x, y, 6))
    with pytest.warns(rc.PrecisionWarning):
        assert model.coef_.shape == (6,)


def test_small_fits_have_the_extra_digits():
    X, y = samples.table(60, 4, kappa=1e7)
    assert_close(ours.Ridge(0).fit(X, y).coef_, exact.linear(X, y).coef[1:], 1e-13)


@each_weighting
@each_intercept
@pytest.mark.parametrize("per_target", [False, True])
@pytest.mark.parametrize("targets", [None, 1, 3])
def test_leave_one_out_agrees_with_scikit_learn(targets, per_target, fit_intercept, weights):
    data = problem(targets=targets, weights=weights)
    options = {"fit_intercept": fit_intercept, "alpha_per_target": per_target}
    model, reference = (m.RidgeCV(ALPHAS, **options).fit(*data) for m in (ours, theirs))
    reference.best_score_ = np.squeeze(reference.best_score_)  # One column, but alpha_ is a number.
    assert_agree(model, reference, data[0], ["alpha_", "best_score_"])


SPLITS = {
    "number": 4,
    "in order": splitters.KFold(7),
    "shuffled": splitters.KFold(3, shuffle=True, random_state=0),
    "listed": list(splitters.PredefinedSplit(np.arange(83) % 3).split()),
}


@pytest.mark.parametrize("targets", [None, 3])
@pytest.mark.parametrize("cv", SPLITS.values(), ids=SPLITS)
def test_ridge_folds_agree_with_scikit_learn(cv, targets):
    X, y, _ = problem(targets=targets)
    reference = theirs.RidgeCV(ALPHAS[::3], cv=cv, scoring="neg_mean_squared_error").fit(X, y)
    model = ours.RidgeCV(ALPHAS[::3], cv=cv).fit(X, y)
    assert_agree(model, reference, X, ["alpha_", "best_score_"])


@each_weighting
@each_intercept
@pytest.mark.parametrize("alphas", [100, [0.01, 1.0, 0.1]])
@pytest.mark.parametrize("cv", [None, *SPLITS.values()], ids=["default", *SPLITS])
def test_lasso_search_agrees_with_scikit_learn(cv, alphas, fit_intercept, weights):
    data = problem(weights=weights)
    options = {"alphas": alphas, "cv": cv, "fit_intercept": fit_intercept}
    renamed = {"alphas": None, "n_alphas": alphas} if COUNTS_APART and alphas == 100 else {}
    reference = theirs.LassoCV(**options | renamed, **CONVERGED).fit(*data)
    model = ours.LassoCV(**options).fit(*data)
    assert_agree(model, reference, data[0], ["alpha_", "alphas_", "mse_path_"])


def test_groups_reach_the_splitter_directly_and_through_routing():
    (X, y, _), groups, cv = problem(), np.arange(83) // 9, splitters.GroupKFold(3)
    reference = theirs.LassoCV(cv=list(cv.split(X, y, groups)), **CONVERGED).fit(X, y)
    assert_agree(ours.LassoCV(cv=cv).fit(X, y, groups=groups), reference, X, ["mse_path_"])
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(ours.LassoCV(cv=cv).set_fit_request(groups=True))
        assert_agree(pipeline.fit(X, y, groups=groups)[0], reference, X, ["mse_path_"])


@pytest.mark.parametrize(
    "cv",
    [
        splitters.ShuffleSplit(random_state=0),
        splitters.TimeSeriesSplit(),
        splitters.RepeatedKFold(n_repeats=2, random_state=0),
        splitters.PredefinedSplit(np.arange(83) % 3 - 1),
        [(train[1:], test) for train, test in SPLITS["listed"]],
        [(np.append(train[1:], test[0]), test) for train, test in SPLITS["listed"]],
        [(np.append(train, train[0]), test) for train, test in SPLITS["listed"]],
    ],
)
@pytest.mark.parametrize("kind", [ours.RidgeCV, ours.LassoCV])
def test_splits_that_are_no_partition_are_refused(kind, cv):
    with pytest.raises(ValueError, match="must partition the rows"):
        kind(cv=cv).fit(*problem())


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
@pytest.mark.parametrize("targets", [None, 2])
@pytest.mark.parametrize("degree", [1, 2])
def test_partial_fits_add_up_to_one_fit(degree, targets, first):
    X, y, weight = problem(400, 3, targets, "mild")
    model = ours.Ridge() if degree == 1 else ours.PolynomialRidge()
    getattr(model, first)(X[:50], y[:50], weight[:50])
    model = pickle.loads(pickle.dumps(model))
    for rows in (slice(50, 51), slice(51, None)):
        model.set_params(alpha=3.0).partial_fit(X[rows], y[rows], weight[rows])
    terms = PolynomialFeatures(degree, include_bias=False).fit_transform(X)
    assert_close(model.coef_, theirs.Ridge(3.0).fit(terms, y, weight).coef_)
    assert_close(model.fit(X[:300], y[:300]).coef_, theirs.Ridge(3).fit(terms[:300], y[:300]).coef_)


@pytest.mark.parametrize("change", [{"alpha": [1, 2]}, {"degree": 3}, {"fit_intercept": "no"}])
def test_a_partial_fit_that_fails_adds_nothing(change):
    X, y, _ = problem()
    model = ours.PolynomialRidge().partial_fit(X, y)
    before = model.get_params()
    with pytest.raises((TypeError, ValueError), match=next(iter(change))):
        model.set_params(**change).partial_fit(X, y)
    assert model.set_params(**before).partial_fit(X, y).fit_.n_samples == 2 * len(y)


def test_searches_of_pipelines_in_two_processes_agree_with_scikit_learn():
    X, y, _ = problem()

    def search(module, converged):
        models = [module.Ridge(), module.RidgeCV()]
        models += [module.Lasso(0.1, **converged), module.ElasticNet(0.1, **converged)]
        models += [module.LassoCV(**converged)]
        expanded = make_pipeline(PolynomialFeatures(include_bias=False), theirs.Ridge())
        models += [ours.PolynomialRidge() if module is ours else expanded]
        pipeline = make_pipeline(StandardScaler(), module.Ridge())
        grid = splitters.GridSearchCV(pipeline, {"ridge": models}, n_jobs=2, error_score="raise")
        return grid.fit(X, y).cv_results_["mean_test_score"]

    assert_close(search(ours, {}), search(theirs, CONVERGED), 1e-8)


@each_estimator
@pytest.mark.parametrize("kind", ["pandas", "nullable", "numbered", "polars"])
def test_frames_give_the_fit_of_their_values_and_rows_match_by_position(model, kind):
    X, y, weight = problem(columns=3, weights="counts")
    X[:, 1], X[:, 2] = X[:, 1].round(), X[:, 2] > 1
    columns = {"a": X[:, 0], "b": X[:, 1].astype(int), "c": X[:, 2].astype(bool)}
    expected = clone(model).set_params(**{"alpha": 0.1} if hasattr(model, "alpha") else {})
    model, expected = clone(expected), expected.fit(X, y, weight).predict(X)
    if kind == "polars":
        frame = pytest.importorskip("polars").DataFrame(columns)
    else:
        pd = pytest.importorskip("pandas")
        frame, y = pd.DataFrame(columns, index=np.arange(83.0)[::-1]), pd.Series(y)
        frame = frame.convert_dtypes() if kind == "nullable" else frame
        frame = frame.set_axis([2, 0, 1], axis=1) if kind == "numbered" else frame
    assert_close(model.fit(frame, y, weight).predict(frame), expected)
    # scikit-learn 1.6 finds no names in the frames of recent versions of Polars.
    named = kind != "numbered" and hasattr(theirs.Ridge().fit(frame, y), "feature_names_in_")
    assert list(getattr(model, "feature_names_in_", [])) == ["a", "b", "c"] * named


@each_estimator
@pytest.mark.parametrize("kind", ["float64", "float32", "int16", "pandas", "polars"])
def test_large_inputs_are_not_copied(model, kind):
    X, y = samples.table(100_000, 12)
    X = X[:, :4] if isinstance(model, ours.PolynomialRidge) else np.hstack([X, X**2, X**3])
    if kind in ("pandas", "polars"):
        columns = {f"c{j}": column.astype(f"f{4 << j % 2}") for j, column in enumerate(X.T)}
        data = pytest.importorskip(kind).DataFrame(columns)
    else:
        data = (X * 10).astype(kind)
    model = clone(model).fit(data[:1000], y[:1000])
    tracemalloc.start()
    try:
        model.fit(data, y).predict(data)
        assert tracemalloc.get_traced_memory()[1] < X.nbytes / 3
    finally:
        tracemalloc.stop()


@each_estimator
@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(("position", "name"), [(0, "X"), (1, "y"), (2, "sample_weight")])
def test_bad_values_get_scikit_learns_errors(model, position, name, value):
    data = problem(weights="mild")
    data[position][40] = value
    with pytest.raises(ValueError, match=f"Input {name} contains"):
        clone(model).fit(*data)


@each_estimator
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_nulls_get_scikit_learns_error(model, library):
    frame = pytest.importorskip(library).DataFrame({"a": [*range(19), None], "b": [0.5, 1] * 10})
    with pytest.raises(ValueError, match="Input X contains NaN"):
        clone(model).fit(frame.convert_dtypes() if library == "pandas" else frame, np.arange(20))


@each_estimator
def test_nan_is_refused_in_predict_even_where_its_coefficient_is_zero(model):
    X, y, _ = problem()
    X[:, 3] = 0
    model = clone(model).fit(X, y)
    X[7, 3] = np.nan
    with pytest.raises(ValueError, match="Input X contains NaN"):
        model.predict(X)


@each_estimator
def test_a_number_weighs_every_row_and_negative_weights_are_refused(model):
    X, y, _ = problem()
    expected = clone(model).fit(X, y, np.full(83, 3.0)).coef_
    assert_array_equal(clone(model).fit(X, y, 3).coef_, expected)
    with pytest.raises(ValueError, match="Negative.*sample_weight"):
        clone(model).fit(X, y, -1)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ours.Ridge(-1), "alpha is -1"),
        (ours.Ridge("auto"), "alpha"),
        (ours.Lasso(-2), "alpha is -2"),
        (ours.ElasticNet(l1_ratio=2), "l1_ratio"),
        (ours.PolynomialRidge(2.5), "degree"),
        (ours.RidgeCV([1, -3]), r"alphas\[1\] is -3"),
        (ours.RidgeCV([]), "at least one"),
        (ours.RidgeCV(cv=84), "n_splits=84"),
        (ours.LassoCV(alphas=0), "alphas"),
        (ours.LassoCV(eps=0), "eps"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(*problem())
