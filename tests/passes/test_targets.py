"""Many targets on one design: as matrix products, with shared gaps, and in searches."""

import pickle
import tracemalloc
import warnings

import checks
import exact
import numpy as np
import pytest
import samples
from checks import assert_close
from numpy.testing import assert_allclose, assert_array_equal

import ridgecore as rc

pytestmark = pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")

ALPHAS = np.array([0.1, 10.0, 1e3, 1e5])


def problem(rows, columns, targets):
    """Targets of unlike sizes, means and noise, so that none can hide another's error."""
    rng = np.random.default_rng(0)
    X = rng.normal(3, 1, (rows, columns))
    noise = rng.normal(size=(rows, targets)) * np.geomspace(0.3, 100, targets)
    return X, (X @ rng.normal(size=(columns, targets)) + noise) * 1e3 ** (np.arange(targets) % 3)


def ridge(X, Y, alpha, **options):
    return (
        pytest.importorskip("sklearn.linear_model").Ridge(alpha, solver="svd").fit(X, Y, **options)
    )


def assert_columns_close(actual, expected, tolerance=1e-10):
    size = np.abs(expected).max(axis=0)
    assert_close(actual / size, expected / size, tolerance)


def designs(fit):
    return len(fit._state.summaries.designs)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    "shape",
    [(301, 23, 8), (70, 24, 9), (515, 41, 131), (99, 30, 491), (610, 263, 15), (30, 50, 12)],
)
def test_ridge_agrees_with_scikit_learn_across_the_tails(instruction_set, shape, order):
    X, Y = problem(*shape)
    fit, expected = rc.fit_linear(X, Y.copy(order), 2.0), ridge(X, Y, 2.0)
    assert_columns_close(fit.coef[:, 1:].T, expected.coef_.T)
    assert_columns_close(fit.predict(X[3:]), expected.predict(X[3:]))
    assert_allclose(fit.rss, ((Y - expected.predict(X)) ** 2).sum(axis=0), 1e-8)


@pytest.mark.parametrize("weights", ["none", "some_zero", "wide"])
@pytest.mark.parametrize(("alpha", "fit_intercept"), [(0.0, True), (0.5, True), (0.5, False)])
def test_targets_that_fit_nearly_perfectly_keep_the_bounds(alpha, fit_intercept, weights):
    X, Y = problem(60, 24, 10)
    Y[:, 3] = X @ np.arange(24) + 1e-9 * Y[:, 0]
    Y[:, 4] += 1e12
    options = {"sample_weight": samples.weights(weights, 60), "fit_intercept": fit_intercept}
    fit = rc.fit_linear(X, Y, alpha, **options)
    for k in (3, 4, 9):
        solution = exact.linear(X, Y[:, k], alpha, **options)
        checks.assert_matches(fit[k], solution)
        exact.assert_fitted(fit.predict(solution.x)[:, k], solution)


def test_a_bad_target_spares_the_others_in_its_product():
    X, Y = problem(200, 30, 20)
    expected = ridge(X, Y, 1.0).predict(X)
    Y[7, 2], Y[:, 5], X_new = np.nan, 1e300 * Y[:, 0], X.copy()
    X_new[11, 4] = expected[11] = expected[:, 2] = np.nan
    with pytest.warns(RuntimeWarning, match="1 OUT_OF_RANGE"):
        fit = rc.fit_linear(X, Y, 1.0, nan_policy="propagate")
    assert fit.status[2] == rc.Status.NAN
    assert_close(np.delete(fit.predict(X_new), 5, 1), np.delete(expected, 5, 1))


def gaps_in(Y):
    """Two sets of gaps that alternate with none, and a few series with their own."""
    gaps = np.zeros(Y.shape, bool)
    gaps[:20, 1::3] = gaps[[50, -1], 2::3] = True
    gaps[60, 4] = gaps[61, 6] = True
    return gaps


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("how", ["nan", "float32", "mask"])
def test_targets_with_the_same_gaps_share_a_design(how, first):
    X, Y = problem(400, 30, 60)
    Y = Y.astype(np.float32).astype(float)[:, first:]
    gaps, w = gaps_in(np.empty((400, 60)))[:, first:], samples.weights("some_zero", 400)
    if how == "mask":
        y, policy = np.ma.array(np.where(gaps, np.inf, Y), mask=gaps), "raise"
    else:
        y, policy = np.where(gaps, np.nan, Y).astype("f4" if how == "float32" else "f8"), "omit"
    fit = rc.fit_linear(X, y, 1.0, sample_weight=w, nan_policy=policy)
    assert designs(fit) == 5
    assert_array_equal(fit.n_samples, (w > 0) @ (~gaps).astype(int))
    predicted = pickle.loads(pickle.dumps(fit)).predict(X)
    for k, used in enumerate(~gaps.T):
        expected = ridge(X[used], Y[used, k], 1.0, sample_weight=w[used])
        assert_close(predicted[:, k], expected.predict(X))


def test_shared_gaps_hide_no_fault():
    X, Y = problem(400, 30, 40)
    Y[9] = np.nan
    bad = X.copy()
    bad[9, 2] = np.inf
    with pytest.raises(ValueError, match=r"X\[9, 2\] is inf"):
        rc.fit_linear(bad, Y, nan_policy="omit")
    masked = np.ma.array(Y, mask=np.isnan(Y))
    masked.mask[9, 17] = False
    with pytest.raises(ValueError, match=r"y\[9, 17\] is nan"):
        rc.fit_linear(X, masked)
    status = rc.fit_linear(X, masked, nan_policy="propagate").status
    assert_array_equal(np.flatnonzero(status), [17])


def test_targets_that_are_all_gaps_are_empty():
    X, Y = problem(400, 30, 40)
    Y[:, :20] = np.nan
    status = rc.fit_linear(X, Y, nan_policy="omit").status
    assert_array_equal(status, np.repeat([rc.Status.EMPTY, rc.Status.OK], 20))


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("columns", [10, 30])
def test_the_targets_of_a_group_share_a_design(columns, shuffled):
    X, Y = problem(1500, columns, 64)
    labels = np.arange(1500) % 3 if shuffled else np.arange(1500) // 500
    Y[1] = np.nan
    fit = rc.fit_linear(X, Y, 1.0, groups=labels, nan_policy="omit")
    assert designs(fit) == 3
    predicted = fit.predict(X, groups=labels)
    for label in range(3):
        used = (labels == label) & ~np.isnan(Y[:, 0])
        assert_columns_close(predicted[used], ridge(X[used], Y[used], 1.0).predict(X[used]))


@pytest.mark.parametrize("weights", ["none", "mild"])
@pytest.mark.parametrize("shape", [(300, 30, 150), (500, 90, 9), (40, 70, 20)])
def test_leave_one_out_agrees_with_scikit_learn(instruction_set, shape, weights):
    (X, Y), w = problem(*shape), samples.weights(weights, shape[0])
    search = pytest.importorskip("sklearn.linear_model").RidgeCV(
        ALPHAS, alpha_per_target=True, store_cv_results=True
    )
    errors = search.fit(X, Y, w).cv_results_.sum(axis=0)
    fit = rc.fit_linear(X, Y, rc.Grid(ALPHAS), cv="loo", sample_weight=w)
    assert_allclose(fit.selection.scores, errors / (len(X) if w is None else w.sum()), 1e-7)
    assert_array_equal(fit.alpha, search.alpha_)
    assert_columns_close(fit.predict(X), ridge(X, Y, fit.alpha, sample_weight=w).predict(X))


@pytest.mark.parametrize("dependent", [False, True])
@pytest.mark.parametrize(
    "shape", [(600, 30, 210), (153, 40, 50), (520, 95, 200), (203, 97, 200), (53, 90, 9)]
)
def test_folds_score_as_refitting_with_scikit_learn(shape, dependent):
    X, Y = problem(*shape)
    X[:, 0] = X[:, int(dependent)]
    expected = np.zeros((shape[2], len(ALPHAS)))
    for held in np.arange(len(X)) % 5 == np.arange(5)[:, None]:
        for j, alpha in enumerate(ALPHAS):
            errors = Y[held] - ridge(X[~held], Y[~held], alpha).predict(X[held])
            expected[:, j] += (errors**2).mean(axis=0) / 5
    fit = rc.fit_linear(X, Y, rc.Grid(ALPHAS), cv=5)
    assert_allclose(fit.selection.scores, expected, 1e-9)
    assert_columns_close(fit.predict(X), ridge(X, Y, ALPHAS[expected.argmin(axis=1)]).predict(X))
    assert_allclose(fit.rss, ((Y - fit.predict(X)) ** 2).sum(axis=0), 1e-9)


@pytest.mark.parametrize("penalty", [{}, {"standardize": True}, {"intercept": True}])
@pytest.mark.parametrize("condition", [3, 3e4])
def test_wide_folds_score_as_refitting(condition, penalty):
    X, Y = conditioned(48, 60, condition), problem(48, 60, 3)[1]
    alphas, options = np.array([1e-9, 1e-2, 10.0]), {"penalty": rc.Penalty(**penalty)}
    expected = np.zeros((3, len(alphas)))
    for held in np.arange(len(X)) % 4 == np.arange(4)[:, None]:
        for j, alpha in enumerate(alphas):
            errors = Y[held] - rc.fit_linear(X[~held], Y[~held], alpha, **options).predict(X[held])
            expected[:, j] += (errors**2).mean(axis=0) / 4
    fit = rc.fit_linear(X, Y, rc.Grid(alphas), cv=4, **options)
    assert_allclose(fit.selection.scores, expected, 1e-9)


@pytest.mark.parametrize("cv", ["loo", "gcv", 3, "labels"])
@pytest.mark.parametrize("alpha", ["auto", rc.Grid(ALPHAS)])
def test_each_target_is_scored_as_if_alone(alpha, cv):
    X, Y = problem(900, 30, 60)
    X[:, 0] = np.arange(900) == 33 if cv == "loo" else X[:, 0]  # A row that must be refitted.
    Y[gaps_in(Y)] = np.nan
    options = {"cv": np.arange(900) // 300 if cv == "labels" else cv, "nan_policy": "omit"}
    fit = rc.fit_linear(X, Y, alpha, **options)
    for k in (0, 1, 4, 29, 58, 59):
        tried = fit.selection.alphas[k] if alpha == "auto" else ALPHAS
        alone = rc.fit_linear(X, Y[:, k], rc.Grid(tried), **options)
        assert_allclose(fit.selection.scores[k], alone.selection.scores, 1e-9)
        assert_close(
            fit[k].predict(X), rc.fit_linear(X, Y[:, k], fit.alpha[k], nan_policy="omit").predict(X)
        )


@pytest.mark.parametrize("cv", ["loo", 4])
@pytest.mark.parametrize("shape", [(700, 30, 1100), (1500, 100, 70), (400, 95, 2000)])
def test_bits_do_not_depend_on_workers(shape, cv):
    X, Y = problem(*shape)
    one, several = (rc.fit_linear(X, Y, rc.Grid(ALPHAS), cv=cv, workers=k) for k in (1, 3))
    assert_array_equal(one.selection.scores, several.selection.scores)
    assert_array_equal(one.coef, several.coef)
    assert_array_equal(one.predict(X), several.predict(X))


def test_threads_that_share_the_solve_keep_the_bits():
    X, Y = problem(150, 70, 1930)
    one, two = (rc.fit_linear(X, Y, 2.0, workers=k) for k in (1, 2))
    assert_array_equal(one.coef, two.coef)
    assert_columns_close(two.predict(X), ridge(X, Y, 2.0).predict(X))


def conditioned(rows, columns, condition):
    """Centred columns of like size, whose singular values fall evenly from 1."""
    rng, rank = np.random.default_rng(1), min(rows - 1, columns)
    left = np.linalg.qr(np.c_[np.ones(rows), rng.normal(size=(rows, rank))])[0][:, 1:]
    right = np.linalg.qr(rng.normal(size=(columns, rank)))[0]
    return left * np.geomspace(1, 1 / condition, rank) @ right.T


@pytest.mark.parametrize("weights", ["none", "one_heavy"])
@pytest.mark.parametrize("condition", [3, 280, 400, 3e4])
@pytest.mark.parametrize("shape", [(40, 90), (70, 36)])
def test_leave_one_out_keeps_its_digits_at_any_condition(shape, condition, weights):
    X, Y = conditioned(*shape, condition), problem(*shape, 9)[1]
    alphas, w = np.array([1e-12, 1e-4, 1.0]), np.ones(len(X))
    if weights == "one_heavy":  # It changes places with the first row of a wide R.
        w[[0, 5]] = 1e-3, 20
    expected = np.zeros((9, len(alphas)))
    for row, rest in enumerate(~np.eye(len(X), dtype=bool)):
        means = [np.average(each[rest], 0, w[rest]) for each in (X, Y)]
        root = np.sqrt(w[rest])[:, None]
        u, s, vt = np.linalg.svd((X[rest] - means[0]) * root, full_matrices=False)
        shares = np.where(s > 1e-12, s / (s**2 + alphas[:, None]), 0)
        fitted = (vt @ (X[row] - means[0]) * shares) @ u.T @ ((Y[rest] - means[1]) * root)
        expected += w[row] * (Y[row] - means[1] - fitted).T ** 2 / w.sum()
    fit = rc.fit_linear(X, Y, rc.Grid(alphas), cv="loo", sample_weight=w)
    assert_allclose(fit.selection.scores, expected, 1e-10)


@pytest.mark.parametrize("penalty", ["plain", "no_intercept", "standardize", "factors", "free"])
@pytest.mark.parametrize("condition", [3, 280, 3e4])
@pytest.mark.parametrize("shape", [(36, 50), (300, 36)])
def test_targets_with_their_own_alphas_are_solved_as_if_alone(shape, condition, penalty):
    X, Y = conditioned(*shape, condition) + 2, problem(*shape, 70)[1]
    alphas, factors = np.geomspace(1e-11, 1e9, 70), np.linspace(1, 3, shape[1])
    alphas[7], Y[:, 8], Y[:, 9], Y[3, 10] = 0, 4.0, 1e100 * Y[:, 9], np.nan
    options = {
        "plain": {},
        "no_intercept": {"fit_intercept": False},
        "standardize": {"penalty": rc.Penalty(standardize=True)},
        "factors": {"penalty": rc.Penalty(factors=factors)},
        "free": {"penalty": rc.Penalty(factors=factors - 1)},
    }[penalty] | {"nan_policy": "omit"}
    with warnings.catch_warnings(action="ignore", category=rc.RankWarning):
        fit = rc.fit_linear(X, Y, alphas, **options)
        for k in [7, 8, 9, 10, *range(0, 70, 6)]:
            alone = rc.fit_linear(X, Y[:, k], alphas[k], **options)
            size = np.linalg.norm(np.nan_to_num(Y[:, k]))
            assert_close(fit[k].predict(X), alone.predict(X))
            assert_allclose(fit.rss[k] ** 0.5, alone.rss**0.5, 1e-10, 1e-14 * condition * size)
            assert fit.status[k] == alone.status


@pytest.mark.parametrize("degree", [1, 3])
def test_automatic_candidates_are_the_same_alone_and_in_a_batch(degree):
    X, Y = problem(500, 1, 12)
    Y = 1e-3 * Y / Y.std(axis=0) + X + np.arange(12)
    fit = rc.fit_polynomial(X[:, 0], Y, degree, "auto")
    for k in range(12):
        alone = rc.fit_polynomial(X[:, 0], Y[:, k], degree, "auto")
        assert_allclose(fit.selection.alphas[k], alone.selection.alphas, 1e-9)


def test_folds_hold_no_factor_for_each_target():
    X, Y = problem(1000, 100, 400)
    tracemalloc.start()
    rc.fit_linear(X, Y, rc.Grid(ALPHAS), cv=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 100**2 * 8


@pytest.mark.parametrize(("penalty", "cv"), [("ridge", 4), ("lasso", None)])
@pytest.mark.parametrize("how", ["nan", "mask"])
def test_targets_with_the_same_gaps_deal_their_usable_rows_together(how, penalty, cv):
    (X, Y), w = problem(600, 30, 40), samples.weights("some_zero", 600)
    Y[[0, 77, 78]] = np.nan
    options = {"cv": cv, "penalty": penalty, "sample_weight": w}
    if how == "mask":
        Y = np.ma.masked_invalid(Y)
        Y[5:9, 0] = np.nan  # It spoils only its own series.
    options["nan_policy"] = "omit" if how == "nan" else "propagate"
    fit = rc.fit_linear(X, Y, rc.Grid(ALPHAS), **options)
    assert designs(fit) <= 2
    for k in (1, 39):
        alone = rc.fit_linear(X, Y[:, k], rc.Grid(ALPHAS), **options)
        assert_allclose(fit.selection.scores[k], alone.selection.scores, 1e-9)


def test_folds_keep_the_light_rows_beside_a_pin():
    rng = np.random.default_rng(0)
    X, w = rng.normal(size=(900, 40)), np.where(np.arange(900) == 3, 1e20, 1)
    Y = X @ rng.normal(size=(40, 30)) + rng.normal(size=(900, 30)) * 10 ** rng.uniform(-9, 1, 30)
    options = {"cv": 3, "sample_weight": w, "fit_intercept": False}
    scores = rc.fit_linear(X, Y, rc.Grid(ALPHAS), **options).selection.scores
    for y, found in zip(Y.T, scores, strict=True):
        alone = rc.fit_linear(X, y, rc.Grid(ALPHAS), **options).selection.scores
        assert_allclose(np.sqrt(found), np.sqrt(alone), rtol=0, atol=1e-10 * np.abs(y).max())
