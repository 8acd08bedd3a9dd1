"""Cross-validation from merged summaries scores as refitting from the rows does."""

import numpy as np
import pytest
import refit
import samples
from checks import assert_close
from scipy.stats import chisquare
from sklearn.linear_model import LassoCV, RidgeCV
from sklearn.model_selection import PredefinedSplit

import ridgecore as rc

pytestmark = pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")
ALPHAS = [3.0, 0.0, 1e-4]
ratios = pytest.mark.parametrize("l1_ratio", [0.0, 0.5, 1.0])


@pytest.mark.parametrize("kind", samples.X_KINDS)
@pytest.mark.parametrize("l1_ratio", [0.0, 1.0])
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
def test_scores_are_those_of_refitting_however_x_is_spread(kind, l1_ratio):
    refit.assert_scores(*samples.curve(kind, 31), 6, ALPHAS, 3, l1_ratio=l1_ratio)


@ratios
@pytest.mark.parametrize("penalty", refit.PENALTIES)
@pytest.mark.parametrize("weights", ["none", "some_zero"])
def test_scores_are_those_of_refitting_for_every_penalty(penalty, weights, l1_ratio):
    options = {**refit.PENALTIES[penalty], "sample_weight": samples.weights(weights, 34)}
    refit.assert_scores(*samples.table(34, 4), 1, ALPHAS, 4, l1_ratio=l1_ratio, **options)


@ratios
@pytest.mark.parametrize(("rows", "columns", "degree"), [(11, 20, 1), (40, 2, 3)])
def test_wide_tables_and_surfaces_score_as_refitting(rows, columns, degree, l1_ratio):
    refit.assert_scores(*samples.table(rows, columns), degree, [2.0, 0.01], 3, l1_ratio=l1_ratio)


@pytest.mark.parametrize("labels", [np.repeat([7, -2, 4], [5, 16, 9]), np.array(list("bacab" * 6))])
def test_each_labelled_fold_counts_equally_and_in_sorted_order(labels):
    x, y = samples.curve("sorted", 30)
    w = samples.weights("wide", 30)
    found = refit.assert_scores(x, y, 3, ALPHAS, labels, sample_weight=w)
    expected = [np.divide(*refit.fold_errors(x, y, 3, a, labels, sample_weight=w)) for a in ALPHAS]
    np.testing.assert_allclose(found.selection.fold_scores, expected, rtol=1e-8)


def test_a_fold_with_as_many_rows_as_terms_and_a_constant_column():
    X, y = samples.table(12, 3)
    X[:, 1] = 7
    refit.assert_scores(X, y, 1, [2.0, 0.01], 3)


def test_a_labelled_fold_without_usable_rows_is_skipped():
    x, y = samples.curve("uniform", 40)
    labels = np.arange(40) % 4
    y[labels == 1] = np.nan
    found = rc.fit_polynomial(x, y, 3, rc.Grid(ALPHAS), cv=labels, nan_policy="omit").selection
    assert_close(found.scores, [refit.score(x, y, 3, alpha, labels) for alpha in ALPHAS])
    assert np.isnan(found.fold_scores[:, 1]).all()


@pytest.mark.parametrize("cv", [5, None])
@pytest.mark.parametrize("gap", ["nan", "mask", "weight"])
def test_folds_count_only_usable_rows(gap, cv):
    X, y = samples.table(600, 3)
    unused = np.arange(600) % 5 != 1
    given, options = {
        "nan": (np.where(unused, np.nan, y), {"nan_policy": "omit"}),
        "mask": (np.ma.array(y, mask=unused), {}),
        "weight": (y, {"sample_weight": 1.0 * ~unused}),
    }[gap]
    fit = rc.fit_linear(X, given, rc.Grid(ALPHAS), penalty="lasso", cv=cv, **options)
    expected = [refit.score(X[~unused], y[~unused], 1, a, cv, l1_ratio=1) for a in ALPHAS]
    assert_close(fit.selection.scores, expected)


@pytest.mark.parametrize("cv", [3, None])
def test_dealing_rows_honours_the_policy_for_nan(cv):
    x, y = samples.curve("uniform", 40)
    Y, options = np.column_stack([y, y]), {"cv": cv, "sample_weight": np.ones(40)}
    Y[7, 1] = np.nan
    fit = rc.fit_polynomial(x, Y, 2, "auto", penalty="lasso", nan_policy="propagate", **options)
    assert fit.status.tolist() == [rc.Status.OK, rc.Status.NAN]
    with pytest.raises(ValueError, match=r"y\[7, 1\] is nan"):
        rc.fit_polynomial(x, Y, 2, "auto", penalty="lasso", **options)
    Y[7, 1] = np.inf
    with pytest.raises(ValueError, match=r"y\[7, 1\] is inf"):
        rc.fit_polynomial(x, Y, 2, "auto", penalty="lasso", nan_policy="omit", **options)


@pytest.mark.parametrize("cv", [3, None])
def test_long_fits_keep_their_folds_for_any_workers(cv):
    X, y = samples.table(300_001, 2)
    y = samples.with_gaps(y)
    options = {"penalty": "lasso", "nan_policy": "omit"}
    one, many, labelled = (
        rc.fit_linear(X, y, rc.Grid(ALPHAS), cv=folds, workers=workers, **options).selection
        for folds, workers in [(cv, 1), (cv, 3), (refit.dealt_labels(X, y, cv), 1)]
    )
    np.testing.assert_array_equal(one.fold_scores, many.fold_scores)
    assert_close(one.fold_scores, labelled.fold_scores)


def test_the_default_folds_are_balanced_and_have_no_period():
    labels = refit.dealt_labels(np.zeros(20_003), np.zeros(20_003), None)
    assert np.ptp(np.bincount(labels)) == 1
    for period in range(2, 60):
        assert all(chisquare(np.bincount(labels[k::period])).pvalue > 1e-6 for k in range(period))


@pytest.mark.parametrize("cv", [5, None])
def test_interleaved_groups_each_get_all_folds(cv):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    y = X @ [3, -2, 1] + rng.normal(size=3000)
    fit = rc.fit_linear(X, y, "auto", penalty="lasso", cv=cv, groups=np.arange(3000) % 10)
    assert np.abs(fit.coef - [0, 3, -2, 1]).max() < 0.3
    assert np.isfinite(fit.selection.scores).all()


def test_the_default_folds_do_not_hold_out_whole_weekdays():
    days = np.eye(5)[np.arange(500) % 5]
    y = days @ [5, -3, 0, 2, -4] + np.random.default_rng(0).normal(size=500)
    fit = rc.fit_linear(days[:, 1:], y, "auto", penalty="lasso")
    assert np.abs(fit.predict(np.eye(5)[:, 1:]) - [5, -3, 0, 2, -4]).max() < 0.4


def test_as_many_folds_as_rows_is_leave_one_out():
    x, y = samples.curve("years", 12)
    scores = rc.fit_polynomial(x, y, 3, rc.Grid(ALPHAS), cv=12).selection.scores
    assert_close(scores, [refit.score(x, y, 3, alpha, "loo") for alpha in ALPHAS])


@pytest.mark.parametrize("labelled", [False, True])
def test_each_group_counts_its_own_rows_or_keeps_their_labels(labelled):
    x, y = samples.curve("uniform", 90)
    groups, labels = np.random.default_rng(0).integers(3, size=90), np.arange(90) % 4
    fit = rc.fit_polynomial(x, y, 3, rc.Grid(ALPHAS), cv=labels if labelled else 4, groups=groups)
    for label, scores in enumerate(fit.selection.scores):
        rows = groups == label
        cv = labels[rows] if labelled else 4
        assert_close(scores, [refit.score(x[rows], y[rows], 3, alpha, cv) for alpha in ALPHAS])


def test_ridge_agrees_with_scikit_learn():
    X, y = samples.table(5003, 30, noise=10)
    alphas, folds = np.geomspace(1, 1e4, 9), PredefinedSplit(np.arange(5003) % 5)
    peer = RidgeCV(alphas, cv=folds, scoring="neg_mean_squared_error").fit(X, y)
    fit = rc.fit_linear(X, y, rc.Grid(alphas), cv=5)
    assert fit.alpha == peer.alpha_
    assert_close(fit.selection.scores.min(), -peer.best_score_)
    assert_close(fit.coef, [peer.intercept_, *peer.coef_])


def test_the_lasso_agrees_with_scikit_learn_and_defaults_to_five_folds():
    X, y = samples.table(203, 12, noise=3)
    alphas, folds = np.geomspace(2, 1e-3, 15), PredefinedSplit(refit.dealt_labels(X, y, None))
    peer = LassoCV(alphas=alphas, cv=folds, tol=1e-14).fit(X, y)
    fit = rc.fit_linear(X, y, rc.Grid(203 * alphas), penalty="lasso")
    assert fit.alpha == 203 * peer.alpha_
    assert_close(fit.selection.fold_scores, peer.mse_path_)
    assert_close(fit.coef, [peer.intercept_, *peer.coef_])


@pytest.mark.parametrize(
    ("cv", "error"),
    [
        (1, ValueError),
        (21, ValueError),
        (10**15, ValueError),
        ("kfold", ValueError),
        (2.5, TypeError),
        (True, TypeError),
        ([0] * 20, ValueError),
        ([0, 1], ValueError),
        ([0, 1] * 9 + [0, np.nan], ValueError),
    ],
)
def test_unusable_folds_are_refused_by_name(cv, error):
    with pytest.raises(error, match="cv"):
        rc.fit_polynomial(*samples.curve(n=20), 2, "auto", cv=cv)


def test_too_few_rows_for_the_default_folds_say_where_the_folds_come_from():
    with pytest.raises(ValueError, match="5 folds by default, but there are only 4 row"):
        rc.fit_polynomial([0, 1, 2, 3], [1, 3, 2, 5], 2, "auto", penalty="lasso")
