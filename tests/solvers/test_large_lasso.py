"""A lasso on many columns solves for a working set of them, and is exact all the same."""

import pickle

import numpy as np
import pytest
import refit
from checks import assert_close
from fuzz_lasso import assert_optimal

import ridgecore as rc
from ridgecore._bindings.records import ROUTES
from ridgecore._bindings.solutions import SOLVERS

TALL, WIDE = (1101, 300), (61, 900)
shapes = pytest.mark.parametrize("shape", [TALL, WIDE], ids=["tall", "wide"])


def table(rows, count):
    rng = np.random.default_rng(rows)
    X = rng.normal(size=(rows, count))
    X[:, 1:] += 0.6 * X[:, :-1]
    return X, 2 + X[:, ::6] @ rng.normal(size=len(X[0, ::6])) + rng.normal(size=rows)


def ceiling(X, y, l1_ratio=1.0):
    return np.abs(X.T @ (y - y.mean())).max() / l1_ratio


def route_of(fit):
    return ROUTES[fit._state.summaries.head("route")[0]]


def solver_of(fit):
    return SOLVERS[fit._state.solutions.field("solver")[0]]


def check(X, y, share, l1_ratio=1.0, **options):
    alpha = share * ceiling(X, y, l1_ratio)
    fit = refit.fit(X, y, 1, alpha, l1_ratio=l1_ratio, **options)
    assert_optimal(fit, X, y, alpha, l1_ratio=l1_ratio, **options)
    return fit


@shapes
@pytest.mark.parametrize(("share", "l1_ratio"), [(0.1, 1.0), (1e-3, 1.0), (0.01, 0.9)])
def test_the_working_set_reaches_the_exact_solution(shape, share, l1_ratio, instruction_set):
    fit = check(*table(*shape), share, l1_ratio)
    assert (route_of(fit), solver_of(fit)) == ("kept_columns", "lasso_normal")


@shapes
@pytest.mark.parametrize("l1_ratio", [1.0, 0.02])
@pytest.mark.parametrize("form", ["no_intercept", "penalised_intercept", "standardize", "factors"])
def test_every_form_of_penalty_is_exact_under_weights(shape, form, l1_ratio):
    X, y = table(*shape)
    factors = {"factors": np.append([0, 0], 1 + np.arange(shape[1] - 2) % 3)}
    options = factors if form == "factors" else refit.PENALTIES[form]
    check(X + 1, y, 0.05, l1_ratio, sample_weight=1 + X[:, 0] ** 2, **options)


@pytest.mark.parametrize(("shape", "solver"), [(TALL, "lasso_normal"), (WIDE, "lasso_dual")])
def test_dof_of_an_elastic_net_is_from_the_trace_on_its_support(shape, solver):
    X, y = table(*shape)
    fit = check(X, y, 0.01, 0.01)
    kept = (X - X.mean(axis=0))[:, fit.coef[1:] != 0]
    squares = np.linalg.svd(kept, compute_uv=False) ** 2
    assert solver_of(fit) == solver
    assert_close(fit.dof, len(y) - 1 - np.sum(squares / (squares + 0.99 * fit.alpha)))


@shapes
def test_equal_columns_among_many_share_equally_and_warn(shape):
    X, y = table(*shape)
    X[:, -1] = X[:, 0]
    with pytest.warns(rc.RankWarning):
        fit = check(X, y + 30 * X[:, 0], 0.02)
    assert fit.coef[1] == pytest.approx(fit.coef[-1], rel=1e-9)
    assert fit.rank == min(shape)


def test_a_standardised_constant_is_undetermined():
    X, y = table(*WIDE)
    X[:, 3] = 0
    with pytest.warns(rc.RankWarning):
        assert check(X, y, 0.1, standardize=True).coef[4] == 0


@pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")
@shapes
@pytest.mark.parametrize("l1_ratio", [1.0, 0.05])
def test_a_path_holds_the_single_fit_at_each_alpha(shape, l1_ratio):
    X, y = table(*shape)
    alphas = ceiling(X, y, l1_ratio) * np.geomspace(0.9, 1e-3, 7)
    path = refit.fit(X, y, 1, rc.Grid(alphas), l1_ratio=l1_ratio, cv=2).selection.coefs
    for alpha, coef in zip(alphas, path, strict=True):
        assert_close(coef, refit.fit(X, y, 1, alpha, l1_ratio=l1_ratio).coef)


@pytest.mark.parametrize(
    ("shape", "l1_ratio"), [((2500, 500), 1.0), ((150, 6000), 1.0), ((150, 6000), 0.01)]
)
def test_the_bits_do_not_depend_on_the_workers(shape, l1_ratio):
    X, y = table(*shape)
    alpha = 0.01 * ceiling(X, y, l1_ratio)
    one, three = (refit.fit(X, y, 1, alpha, l1_ratio=l1_ratio, workers=n) for n in (1, 3))
    np.testing.assert_array_equal(one.coef, three.coef)
    assert (one.rss, one.dof) == (three.rss, three.dof)


@pytest.mark.parametrize("scale", [1.0, 1e-140, 1e140])
def test_a_fit_on_kept_rows_is_saved_and_pickled_without_them(scale, tmp_path):
    X, y = table(*TALL)
    X *= scale
    fit = rc.fit_linear(X, y, 0.1 * ceiling(X, y), penalty="lasso")
    fit.save(tmp_path / "fit.npz")
    pickled = pickle.dumps(fit)
    assert route_of(fit) == "kept_columns"
    assert len(pickled) < X.nbytes / 3
    for copy in (rc.load(tmp_path / "fit.npz"), pickle.loads(pickled)):
        np.testing.assert_array_equal(copy.predict(X), fit.predict(X))
        assert (copy.rss, copy.r2, copy.dof) == (fit.rss, fit.r2, fit.dof)
        assert copy.rank == fit.rank == TALL[1] + 1


@pytest.mark.parametrize("case", ["gap", "giant_weight", "far", "float32", "many_rows"])
def test_rows_that_need_more_care_are_not_kept(case):
    X, y = table(*((2000, 300) if case == "many_rows" else TALL))
    weight = np.ones(len(y))
    weight[5] = {"gap": 0, "giant_weight": 1e9}.get(case, 1)
    X = X.astype(np.float32) if case == "float32" else X + 1e6 * (case == "far")
    fit = rc.fit_linear(X, y, 500.0, penalty="lasso", sample_weight=weight)
    assert route_of(fit) != "kept_columns"
    assert_optimal(fit, X.astype(float), y, 500.0, sample_weight=weight)


@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_value_in_rows_that_would_be_kept_is_named(value):
    X, y = table(*TALL)
    X[700, 250] = value
    with pytest.raises(ValueError, match=r"X\[700, 250\]"):
        rc.fit_linear(X, y, 1.0, penalty="lasso")
