"""Searches for alpha and the degree: their scores, their choices and their record."""

import functools
import pickle

import exact
import numpy as np
import pytest
import refit
import samples
from checks import assert_close
from matplotlib.figure import Figure
from sklearn.linear_model import RidgeCV

import ridgecore as rc

ALPHAS = [3.0, 0.0, 1e-4]
any_edge = pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")
closed_forms = pytest.mark.parametrize("cv", [None, "gcv", "loo"])
methods = pytest.mark.parametrize("cv", [None, "gcv", "loo", 3])


def wave(x):
    return np.sin(2 * np.pi * x)


def distance_from_wave(fit):
    x = np.linspace(0, 1, 200)
    return np.sqrt(np.mean((fit.predict(x) - wave(x)) ** 2))


@any_edge
@closed_forms
@pytest.mark.parametrize("kind", samples.X_KINDS)
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
def test_scores_are_those_of_refitting_however_x_is_spread(kind, cv):
    refit.assert_scores(*samples.curve(kind, 18), 6, ALPHAS, cv, rtol=1e-7)


@any_edge
@pytest.mark.parametrize("kind", ["outlier", "lognormal", "cauchy", "stray_zero", "unix_time"])
@pytest.mark.parametrize("degree", [9, 20])
def test_gcv_is_exact_where_the_powers_cancel(kind, degree):
    refit.assert_scores(*samples.curve(kind, 40), degree, [1e-8, 1e-3, 10], "gcv")


@any_edge
@closed_forms
@pytest.mark.parametrize("penalty", refit.PENALTIES)
@pytest.mark.parametrize("weights", ["none", "some_zero"])
def test_scores_are_those_of_refitting_for_every_penalty(penalty, weights, cv):
    options = {**refit.PENALTIES[penalty], "sample_weight": samples.weights(weights, 16)}
    refit.assert_scores(*samples.table(16, 4), 1, ALPHAS, cv, **options)
    refit.assert_scores(*samples.curve("sorted", 16), 4, ALPHAS, cv, **options)


@any_edge
@closed_forms
@pytest.mark.parametrize(("rows", "columns", "degree"), [(9, 15, 1), (20, 2, 3), (8, 2, 3)])
def test_wide_tables_and_surfaces_score_as_refitting(rows, columns, degree, cv):
    refit.assert_scores(*samples.table(rows, columns), degree, [2.0, 1e-6], cv)


@any_edge
@pytest.mark.parametrize("intercept", [False, True])
def test_leaving_out_an_outlier_keeps_the_scales_of_all_the_rows(intercept):
    x, y = samples.curve("outlier", 13)
    refit.assert_scores(x, y, 3, ALPHAS, "loo", standardize=True, intercept=intercept)


@any_edge
@closed_forms
@pytest.mark.parametrize("scale", [1e20, 1e78, 1e150])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rows_that_are_all_but_interpolated_score_as_refitting(fit_intercept, scale, cv):
    x, y = samples.curve("normal", 4)
    refit.assert_scores(x * scale, y, 6, [1e-100, 1.0], cv, fit_intercept=fit_intercept)


@any_edge
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
def test_leaving_out_one_of_few_tiny_x_without_a_penalty():
    x, y = samples.curve("uniform", 6)
    refit.assert_scores(x * 1e-68, y, 7, [0.0, 1.0], "loo")


def test_rounding_in_merged_rows_is_no_residual_when_they_are_interpolated():
    x, y = samples.curve("sorted", 7)
    total = sum(rc.PolynomialAccumulator(6).update(x[k::3], y[k::3]) for k in range(3))
    with pytest.warns(rc.GridEdgeWarning):
        scores = total.solve(rc.Grid([1e-20, 1e-18]), cv="gcv").selection.scores
    assert_close(scores, [refit.score(x, y, 6, alpha, "gcv") for alpha in (1e-20, 1e-18)], 1e-8)


@any_edge
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
def test_gcv_counts_dependent_terms_far_from_zero_once():
    X, y = samples.table(36, 2)
    X = np.round(3 * X) + 2000
    refit.assert_scores(np.column_stack([X, X.sum(axis=1)]), y, 3, [0.0, 1.0], "gcv", rtol=1e-6)


@pytest.mark.parametrize("fits", [1, 2])
def test_automatic_alphas_have_the_axes_of_any_batch(fits, tmp_path):
    x, y = samples.curve()
    fit = rc.fit_polynomial(x, np.tile(y[:, None], fits), 3, "auto")
    fit.save(tmp_path / "fit.npz")
    for each in (fit, rc.load(tmp_path / "fit.npz")):
        assert each.selection.alphas.shape == each.selection.scores.shape == (fits, 64)
        assert each[[0, 0, 0]].selection.alphas.shape == (3, 64)
        assert each[0].selection.alphas.shape == (64,)


def test_scales_that_float64_cannot_hold_are_refused():
    x, y = samples.curve("outlier", 13)
    with pytest.raises(ValueError, match="Rescale x"):
        refit.fit(1e100 * x, y, 3, rc.Grid(ALPHAS), cv="loo", standardize=True)


def test_leave_one_out_agrees_with_scikit_learn(instruction_set):
    X, y = samples.table(3001, 30, noise=10)
    alphas = np.geomspace(1, 1e4, 9)
    peer = RidgeCV(alphas, store_cv_results=True).fit(X, y)
    fit = rc.fit_linear(X, y, rc.Grid(alphas), cv="loo")
    assert fit.alpha == peer.alpha_
    assert_close(fit.selection.scores, peer.cv_results_.mean(axis=0))


@any_edge
@methods
def test_unsorted_grids_keep_their_order_and_give_the_best_fit(cv):
    x, y = samples.curve("sorted", 16)
    degrees = [4, 0, 6, 2, 4]
    fit = rc.fit_polynomial(x, y, rc.Grid(degrees), rc.Grid(ALPHAS), cv=cv)
    found = fit.selection
    score = functools.partial(refit.score, x, y, cv=cv, top_degree=max(degrees))
    expected = np.array([[score(d, a) for a in ALPHAS] for d in degrees])
    assert (found.degrees.tolist(), found.alphas.tolist()) == (degrees, ALPHAS)
    np.testing.assert_allclose(found.scores, expected, rtol=1e-8)
    row, column = np.unravel_index(expected.argmin(), expected.shape)
    assert (fit.degree, fit.alpha) == (degrees[row], ALPHAS[column])
    exact.assert_fit(fit, exact.polynomial(x, y, fit.degree, fit.alpha))
    for row, column in np.ndindex(expected.shape):
        coef = exact.polynomial(x, y, degrees[row], ALPHAS[column]).coef
        assert_close(found.coefs[row, column], np.pad(coef, (0, 7 - len(coef))))


@any_edge
@methods
def test_a_surface_chooses_its_degree(cv):
    X, y = samples.table(24, 2)
    y += X[:, 0] * X[:, 1]
    fit = rc.fit_surface(X, y, rc.Grid(range(4)), 0.01, cv=cv)
    assert_close(fit.selection.scores, [refit.score(X, y, d, 0.01, cv) for d in range(4)])
    assert fit.degree == 2


@any_edge
@pytest.mark.parametrize(("cv", "l1_ratio"), [(None, 0), ("gcv", 0), ("loo", 0), (3, 0), (None, 1)])
def test_each_fit_of_a_batch_is_scored_on_its_own_rows(cv, l1_ratio):
    x, y = samples.curve("outlier", 17)
    Y = np.column_stack([y, np.full(17, np.nan), samples.with_gaps(y**2, 0.2), -1e-90 * y])
    fit = refit.fit(x, Y, 3, rc.Grid(ALPHAS), cv=cv, l1_ratio=l1_ratio, nan_policy="omit")
    for j in (0, 2, 3):
        expected = [refit.score(x, Y[:, j], 3, a, cv, l1_ratio=l1_ratio) for a in ALPHAS]
        np.testing.assert_allclose(fit[j].selection.scores, expected, rtol=1e-8)
        assert_close(expected[ALPHAS.index(fit.alpha[j])], min(expected))
    assert fit.status[1] == rc.Status.EMPTY
    assert np.isnan(fit.selection.scores[1]).all()


@closed_forms
def test_each_group_gets_its_own_automatic_alpha(cv):
    x, y = samples.curve("outlier", 45)
    groups = np.random.default_rng(0).permutation(45) % 3
    fit = rc.fit_polynomial(x, y, 3, "auto", cv=cv, groups=groups)
    assert fit.selection.alphas.shape == fit.selection.scores.shape == (3, 64)
    for label, scores in enumerate(fit.selection.scores):
        rows = groups == label
        assert_close(scores.min(), refit.score(x[rows], y[rows], 3, fit.alpha[label], cv), 1e-7)


@pytest.mark.parametrize(("cv", "l1_ratio"), [(None, 0), ("gcv", 0), ("loo", 0), (3, 0), (None, 1)])
@pytest.mark.parametrize("alpha", ["auto", rc.Grid([0.5])])
def test_groups_too_small_to_score_still_get_a_fit(cv, l1_ratio, alpha):
    x, y = samples.curve("uniform", 24)
    y[0] = np.nan
    groups = np.repeat([0, 1, 2, 3], [1, 1, 2, 20])
    fit = refit.fit(x, y, 2, alpha, cv=cv, l1_ratio=l1_ratio, groups=groups, nan_policy="omit")
    assert fit.status.tolist() == [rc.Status.EMPTY] + [rc.Status.OK] * 3
    assert_close(fit.coef[1], [y[1], 0, 0])


@methods
def test_a_search_finishes_when_no_fit_has_rows(cv):
    Y = np.full((9, 2), np.nan)
    fit = rc.fit_polynomial(np.arange(9), Y, 2, "auto", cv=cv, nan_policy="omit")
    assert (fit.status == rc.Status.EMPTY).all()
    with pytest.raises(ValueError, match="no usable row"):
        rc.fit_polynomial(np.arange(9), Y[:, 0], 2, "auto", cv=cv, nan_policy="omit")


@pytest.mark.parametrize("options", [{}, {"cv": "loo"}, {"cv": 5}, {"penalty": "lasso"}])
def test_auto_tames_bishops_ten_points(data, options):
    x, y = np.loadtxt(data / "prml_curvefitting.txt")
    fit = rc.fit_polynomial(x, y, 9, "auto", **options)
    assert distance_from_wave(fit) < distance_from_wave(rc.fit_polynomial(x, y, 9)) / 5


@pytest.mark.parametrize("cv", ["gcv", "loo", 3])
@pytest.mark.parametrize("kind", ["uniform", "years", "unix_time"])
def test_auto_scores_as_well_as_a_dense_grid(kind, cv):
    x, y = samples.curve(kind, 60, noise=0.3)
    auto, dense = (
        rc.fit_polynomial(x, y, 7, alpha, cv=cv).selection.scores.min()
        for alpha in ("auto", rc.Grid([0, *np.geomspace(1e-60, 1e140, 2000)]))
    )
    assert auto < 1.002 * dense


@pytest.mark.parametrize("options", [{}, {"cv": "loo"}, {"cv": 5}, {"penalty": "lasso"}])
@pytest.mark.parametrize(("rows", "noise", "bound"), [(50, 0, 1e-6), (50_000, 0.3, 0.01)])
def test_auto_does_not_blur_clean_or_plentiful_data(rows, noise, bound, options):
    x = np.linspace(0, 1, rows)
    y = wave(x) + noise * np.random.default_rng(0).normal(size=rows)
    assert distance_from_wave(rc.fit_polynomial(x, y, 12, "auto", **options)) < bound


@methods
@pytest.mark.parametrize("alpha", [0.0, "auto"])
def test_exact_data_get_the_lowest_degree_that_fits(alpha, cv):
    x = samples.x("uniform", 30)
    assert rc.fit_polynomial(x, 1 + x + x**3, rc.Grid(range(10)), alpha, cv=cv).degree == 3


@pytest.mark.parametrize("rows", [40, 300])
def test_the_automatic_lasso_finds_the_few_columns_that_matter(rows):
    X, noise = samples.table(rows, 100)[0], np.random.default_rng(0).normal(size=rows)
    truth = np.pad([3.0, -2, 2], (1, 97))
    coef = rc.fit_linear(X, X @ truth[1:] + 0.3 * noise, "auto", penalty="lasso").coef
    assert np.abs(coef - truth).max() < 0.3
    assert np.count_nonzero(coef) < 30


@methods
def test_scores_have_the_same_bits_for_any_workers(cv):
    X, y = samples.table(60_000, 12, noise=5)
    one, many = (rc.fit_linear(X, y, "auto", cv=cv, workers=w).selection for w in (1, 3))
    np.testing.assert_array_equal(one.scores, many.scores)


@pytest.mark.parametrize("cv", [None, "guarded", "gcv"])
@pytest.mark.parametrize("kind", ["years", "lognormal", "stray_zero"])
def test_an_accumulator_scores_as_one_fit(kind, cv):
    x, y = samples.curve(kind, 60)
    total = rc.PolynomialAccumulator(5).update(x[:20], y[:20]).update(x[20:], y[20:])
    fit = total.solve("auto", cv=cv)
    assert_close(fit.selection.scores.min(), refit.score(x, y, 5, fit.alpha, cv), 1e-8)


@pytest.mark.parametrize("cv", ["loo", 3])
def test_an_accumulator_has_no_rows_to_leave_out(cv):
    with pytest.raises(ValueError, match="cv must be"):
        rc.PolynomialAccumulator(2).update(*samples.curve()).solve("auto", cv=cv)


@pytest.mark.parametrize(
    ("degree", "alpha", "edge"),
    [
        (rc.Grid([0, 1, 2]), 0, "highest degree, 2"),
        (rc.Grid([5, 25]), 0, "lowest degree, 5"),
        (5, rc.Grid([100, 10]), "smallest alpha, 10"),
        (20, rc.Grid([1e-12, 1e-13]), "largest alpha, 1e-12"),
    ],
)
def test_a_best_candidate_at_an_open_edge_warns(degree, alpha, edge):
    with pytest.warns(rc.GridEdgeWarning, match=edge):
        rc.fit_polynomial(*samples.curve("uniform", 40, noise=0.3), degree, alpha, cv=4)


def test_an_edge_that_cannot_be_extended_does_not_warn():
    x = np.linspace(-1, 1, 41)
    assert rc.fit_polynomial(x, x, 1, rc.Grid([0, 1])).alpha == 0
    assert rc.fit_polynomial(x, x**2, rc.Grid([0, 1])).degree == 0
    assert rc.fit_polynomial(x, x**2, 1, rc.Grid([1e-6, 1e3]), penalty="lasso").alpha == 1e3


def test_the_record_survives_pickling_and_cannot_be_changed():
    fit = rc.fit_polynomial(*samples.curve(), 7, "auto", cv=3)
    before = pickle.loads(pickle.dumps(fit)).selection
    for name in ("alphas", "degrees", "scores", "fold_scores", "coefs"):
        getattr(fit.selection, name)[...] = 0
        np.testing.assert_array_equal(getattr(fit.selection, name), getattr(before, name))


@any_edge
@pytest.mark.parametrize(
    ("degree", "alpha", "across"),
    [(7, "auto", "alpha"), (rc.Grid(range(9)), 0, "degree"), (rc.Grid([5, 2]), "auto", "alpha")],
)
def test_the_plot_marks_the_choice(degree, alpha, across):
    fit = rc.fit_polynomial(*samples.curve(), degree, alpha)
    ax = fit.selection.plot(Figure().subplots())
    assert ax.get_xlabel() == across
    assert_close(ax.lines[-1].get_xydata(), [[getattr(fit, across), fit.selection.scores.min()]])


@pytest.mark.parametrize(
    ("degree", "alpha", "options", "message"),
    [
        (2, "best", {}, "alpha must be"),
        (2, rc.Grid([1, -1]), {}, r"alpha\[1\] is -1"),
        (2, rc.Grid([[1, 2]]), {}, "one-dimensional"),
        (rc.Grid([1, 101]), 0, {}, "101"),
        (2, 1.0, {"cv": 5}, "something to choose"),
        (2, "auto", {"cv": "loo", "penalty": "lasso"}, "only for ridge"),
        (rc.Grid([1, 2]), 0, {"groups": [0, 1] * 10}, "single fit"),
    ],
)
def test_an_impossible_search_is_refused(degree, alpha, options, message):
    with pytest.raises(ValueError, match=message):
        rc.fit_polynomial(*samples.curve(n=20), degree, alpha, **options)


@pytest.mark.parametrize(("values", "error"), [([], ValueError), (3, TypeError), ("ab", TypeError)])
def test_a_grid_needs_candidates(values, error):
    with pytest.raises(error, match="Grid needs"):
        rc.Grid(values)
