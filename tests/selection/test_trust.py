"""A default search returns neither a wild nor an empty model, and says when it cannot choose."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import refit
import samples
from checks import assert_close
from scipy.spatial import Delaunay

import ridgecore as rc

pytestmark = pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")
ALPHAS = [3.0, 0.0, 1e-4]
trust = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "bench" / "trust.py")))


@pytest.mark.parametrize(
    ("law", "rows", "most"),
    [
        ("uniform", 10, 0.03),
        ("evenly spaced", 10, 0.03),
        ("normal", 50, 0.03),
        ("lognormal", 50, 0.12),
    ],
)
def test_the_choice_is_seldom_far_from_the_best_curve(law, rows, most):
    curves = trust.Curves(np.random.default_rng(0), law, rows, "wave", 0.2)
    assert curves.auto_failures(9) <= most
    assert curves.degree_failures() <= most


@pytest.mark.parametrize(
    ("law", "rows", "curve", "most"),
    [("normal", 50, "growth", 0.03), ("lognormal", 200, "wave", 0.12)],
)
def test_the_variance_in_a_gap_does_not_flatten_a_clear_signal(law, rows, curve, most):
    assert trust.Curves(np.random.default_rng(0), law, rows, curve, 0.05).auto_failures(12) <= most


@pytest.mark.parametrize(("degree", "alpha"), [(5, "auto"), (rc.Grid(range(6)), 0)])
def test_a_true_bend_across_a_gap_is_not_taken_for_error(degree, alpha):
    rng = np.random.default_rng(0)
    x, between = np.append(rng.random(30), 3 + rng.random(30)), np.linspace(1, 3)
    fit = rc.fit_polynomial(x, (x - 2) ** 2 + rng.normal(0, 1e-6, 60), degree, alpha)
    assert np.abs(fit.predict(between) - (between - 2) ** 2).max() < 1e-4


def test_the_choice_is_seldom_far_from_the_best_when_columns_nearly_match_rows():
    assert trust.linear_failures(np.random.default_rng(0), noise=1) <= 0.03


def test_a_curve_stays_tame_between_uneven_x():
    rng = np.random.default_rng(9)
    x = rng.random(10)
    y = np.sin(2 * np.pi * x) + rng.normal(0, 0.2, 10)
    total = rc.PolynomialAccumulator(9).update(x[:4], y[:4]).update(x[4:], y[4:])
    for fit in (rc.fit_polynomial(x, y, 9, "auto"), total.solve("auto")):
        assert np.abs(fit.predict(np.linspace(x.min(), x.max(), 500))).max() < 2


@pytest.mark.parametrize(("degree", "alpha"), [(8, "auto"), (rc.Grid(range(9)), 0)])
@pytest.mark.parametrize("rows", [20, 100, 50_000])
@pytest.mark.parametrize("seconds", [600, 86_400, 10 * 365 * 86_400])
@pytest.mark.parametrize(("stray", "dtype"), [(0, "f8"), (0, "M8[s]"), (1e20, "f8")])
def test_a_stray_among_timestamps_does_not_flatten_the_fit(
    stray, dtype, seconds, rows, degree, alpha
):
    rng = np.random.default_rng(0)
    along = rng.integers(seconds, size=rows)
    wave = np.sin(2 * np.pi * along / seconds)
    x = (1_700_000_000 + along).astype(dtype)
    x[0] = stray
    fit = rc.fit_polynomial(x, wave + rng.normal(0, 0.1, rows), degree, alpha)
    assert np.sqrt(np.mean((fit.predict(x[1:]) - wave[1:]) ** 2)) < 0.12


@pytest.mark.parametrize(
    ("heavy", "degree"), [([0], 1), ([25], 1), ([0], 6), ([0, 1], 2), ([20, 21], 3), ([0, 49], 4)]
)
def test_a_few_giant_weights_do_not_count_as_variance(heavy, degree):
    x, y = samples.curve("sorted", 50)
    weights = np.ones(50)
    weights[heavy] = 1e12
    guarded, plain = (
        rc.fit_polynomial(x, y, degree, rc.Grid([0]), sample_weight=weights, cv=cv).selection.scores
        for cv in (None, "gcv")
    )
    assert plain < guarded < 1.5 * plain


@pytest.mark.parametrize("kind", samples.X_KINDS)
@pytest.mark.parametrize("weights", ["none", "wide"])
def test_guarded_scores_of_degrees_are_exact_in_any_order_of_rows(kind, weights):
    x, y = samples.curve(kind, 16)
    w = samples.weights(weights, 16)
    expected = [
        refit.score(x, y, degree, 0.0, top_degree=4, sample_weight=w) for degree in range(5)
    ]
    for order in (np.arange(16), np.argsort(x)):
        weight = None if w is None else w[order]
        fit = rc.fit_polynomial(x[order], y[order], rc.Grid(range(5)), sample_weight=weight)
        np.testing.assert_allclose(fit.selection.scores, expected, rtol=1e-7)


@pytest.mark.parametrize(("rows", "degree"), [(10, 9), (40, 12), (5, 7)])
@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
def test_guarded_scores_are_exact_with_a_stray_at_high_degrees(rows, degree):
    refit.assert_scores(*samples.curve("stray_zero", rows), degree, ALPHAS, "guarded")


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_guarded_scores_are_exact_where_a_penalty_tames_a_wide_gap(fit_intercept):
    rng = np.random.default_rng(0)
    x = np.arange(30) % 2 + rng.normal(0, 1e-6, 30)
    y = x + rng.normal(0, 0.3, 30)
    refit.assert_scores(x, y, 8, [1e-12, 0.05, 30], "guarded", fit_intercept=fit_intercept)


def _transects(lines, rows, jitter=0.0):
    """Points in the unit square."""
    grid = np.meshgrid(np.linspace(0, 1, lines), np.linspace(0, 1, rows))
    points = np.reshape(grid, (2, -1)).T
    return points + np.random.default_rng(0).normal(0, jitter, points.shape)


def _terrain(points):
    u, v = points.T
    return 30 * np.sin(3 * u) * np.cos(2 * v) + 20 * np.exp(-8 * ((u - 0.5) ** 2 + (v - 0.4) ** 2))


def _utm(points):
    return 5e3 * points + [5e5, 5.4e6]


@pytest.mark.parametrize(("lines", "rows", "degree"), [(3, 30, 4), (5, 40, 6), (6, 6, 6)])
def test_a_surface_far_from_zero_stays_near_the_size_of_y_between_transects(lines, rows, degree):
    rng = np.random.default_rng(0)
    points, between = _transects(lines, rows), rng.random((300, 2))
    Y = _terrain(points)[:, None] + rng.normal(size=(len(points), 10))
    fit = rc.fit_surface(_utm(points), Y, degree, "auto")
    errors = fit.predict(_utm(between)) - _terrain(between)[:, None]
    assert np.sqrt(np.mean(errors**2, axis=0)).max() < 2 * Y.std()


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("kind", ["plain", "flag", "tail", "one_light_row", "uneven"])
def test_a_surface_between_transects_is_better_than_the_mean(kind, penalty):
    rng = np.random.default_rng(0)
    points = np.vstack([_transects(3, 30), rng.random((300, 2))])
    X, truth, weight = _utm(points), _terrain(points), np.ones(90)
    if kind == "flag":
        X = np.column_stack([X, rng.random(390) < 0.4])
        truth += 10 * X[:, 2]
    elif kind == "tail":
        X[:, 1] = 5.4e6 + 1e3 / (1.04 - points[:, 1])
    elif kind == "one_light_row":
        weight[3] = 1e-6
    elif kind == "uneven":
        weight = 10 ** rng.uniform(-3, 3, 90)
    y = truth[:90] + rng.normal(size=90)
    fit = rc.fit_surface(X[:90], y, 4, "auto", penalty=penalty, sample_weight=weight)
    assert np.sqrt(np.mean((fit.predict(X[90:]) - truth[90:]) ** 2)) < y.std()


def test_a_surface_stays_tame_along_a_heavy_tail():
    rng = np.random.default_rng(0)
    errors = []
    for _ in range(20):
        X = np.column_stack([rng.random(340), rng.lognormal(size=340)])
        truth = _terrain(np.column_stack([X[:, 0], X[:, 1] / (1 + X[:, 1])]))
        fit = rc.fit_surface(X[:40], truth[:40] + rng.normal(size=40), 5, "auto")
        inside = Delaunay(X[:40]).find_simplex(X) >= 0
        errors.append(np.std((fit.predict(X) - truth)[inside]) / truth.std())
    assert np.mean(np.array(errors) > 1) <= 0.1


@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_surface_is_not_probed_at_amounts_that_a_flag_rules_out(penalty):
    rng = np.random.default_rng(0)
    flag = rng.random(80) < 0.5
    amount = flag * rng.normal(500, 1, 80)
    y = flag * (amount - 500) ** 2 + rng.normal(0, 0.01, 80)
    fit = rc.fit_surface(np.column_stack([amount, flag]), y, 2, "auto", penalty=penalty)
    assert fit.rss < 80 * 0.02**2


@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_surface_is_not_probed_at_codes_that_cannot_occur(penalty):
    """Without an intercept it is the codes that carry the level of y."""
    rng = np.random.default_rng(0)
    level, x = rng.choice(4, 120, p=[0.4, 0.3, 0.24, 0.06]), rng.normal(size=120)
    X = np.column_stack([x, level[:, None] == np.arange(4)])
    y = 1000 + x * level + rng.normal(0, 0.01, 120)
    fit = rc.fit_surface(X, y, 2, "auto", penalty=penalty, fit_intercept=False)
    assert fit.rss < 120 * 0.02**2


@pytest.mark.parametrize("lines", [4, 1000])
def test_a_surface_is_not_flattened_to_pins_that_all_have_one_y(lines):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.integers(lines, size=1000) / (lines - 1), rng.random(1000)])
    X[:8] = [[0, 0], [0, 0.5], [0, 1], [1 / 3, 0], [2 / 3, 1], [1, 0], [1, 0.5], [1, 1]]
    truth, weight = np.sin(np.pi * X).prod(axis=1), np.where(np.arange(1000) < 8, 1e6, 1)
    y = truth + rng.normal(0, 0.01, 1000) / np.sqrt(weight)
    fit = rc.fit_surface(X, y, 5, "auto", sample_weight=weight)
    assert np.std(fit.predict(X) - truth) < 0.1 * truth.std()


@pytest.mark.parametrize("waves", [1, 1.5, 2])
def test_a_true_wave_along_transects_is_not_taken_for_error(waves):
    points = _transects(5, 40)
    wave = np.cos(2 * np.pi * waves * points[:, 1])
    y = wave + np.random.default_rng(0).normal(0, 0.01, len(wave))
    X = 2 * points - 1
    assert np.std(rc.fit_surface(X, y, 10, "auto").predict(X) - wave) < 0.01


@pytest.mark.parametrize("kind", ["flag", "stray"])
def test_a_surface_is_not_flattened_for_a_gap_that_holds_no_points(kind):
    rng = np.random.default_rng(0)
    points = rng.random((60, 2))
    if kind == "flag":
        points[:, 0] = points[:, 0].round()
    X, y = _utm(points), _terrain(points) + rng.normal(0, 0.03, 60)
    if kind == "stray":
        X[0] = 0
    guarded, plain = (rc.fit_surface(X, y, 4, "auto", cv=cv) for cv in (None, "gcv"))
    assert guarded.rss < 1.1 * plain.rss


@pytest.mark.parametrize("jitter", [0, 1e-3])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_guarded_scores_of_transects_are_exact(jitter, fit_intercept):
    points = _transects(3, 12, jitter)
    alphas = [1e-4, 1e10, 1e22, 1e36]
    refit.assert_scores(
        _utm(points), _terrain(points), 4, alphas, "guarded", 1e-6, fit_intercept=fit_intercept
    )


def test_dask_scores_as_rows_in_memory_do():
    array = pytest.importorskip("dask.array")
    x, y = samples.curve("lognormal", 40)
    fit = rc.fit_polynomial(*(array.from_array(each, 15) for each in (x, y)), 6, rc.Grid(ALPHAS))
    expected = [refit.score(x, y, 6, alpha) for alpha in ALPHAS]
    np.testing.assert_allclose(fit.selection.scores, expected, rtol=1e-7)


def test_the_default_score_keeps_its_name_in_a_file(tmp_path):
    rc.fit_polynomial(*samples.curve(), 3, "auto").save(tmp_path / "fit.npz")
    assert "guarded" in repr(rc.load(tmp_path / "fit.npz").selection)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.9])
@pytest.mark.parametrize("columns", [30, 150])
@pytest.mark.parametrize("scale", [1e5, 1e10, 1e-10])
def test_one_column_in_other_units_does_not_hide_the_rest(scale, columns, l1_ratio):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(100, columns))
    y = X[:, 1:4] @ [3, -2, 2] + rng.normal(0, 0.5, 100)
    X[:, 0] *= scale
    fit = rc.fit_linear(X, y, "auto", penalty=rc.Penalty(l1_ratio))
    assert np.abs(fit.coef[2:5] - [3, -2, 2]).max() < 0.3


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
@pytest.mark.parametrize("columns", [5, 60])
def test_each_fit_moves_its_candidates_until_nothing_is_gained(columns, penalty):
    X = samples.table(50, columns)[0]
    noise = np.random.default_rng(0).normal(size=(50, 4))
    Y = X[:, :1] * [3, 3, 3, 0] + noise * [1e-7, 1e-3, 1, 1]
    fit = rc.fit_linear(X, Y, "auto", penalty=penalty)
    assert fit.selection.alphas.shape == (4, 64)
    assert (np.diff(fit.selection.alphas) > 0).all()
    for j in range(4):
        most = fit.selection.alphas[j, -1] if penalty == "lasso" else np.inf  # It keeps no term.
        around = rc.Grid(np.minimum(fit.alpha[j] * np.array([1e-3, 1, 1e3]), most))
        scores = rc.fit_linear(X, Y[:, j], around, penalty=penalty).selection.scores
        assert_close(scores[1], fit.selection.scores[j].min(), 1e-6)
        assert scores[1] < (1 + 1e-5) * scores.min()


@pytest.mark.parametrize("penalty", ["ridge", "lasso"])
def test_a_fit_that_lies_in_one_fold_is_not_given_an_empty_model(penalty):
    X, y = samples.table(40, 2)
    groups, labels = np.arange(40) // 20, np.append(np.zeros(20), np.arange(20) % 2)
    with pytest.warns(RuntimeWarning, match="1 UNFINISHED"):
        fit = rc.fit_linear(X, y, "auto", penalty=penalty, cv=labels, groups=groups)
    assert fit.status.tolist() == [rc.Status.UNFINISHED, rc.Status.OK]
    assert np.isnan(fit.coef[0]).all()
    with pytest.raises(np.linalg.LinAlgError, match="two folds"):
        rc.fit_linear(X, y, "auto", penalty=penalty, cv=labels, sample_weight=1 - groups)


def test_candidates_that_all_score_infinity_are_not_chosen_from():
    with pytest.raises(np.linalg.LinAlgError, match="infinity"):
        rc.fit_polynomial([0, 1, 2], [1, 3, 2], rc.Grid([2, 3]))


@pytest.mark.parametrize(
    "options", [{}, {"cv": "gcv"}, {"cv": "loo"}, {"cv": 3}, {"penalty": "lasso"}]
)
def test_a_fit_that_cannot_be_scored_spares_its_batch(options):
    x, y = samples.curve("uniform", 40)
    hard = np.append(x[1:], 1e30)
    with pytest.raises(np.linalg.LinAlgError):
        rc.fit_polynomial(hard, y, 20, "auto", **options)
    both_x, both_y = np.column_stack([hard, x]), np.column_stack([y, y])
    with pytest.warns(RuntimeWarning, match="1 UNFINISHED"):
        fit = rc.fit_polynomial(both_x, both_y, 20, "auto", **options)
    assert fit.status.tolist() == [rc.Status.UNFINISHED, rc.Status.OK]
    assert_close(fit[1].predict(x), rc.fit_polynomial(x, y, 20, "auto", **options).predict(x), 1e-8)


@pytest.mark.parametrize("l1_ratio", [1.0, 0.5])
@pytest.mark.parametrize("columns", [5, 60])
def test_the_largest_automatic_alpha_of_a_lasso_leaves_exactly_no_term(columns, l1_ratio):
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(40, columns)), rng.normal(size=(40, 30))
    penalty = rc.Penalty(l1_ratio)
    largest = rc.fit_linear(X, Y, "auto", penalty=penalty).selection.alphas[:, -1]
    for y, alpha in zip(Y.T, largest, strict=True):
        assert not rc.fit_linear(X, y, alpha, penalty=penalty).coef[1:].any()
