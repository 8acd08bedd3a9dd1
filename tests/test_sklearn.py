"""The estimators keep scikit-learn's conventions, and agree with its own."""

import pickle
import tracemalloc

import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_array_equal
from scipy.sparse import csr_matrix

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
INHERITED = [name for name in ours.__all__ if name != "PolynomialRidge"]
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
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")  # On sparse X.
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)


@each_estimator
def test_column_names_are_checked_as_scikit_learn_does(model):
    pytest.importorskip("pandas")
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)


@pytest.mark.parametrize("name", INHERITED)
def test_parameters_and_tags_are_scikit_learns(name):
    model, reference = getattr(ours, name)(), getattr(theirs, name)()
    assert isinstance(model, type(reference))
    assert model.get_params() == reference.get_params()
    assert sklearn.utils.get_tags(model) == sklearn.utils.get_tags(reference)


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


LISTED = list(splitters.PredefinedSplit(np.arange(83) % 3).split())
SPLITS = {
    "number": 4,
    "in order": splitters.KFold(7),
    "shuffled": splitters.KFold(3, shuffle=True, random_state=0),
    "listed": LISTED,
    "series": splitters.TimeSeriesSplit(3, gap=2),
    "drawn": splitters.ShuffleSplit(2, train_size=40, random_state=0),
    "repeated": splitters.RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    "untested rows": splitters.PredefinedSplit(np.arange(83) % 3 - 1),
    "rows twice": [(np.append(train[1:], [test[0], train[1]]), test) for train, test in LISTED],
}


@pytest.mark.parametrize(
    ("targets", "scoring"), [(None, None), (3, "r2"), (3, "neg_mean_squared_error")]
)
@pytest.mark.parametrize("cv", [None, *SPLITS.values()], ids=["default", *SPLITS])
def test_ridge_scores_agree_with_scikit_learn(cv, targets, scoring):
    X, y, _ = problem(targets=targets)
    options = {"alphas": ALPHAS[4::3], "cv": cv, "scoring": scoring}
    model, reference = (m.RidgeCV(**options).fit(X, y) for m in (ours, theirs))
    assert_agree(model, reference, X, ["alpha_", "best_score_"])
    assert model.fit_ is not None


@each_intercept
@pytest.mark.parametrize("cv", [3, SPLITS["series"]], ids=["folds", "series"])
def test_weights_count_in_the_scores_of_folds(cv, fit_intercept):
    data, options = problem(weights="mild"), {"cv": cv, "fit_intercept": fit_intercept}
    with sklearn.config_context(enable_metadata_routing=True):  # Without it, 1.6 ignores them.
        model, reference = (m.RidgeCV(**options).fit(*data) for m in (ours, theirs))
    assert_agree(model, reference, data[0], ["alpha_", "best_score_"])


@each_weighting
@pytest.mark.parametrize(("alphas", "fit_intercept"), [(20, True), (20, False), ([0.01, 1], True)])
@pytest.mark.parametrize("cv", [None, *SPLITS.values()], ids=["default", *SPLITS])
def test_lasso_search_agrees_with_scikit_learn(cv, alphas, fit_intercept, weights):
    data = problem(weights=weights)
    options = {"alphas": alphas, "cv": cv, "fit_intercept": fit_intercept}
    renamed = {"alphas": None, "n_alphas": alphas} if COUNTS_APART and alphas == 20 else {}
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


@pytest.mark.parametrize("held", [np.asarray, csr_matrix], ids=["dense", "sparse"])
@pytest.mark.parametrize("name", ["RidgeCV", "LassoCV"])
def test_a_splitter_asks_for_its_groups_itself(name, held):
    (X, y, _), groups, cv = problem(), np.arange(83) // 9, splitters.GroupKFold(3)
    options = {"alphas": ALPHAS[:9:2]} | (CONVERGED if name == "LassoCV" else {})
    reference = getattr(theirs, name)(cv=list(cv.split(X, y, groups)), **options).fit(held(X), y)
    model = getattr(ours, name)(cv=cv, **options)
    assert_agree(model.fit(held(X), y, groups=groups), reference, X, ["alpha_"])
    assert model.cv is cv
    with sklearn.config_context(enable_metadata_routing=True):
        assert_agree(make_pipeline(model).fit(held(X), y, groups=groups)[0], reference, X)


@pytest.mark.parametrize("name", ["RidgeCV", "LassoCV"])
def test_a_search_keeps_its_record(name):
    X, y, _ = problem()
    model = getattr(ours, name)(alphas=ALPHAS[::-1], cv=splitters.TimeSeriesSplit()).fit(X, y)
    selection, best = model.fit_.selection, ALPHAS[::-1].tolist().index(model.alpha_)
    assert selection.fold_scores.shape == (16, 5)
    assert_close(selection.scores, selection.fold_scores.mean(axis=1))
    assert_close(selection.coefs[best], model.fit_.coef)


def test_folds_choose_an_alpha_for_each_target():
    X, y, _ = problem(targets=3)
    model = ours.RidgeCV(ALPHAS[::3], cv=3, alpha_per_target=True).fit(X, y)
    alone = [theirs.RidgeCV(ALPHAS[::3], cv=3).fit(X, column) for column in y.T]
    assert len(set(model.alpha_)) > 1
    for name in ("alpha_", "best_score_", "coef_"):
        assert_close(getattr(model, name), [getattr(each, name) for each in alone], 1e-8)


def test_splits_of_one_row_have_no_r2_and_are_scored_by_their_error():
    X, y, _ = problem(20)
    model = ours.RidgeCV(ALPHAS, cv=splitters.LeaveOneOut()).fit(X, y)
    assert_agree(model, theirs.RidgeCV(ALPHAS).fit(X, y), X, ["alpha_", "best_score_"])


@pytest.mark.parametrize("shape", [(40, 5), (12, 30)])
def test_a_fold_of_constant_y_scores_as_in_scikit_learn(shape):
    X, y, _ = problem(*shape)
    y[: len(y) // 4] = 0.25
    model, reference = (m.RidgeCV(ALPHAS[::5], cv=4).fit(X, y) for m in (ours, theirs))
    assert_agree(model, reference, X, ["alpha_", "best_score_"])


@pytest.mark.parametrize("scale", [1e-200, 1e200])
@pytest.mark.parametrize("scoring", [None, "neg_mean_squared_error"])
def test_the_choice_does_not_depend_on_the_scale_of_y(scoring, scale):
    X, y, _ = problem()
    model = ours.RidgeCV(ALPHAS, cv=3, scoring=scoring)
    assert clone(model).fit(X, y * scale).alpha_ == model.fit(X, y).alpha_ > ALPHAS[0]


@pytest.mark.parametrize("kind", [ours.RidgeCV, ours.LassoCV])
def test_splits_without_weight_are_left_out_unless_all_are(kind):
    (X, y, _), rows = problem(), np.arange(83)
    splits = [(rows[:40], rows[40:60]), (rows[:40], rows[60:])]
    model = kind(alphas=ALPHAS, cv=splits)
    expected = kind(alphas=ALPHAS, cv=splits[:1]).fit(X[:60], y[:60]).coef_
    assert_close(model.fit(X, y, rows < 60).coef_, expected)
    with pytest.raises(np.linalg.LinAlgError, match="some split has weight"):
        model.fit(X, y, rows < 40)


@each_weighting
@each_intercept
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.parametrize("shape", [(83, 5), (700, 5), (12, 30)])
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
def test_least_squares_agrees_with_scikit_learn(shape, targets, fit_intercept, weights):
    data = problem(*shape, targets, weights)
    model, reference = (
        m.LinearRegression(fit_intercept=fit_intercept).fit(*data) for m in (ours, theirs)
    )
    used = len(model.singular_)  # Rows of zero weight add only zeros.
    reference.singular_ = reference.singular_[:used]
    assert_agree(model, reference, data[0], ["rank_", "singular_"])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("LinearRegression", {}),
        ("Ridge", {"tol": 1e-14}),
        ("Lasso", {"alpha": 0.1, **CONVERGED}),
        ("ElasticNet", {"alpha": 0.1, **CONVERGED}),
        ("LassoCV", {"alphas": [0.01, 0.1, 1], **CONVERGED}),
        ("ElasticNetCV", {"alphas": [0.01, 0.1, 1], **CONVERGED}),
    ],
)
@pytest.mark.parametrize("rows", [83, 700])
def test_positive_coefficients_agree_with_scikit_learn(rows, name, options):
    X, y, weight = problem(rows, weights="mild")
    y = y + X @ [3, -3, 3, -3, 3]
    model, reference = (getattr(m, name)(positive=True, **options) for m in (ours, theirs))
    assert_close(model.fit(X, y, weight).coef_, reference.fit(X, y, weight).coef_, 1e-6)
    assert model.coef_.min() == 0 < model.coef_.max() and model.fit_ is not None


def test_positive_candidates_start_where_no_term_is_left():
    X, y, _ = problem()
    y = y + X @ [3, -30, 3, -3, 3]
    ceiling = max((y - y.mean()) @ X) / len(y)
    assert_close(ours.LassoCV(positive=True).fit(X, y).alphas_[0], ceiling)


@each_weighting
@pytest.mark.parametrize("cv", [3, splitters.TimeSeriesSplit(3)], ids=["folds", "series"])
@pytest.mark.parametrize(
    "options",
    [{}, {"l1_ratio": [0.2, 1]}, {"l1_ratio": [0.5, 0], "alphas": [0.01, 1, 0.1]}],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*(l1 regularization|did not converge)")
def test_elastic_net_search_agrees_with_scikit_learn(options, cv, weights):
    data = problem(weights=weights)
    options = options | {"cv": cv, "tol": 1e-13, "max_iter": 1000}
    model, reference = (m.ElasticNetCV(**options).fit(*data) for m in (ours, theirs))
    assert_agree(model, reference, data[0], ["alpha_", "alphas_", "mse_path_", "l1_ratio_"])


def test_options_of_iterative_solvers_change_nothing():
    X, y, _ = problem()
    steering = {"max_iter": 1, "tol": 1e3, "random_state": 0, "copy_X": False}
    for model, more in [
        (ours.Ridge(), {"solver": "sag"}),
        (ours.Lasso(0.1), {"selection": "random", "warm_start": True, "precompute": True}),
        (ours.ElasticNetCV(), {"n_jobs": 2, "verbose": 1}),
    ]:
        expected = model.fit(X, y).coef_
        assert_array_equal(model.set_params(**steering, **more).fit(X, y).coef_, expected)


@pytest.mark.parametrize("name", INHERITED)
def test_sparse_input_is_left_to_scikit_learn(name):
    X, y, _ = problem()
    model, reference = (getattr(m, name)() for m in (ours, theirs))
    dense = model.fit(X, y).predict(X)
    assert_close(model.predict(csr_matrix(X)), dense)
    assert_agree(model.fit(csr_matrix(X), -y), reference.fit(csr_matrix(X), -y), X)
    assert model.fit_ is None and model.score(X, y) == reference.score(X, y)
    assert_array_equal(model.fit(X, y).predict(X), dense)
    assert_array_equal(model.coef_, model.fit_.coef[1:])


@pytest.mark.parametrize(
    "options",
    [
        {"scoring": lambda model, X, y: -np.abs(model.predict(X) - y).max()},
        {"scoring": "neg_median_absolute_error", "cv": 3},
        {"store_cv_results": True},
    ],
)
def test_other_scores_are_left_to_scikit_learn_without_the_masked_rows(options):
    X, y, _ = problem()
    reference = theirs.RidgeCV(**options).fit(X[9:], y[9:])
    model = ours.RidgeCV(**options).fit(X, np.ma.array(y, mask=np.arange(83) < 9))
    assert_agree(model, reference, X, ["alpha_", "best_score_"])
    assert model.fit_ is None


@pytest.mark.parametrize("dtype", ["float64", "float32", "int64", "bool"])
def test_frames_may_have_sparse_columns(dtype):
    pd = pytest.importorskip("pandas")
    X, y, _ = problem()
    dense = pd.DataFrame(X > 1).astype(dtype)
    expected, sparse = theirs.Ridge().fit(X > 1, y).coef_, pd.SparseDtype(dtype, dense[0].min())
    assert_close(ours.Ridge().fit(dense.astype({0: sparse}), y).coef_, expected)
    assert ours.Ridge().fit(dense.astype(sparse), y).fit_ is None


def test_cutoffs_and_sparse_positive_solutions_are_left_to_scikit_learn():
    X, y, _ = problem(12, 30)
    cutoff = [{"tol": 0.3}] * hasattr(theirs.LinearRegression(), "tol")
    for options in [{"positive": True}, *cutoff]:
        model, reference = (m.LinearRegression(**options).fit(X, y) for m in (ours, theirs))
        assert_agree(model, reference, X)
        assert model.fit_ is None


def test_partial_fit_cannot_go_on_from_scikit_learns_fit():
    X, y, _ = problem()
    with pytest.raises(ValueError, match="cannot go on"):
        ours.Ridge().fit(X, y).fit(csr_matrix(X), y).partial_fit(X, y)


@each_estimator
def test_changed_coefficients_are_used_until_the_next_fit(model):
    X, y, _ = problem(columns=2)
    model = clone(model).set_params(**{"alpha": 0.01} if hasattr(model, "alpha") else {})
    fitted, slope = model.fit(X, y).predict(X), model.coef_[0]
    assert_array_equal(model.predict(X), fitted)
    model.coef_[0] = 0
    assert_close(pickle.loads(pickle.dumps(model)).predict(X), fitted - slope * X[:, 0])
    assert_close(model.score(X, fitted - slope * X[:, 0]), 1)
    model.fit(X, y).intercept_ += 1
    assert_close(model.predict(X), fitted + 1)
    assert_array_equal(model.fit(X, y).predict(X), fitted)


def test_coefficients_can_be_set_without_a_fit():
    model = ours.Ridge()
    assert not hasattr(model, "coef_")
    model.coef_, model.intercept_ = np.array([1.0, 2.0]), 3.0
    assert model.predict([[10, 100]]) == [213]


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


@pytest.fixture(scope="module")
def large_table():
    X, y = samples.table(100_000, 12)
    return np.hstack([X, X**2, X**3]), y


@each_estimator
@pytest.mark.parametrize("kind", ["float64", "float32", "int16", "pandas", "polars"])
def test_large_inputs_are_not_copied(model, kind, large_table):
    X, y = large_table
    X = X[:, :4].copy() if isinstance(model, ours.PolynomialRidge) else X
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
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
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
        (ours.LassoCV(cv=[]), "no splits"),
        (ours.ElasticNetCV(l1_ratio=0), "l1_ratio=0"),
        (ours.ElasticNetCV(l1_ratio=[0.5, 2]), "l1_ratio"),
        (ours.Ridge(solver="best"), "solver"),
        (ours.LinearRegression(positive="no"), "positive"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises((TypeError, ValueError), match=message):
        model.fit(*problem())
