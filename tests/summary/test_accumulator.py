"""However rows are cut into chunks and added up, the fit is that of all the rows."""

import copy
import itertools
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import checks
import exact
import numpy as np
import pandas as pd
import polars as pl
import pytest
import samples
from sklearn.linear_model import ElasticNet
from sklearn.preprocessing import PolynomialFeatures

import ridgecore as rc
from ridgecore._results import total as _total


def feed(total, x, y, cuts, weights=None, **options):
    """`cuts` is a number of chunks, or the rows at which they start."""
    for rows in np.array_split(np.arange(len(y)), cuts):
        weight = None if weights is None else weights[rows]
        total.update(x[rows], y[rows], sample_weight=weight, **options)
    return total


def check(total, solution, alpha=0.0, **options):
    if solution.determined:
        fit = total.solve(alpha, **options)
    else:
        with pytest.warns(rc.RankWarning):
            fit = total.solve(alpha, **options)
    checks.assert_matches(fit, solution)
    return fit


@pytest.mark.parametrize("kind", samples.X_KINDS)
@pytest.mark.parametrize("degree", [0, 3, 9, 20])
@pytest.mark.parametrize("weighting", ["none", "wide"])
def test_any_chunking_gives_the_polynomial_of_all_rows(kind, degree, weighting):
    (x, y), weights = samples.curve(kind, 200), samples.weights(weighting, 200)
    order = np.argsort(x)
    solution = exact.polynomial(x, y, degree, sample_weight=weights)
    for cuts in (200, 3, [0, 0, 1, 3, 50, 50, 199]):
        check(feed(rc.PolynomialAccumulator(degree), x, y, cuts, weights), solution)
        in_order = None if weights is None else weights[order]
        check(feed(rc.PolynomialAccumulator(degree), x[order], y[order], cuts, in_order), solution)


@pytest.mark.parametrize("degree", [3, 9])
def test_summaries_from_either_route_merge_in_any_order(degree):
    chunks = [samples.curve(kind, 400) for kind in ("uniform", "outlier", "clusters", "sorted")]
    parts = [rc.PolynomialAccumulator(degree).update(*chunk) for chunk in chunks]
    assert [part._total.parts()[0].head("chebyshev").item() for part in parts] == [1, 0, 0, 1]
    solution = exact.polynomial(*np.hstack(chunks), degree)
    for order in itertools.permutations(parts):
        check(sum(order), solution)


def test_ten_thousand_sorted_chunks_of_unix_time_and_an_outlier_that_comes_last():
    x = 1.7e9 + 0.5 * np.arange(20_000)
    y = samples.y(x)
    total = feed(rc.PolynomialAccumulator(9), x, y, 10_000)
    check(total, exact.polynomial(x, y, 9))
    check(total.update([0.0], [5.0]), exact.polynomial(np.append(x, 0), np.append(y, 5), 9))


@pytest.mark.parametrize("degree", [5, 20])
@pytest.mark.parametrize("kind", ["sorted", "unix_time", "lognormal"])
def test_drifting_x_stays_accurate_when_merged_after_every_row(kind, degree):
    x = np.sort(samples.x(kind, 700))
    y = samples.y(x)
    total = rc.PolynomialAccumulator(degree)
    for row in range(len(x)):
        total.update(x[row : row + 1], y[row : row + 1])
        total._total = total._total._replace(levels=((total._total.merged(None),),))  # As `save`.
    check(total, exact.polynomial(x, y, degree))


@pytest.mark.parametrize("most_waiting", [0, _total._MOST_WAITING_VALUES], ids=["large", "small"])
def test_rss_of_a_perfect_fit_does_not_grow_with_the_chunks(most_waiting, monkeypatch):
    monkeypatch.setattr(_total, "_MOST_WAITING_VALUES", most_waiting)
    steps = np.arange(-10_000.0, 10_000)
    total = feed(rc.PolynomialAccumulator(2), 1.7e9 + steps, steps**2, 10_000)
    assert np.sqrt(total.solve().rss) <= 1e-14 * np.linalg.norm(steps**2)


@pytest.mark.parametrize("x_unit", [1e-150, 1e150])
@pytest.mark.parametrize(("y_unit", "weight_unit"), [(1e-140, 1), (1e140, 1), (1, 1e-150)])
def test_extreme_magnitudes_merge(x_unit, y_unit, weight_unit):
    (X, y), weights = samples.table(60, 2), weight_unit * samples.weights("mild", 60)
    X, y = X * [x_unit, 1], y * y_unit
    solution = exact.linear(X, y, sample_weight=weights)
    check(feed(rc.LinearAccumulator(), X, y, 30, weights), solution)
    solution = exact.polynomial(X[:, 0], y, 5, sample_weight=weights)
    check(feed(rc.PolynomialAccumulator(5), X[:, 0], y, 30, weights), solution)


def tables():
    X, y = samples.table(90, 3)
    hot = np.eye(3)[np.arange(90) // 30]
    yield "plain", X, y
    yield "drifting", X + [1.7e9, 0, 2000] + np.arange(90)[:, None] * [60, 0, 0], y
    yield "ill_conditioned", *samples.table(90, 3, kappa=1e8)
    yield "noise_free", *samples.table(90, 3, noise=0)
    yield "constant_column", np.column_stack([X, np.full(90, 7.1)]), y
    yield "sorted_one_hot", np.column_stack([hot, X[:, 0]]), y
    yield "more_terms_than_rows", *samples.table(20, 45)


@pytest.mark.parametrize(("X", "y"), [pytest.param(X, y, id=name) for name, X, y in tables()])
@pytest.mark.parametrize("alpha", [0.0, 0.3])
def test_any_chunking_gives_the_linear_fit_of_all_rows(X, y, alpha):
    solution = exact.linear(X, y, alpha)
    for cuts in (len(y), 6, [0, 1, 3, 3, 17]):
        check(feed(rc.LinearAccumulator(), X, y, cuts), solution, alpha)


@pytest.mark.parametrize("degree", [0, 2, 4])
@pytest.mark.parametrize("cuts", [120, 17, 2])
def test_any_chunking_gives_the_surface_of_all_rows(degree, cuts):
    (X, y), weights = samples.table(120, 2), samples.weights("some_zero", 120)
    X = X[np.argsort(X[:, 0])] + [2000, 0]
    solution = exact.surface(X, y, degree, sample_weight=weights)
    check(feed(rc.SurfaceAccumulator(degree), X, y, cuts, weights), solution)


def test_one_accumulator_answers_for_any_ridge_penalty():
    x, y = samples.curve("years")
    total = feed(rc.PolynomialAccumulator(3), x, y, 20)
    penalties = [{}, {"intercept": True}, {"standardize": True}, {"factors": [0, 1, 5]}]
    for alpha, fields in itertools.product([1e-3, 1e4], penalties):
        solution = exact.polynomial(x, y, 3, alpha, **fields)
        fit = check(total, solution, alpha, penalty=rc.Penalty(**fields))
        checks.assert_close(fit.stderr, solution.stderr, 1e-8)
    check(total, exact.polynomial(x, y, 3, fit_intercept=False), fit_intercept=False)


@pytest.mark.parametrize("l1_ratio", [0.5, 1.0])
def test_the_lasso_of_a_stream_is_that_of_scikit_learn(l1_ratio):
    X, y = samples.table(200, 8)
    theirs = ElasticNet(alpha=0.4, l1_ratio=l1_ratio, tol=1e-14).fit(X, y)
    fit = feed(rc.LinearAccumulator(), X, y, 40).solve(0.4 * 200, penalty=rc.Penalty(l1_ratio))
    checks.assert_close(fit.coef, [theirs.intercept_, *theirs.coef_])


def test_a_search_scores_by_gcv():
    (x, y), alphas = samples.curve(n=40, noise=0.5), [1e-9, 1e-1, 1e3]
    total = feed(rc.PolynomialAccumulator(9), x, y, 7)
    solutions = [exact.polynomial(x, y, 9, alpha) for alpha in alphas]
    scores = [40 * each.rss / each.dof**2 for each in solutions]
    fit = total.solve(rc.Grid(alphas), cv="gcv")
    checks.assert_close(fit.selection.scores, scores, 1e-9)
    assert fit.alpha == alphas[np.argmin(scores)]
    assert total.solve("auto", cv="gcv").selection.scores.min() <= 1.01 * min(scores)
    with pytest.raises(ValueError, match="lasso"):
        total.solve("auto", penalty="lasso")


@pytest.mark.parametrize("cuts", [1, 4, 60])
def test_targets_keep_their_own_gaps(cuts):
    x, y = samples.curve("years", 60)
    Y = np.column_stack([y, samples.with_gaps(y, 0.3), 2 * y, y, y, y * np.nan])
    Y[:45, 3] = Y[15:, 4] = np.nan
    total = feed(rc.PolynomialAccumulator(3), x, Y.reshape(60, 2, 3), cuts, nan_policy="omit")
    fits = total.solve()
    assert np.array_equal(total.n_samples, np.isfinite(Y).sum(axis=0).reshape(2, 3))
    for k in range(5):
        checks.assert_matches(fits[divmod(k, 3)], exact.polynomial(x, Y[:, k], 3))
    assert fits.status[1, 2] == rc.Status.EMPTY


def test_a_propagated_nan_spoils_its_own_target_for_good():
    x, y = samples.curve(n=60)
    Y = np.column_stack([y, y])
    Y[7, 1] = np.nan
    total = feed(rc.PolynomialAccumulator(2), x, Y, 20, nan_policy="propagate")
    fits, (gram, moments) = total.solve(), total.normal_equations()
    checks.assert_matches(fits[0], exact.polynomial(x, y, 2))
    assert fits.status[1] == rc.Status.NAN
    assert np.isnan(gram[1]).all() and np.isnan(moments[1]).all() and np.isfinite(gram[0]).all()


@pytest.mark.parametrize(
    ("width", "degree", "rows"), [(1, 4, 50), (1, 4, 2), (3, 2, 50), (3, 2, 4)]
)
def test_normal_equations_are_in_the_users_terms(width, degree, rows):
    (X, y), weights = samples.table(rows, width), samples.weights("mild", rows)
    A = PolynomialFeatures(degree).fit_transform(X + 3)
    total = rc.PolynomialAccumulator(degree) if width == 1 else rc.SurfaceAccumulator(degree)
    gram, moments = feed(total, X + 3, y, 5, weights).normal_equations()
    np.testing.assert_allclose(gram, A.T * weights @ A, rtol=1e-12)
    np.testing.assert_allclose(moments, A.T * weights @ y, rtol=1e-11)


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("rows", [2, 30])
def test_named_columns_are_matched_by_name(frame, rows):
    X, y = samples.table(60, 3)
    X = X * [1, 10, 100] + [5, 0, -70]
    columns, targets = dict(zip("abc", X.T, strict=True)), {"u": y, "v": y**2}
    total = rc.SurfaceAccumulator(2)
    orders = itertools.cycle([("abc", "uv"), ("cab", "vu"), ("bac", "uv")])
    for start, (names, outputs) in zip(range(0, 60, rows), orders, strict=False):
        total.update(
            frame({name: columns[name][start : start + rows] for name in names}),
            frame({name: targets[name][start : start + rows] for name in outputs}),
        )
    fits = total.solve()
    assert fits.terms[:5] == ("1", "a", "b", "c", "a^2")
    checks.assert_matches(fits[0], exact.surface(X, y, 2))
    checks.assert_matches(fits[1], exact.surface(X, y**2, 2))


def test_targets_with_a_repeated_name_cannot_be_reordered():
    Y = np.ones((2, 3))
    total = rc.PolynomialAccumulator(1).update([0, 1], pd.DataFrame(Y, columns=list("aab")))
    with pytest.raises(ValueError, match="y has the columns"):
        total.update([2, 3], pd.DataFrame(Y, columns=list("baa")))


def test_times_of_any_unit_add_up_but_not_with_numbers():
    days = np.datetime64("2024-01-01") + np.arange(20).astype("m8[D]")
    x = days.astype("M8[s]").astype(float)
    y = samples.y(x)
    total = rc.PolynomialAccumulator(2).update(days[:9], y[:9])
    total.update(days[9:].astype("M8[ns]"), y[9:])
    exact.assert_fitted(total.solve().predict(days), exact.polynomial(x, y, 2))
    with pytest.raises(TypeError, match="do not mix"):
        total.update(x, y)


def test_empty_chunks_change_nothing():
    X, y = samples.table(20, 2)
    total = rc.LinearAccumulator().update([], []).update(X[:0], y[:0])
    assert total.n_samples == 0
    for method in (total.solve, total.normal_equations):
        with pytest.raises(ValueError, match="no rows"):
            method()
    total.update(X, y * np.nan, nan_policy="omit").update(X, y, sample_weight=np.zeros(20))
    with pytest.raises(ValueError, match="no usable row"):
        total.solve()
    check(total.update(X, y).update([], []) + rc.LinearAccumulator(), exact.linear(X, y))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        ([[1, 2], [3, 4]], [1, np.nan], r"y\[1\] is nan"),
        ([[1, np.inf]], [1], r"X\[0, 1\] is inf"),
        ([[1, 2, 3]], [1], "3 columns"),
        ([[1, 2]], [[1, 2]], "targets of shape"),
        ([[1, 2]], [], "1 rows"),
        (pd.DataFrame({"a": [1], "c": [2]}), [1], "X has the columns"),
    ],
)
def test_a_refused_update_leaves_the_accumulator_as_it_was(X, y, message):
    total = rc.LinearAccumulator().update(pd.DataFrame({"a": [0, 1], "b": [5, 3]}), [1, 2])
    before = pickle.dumps(total)
    with pytest.raises(ValueError, match=message):
        total.update(X, y)
    assert pickle.dumps(total) == before


def test_an_update_interrupted_while_merging_leaves_the_accumulator_as_it_was(monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    x, y = samples.curve(n=100)
    total = rc.PolynomialAccumulator(3)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(_total, "merge_all", interrupt)
        feed(total, x, y, 100)
    done = total.n_samples
    assert 0 < done < 100
    check(total.update(x[done:], y[done:]), exact.polynomial(x, y, 3))


def test_only_like_accumulators_add():
    with pytest.raises(ValueError, match="different terms"):
        rc.PolynomialAccumulator(2) + rc.PolynomialAccumulator(3)
    for other in (rc.LinearAccumulator(), 1, "a"):
        with pytest.raises(TypeError):
            other + rc.PolynomialAccumulator(1)


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda total: pickle.loads(pickle.dumps(total)),
        lambda total: sum([total]),
        lambda total: total + rc.PolynomialAccumulator(3),
    ],
    ids=["copy", "deepcopy", "pickle", "sum", "plus"],
)
def test_copies_go_their_own_way(duplicate):
    x, y = samples.curve(n=100)
    first = feed(rc.PolynomialAccumulator(3), x[:50], y[:50], 20)
    check(feed(duplicate(first), x[50:], y[50:], 20), exact.polynomial(x, y, 3))
    check(first, exact.polynomial(x[:50], y[:50], 3))


def test_threads_can_share_an_accumulator():
    x, y = samples.curve(n=2000)
    total = rc.PolynomialAccumulator(5)
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(total.update, np.split(x, 400), np.split(y, 400)))
    check(total, exact.polynomial(x, y, 5))


def test_counts_pass_32_bits():
    x, y = samples.curve(n=100)
    total = rc.PolynomialAccumulator(5).update(x, y)
    for _ in range(34):
        total += total
    check(total, exact.polynomial(x, y, 5, repeats=2**34))
    assert total.n_samples == 100 * 2**34


@pytest.mark.parametrize(("columns", "chunks", "most_bytes"), [(4, 1000, 1e5), (190, 40, 1e6)])
def test_memory_does_not_follow_the_number_of_chunks(columns, chunks, most_bytes):
    X, y = samples.table(200, columns)
    total = rc.LinearAccumulator().update(X, y)
    tracemalloc.start()
    try:
        for _ in range(chunks):
            total.update(X, y)
        assert tracemalloc.get_traced_memory()[0] < most_bytes
    finally:
        tracemalloc.stop()
