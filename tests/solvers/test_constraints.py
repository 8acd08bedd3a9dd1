"""Chosen powers and constraints, against exact arithmetic and other libraries."""

import pickle

import exact
import exact_constrained
import numpy as np
import pandas as pd
import pytest
import samples
from checks import assert_close
from numpy.polynomial import polynomial as P
from scipy.optimize import lsq_linear, minimize, nnls

import ridgecore as rc

INF = np.inf
NON_NEGATIVE = rc.Bounds(lb=0)
x, y = samples.curve("uniform", 60)
X, Y = samples.table(40, 5)

pytestmark = pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")


def test_small_cases_have_their_answers_by_hand():
    odd = rc.fit_polynomial([1, 2, 3], [3, 12, 33], [1, 3])
    assert_close(odd.coef, [0, 2, 0, 1], 1e-14)
    assert (odd.dof, odd.rank, odd.coef[0], odd.coef[2]) == (1, 2, 0, 0)
    line = rc.fit_polynomial([0, 1, 2], [1, 1, 4], 1, constraints=rc.Through(0, 0))
    assert_close(line.coef, [0, 1.8], 1e-14)
    assert (line.dof, line.rank) == (2, 2)
    table = [[1, 0], [0, 1], [1, 1]]
    plane = rc.fit_linear(table, [2, -1, 1], fit_intercept=False, constraints=NON_NEGATIVE)
    assert_close(plane.coef, [1.5, 0], 1e-14)
    rising = rc.fit_polynomial([-1, 0, 1], [1, 0, 1], 2, constraints=rc.Monotone())
    assert_close(rising.coef, np.array([8, 2, 1]) / 13, 1e-14)


@pytest.mark.parametrize("powers", [[1, 3, 5], [4, 0, 2], [7], [0], np.array([0, 1, 2])])
def test_chosen_powers_agree_with_numpy(powers):
    weight = samples.weights("mild", len(x))
    fit = rc.fit_polynomial(x, y, powers, sample_weight=weight)
    assert_close(fit.coef, P.polyfit(x, y, powers, w=np.sqrt(weight)), 1e-12)


def test_chosen_powers_have_the_statistics_of_their_columns():
    import statsmodels.api as sm

    fit, theirs = rc.fit_polynomial(x, y, [1, 4]), sm.OLS(y, np.column_stack([x, x**4])).fit()
    assert_close(fit.stderr, [0, theirs.bse[0], 0, 0, theirs.bse[1]])
    assert_close([fit.dof, fit.r2], [theirs.df_resid, theirs.rsquared])


@pytest.mark.parametrize("offset", [0, 2000])
def test_a_degree_for_each_variable_meets_a_grid_of_that_shape(offset):
    powers = list(np.ndindex(4, 3))
    grid, values = np.array(powers) + [offset, 0.0], y[:12]
    fit = rc.fit_surface(grid, values, powers)
    assert_close(fit.predict(grid), values)
    assert (fit.rank, fit.dof, fit.status) == (12, 0, rc.Status.OK)
    assert fit.terms[:5] == ("1", "x1", "x1^2", "x0", "x0 x1")


def test_results_and_options_of_a_surface_follow_its_list():
    powers, terms = [(2, 1), (0, 0), (1, 0)], np.column_stack([X[:, 0] ** 2 * X[:, 1], X[:, 0]])
    options = {"penalty": rc.Penalty(factors=[5, 0]), "constraints": rc.Bounds(lb=[-INF, -9])}
    fit, plain = (
        rc.fit_surface(X[:, :2], Y, powers, 2.0, **options),
        rc.fit_linear(terms, Y, 2.0, **options),
    )
    assert_close(fit.coef, plain.coef[[1, 0, 2]])
    assert_close(fit.cov, plain.cov[[1, 0, 2]][:, [1, 0, 2]])


@pytest.mark.parametrize("seed", range(5))
def test_bounds_agree_with_scipy(seed):
    table, target = samples.table(50, 12, seed=seed, kappa=30)
    lower, upper = np.sort(np.random.default_rng(seed).normal(size=(2, 12)), axis=0)
    fit = rc.fit_linear(table, target, constraints=rc.Bounds(lower, upper))
    limits = np.append(-INF, lower), np.append(INF, upper)
    theirs = lsq_linear(np.column_stack([np.ones(50), table]), target, limits, "bvls", tol=1e-15)
    assert_close(fit.coef, theirs.x)
    assert ((lower <= fit.coef[1:]) & (fit.coef[1:] <= upper)).all()


def test_more_columns_than_rows_are_determined_by_their_signs():
    rng = np.random.default_rng(0)
    table, target = rng.random((30, 80)), rng.normal(1, 1, 30)
    fit = rc.fit_linear(table, target, fit_intercept=False, constraints=NON_NEGATIVE)
    assert_close(fit.coef, nnls(table, target)[0])


@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
@pytest.mark.parametrize("alpha", [0.0, 1e-14])
@pytest.mark.parametrize("most", [0.1, INF])
def test_what_constraints_leave_open_has_the_least_norm(alpha, most):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        table = rng.integers(-4, 5, (15, 4)) @ np.hstack([np.eye(4), rng.integers(-1, 3, (4, 3))])
        lower, upper = rng.choice([0, 0, 0, -INF], 7), rng.choice([most, INF], 7)
        fit = rc.fit_linear(table, y[:15], alpha, constraints=rc.Bounds(lower, upper))
        bounds = [-INF, *lower], [INF, *upper]
        solution = exact_constrained.Solution(table, y[:15], 1, alpha, bounds=bounds)
        assert_close(fit.coef, solution.coef, 1e-9)


@pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
@pytest.mark.parametrize("most", [0.7, INF])
def test_bounds_tame_columns_that_are_dependent_to_rounding(most):
    blurs = np.exp(-(((x[:, None] - np.linspace(-1, 1, 40)) / 0.4) ** 2))
    target = blurs[:, ::9].sum(axis=1) + 0.1 * y
    fit = rc.fit_linear(blurs, target, fit_intercept=False, constraints=rc.Bounds(0, most))
    theirs = lsq_linear(blurs, target, (0, most), "bvls", tol=1e-15, max_iter=1000)
    assert_close(fit.predict(blurs), blurs @ theirs.x)


@pytest.mark.parametrize("kind", ["years", "unix_time", "outlier", "stray_zero"])
@pytest.mark.parametrize("alpha", [0.0, 1.0])
def test_fitted_values_keep_their_bound_wherever_x_sits(kind, alpha):
    x, y = samples.curve(kind, 40)
    middle, signs = np.median(x), np.array([[-INF] + [0] * 5, [INF] * 6])
    odd = np.outer([-1, 1], [0, INF, 0, INF, 0, INF, 0, INF, 0, INF])
    pins = [(0.0, 0.0, 0), (middle, 0.0, 1)]
    for degree, constraints, exactly in [
        ([1, 3, 5, 7, 9], None, {"bounds": odd.tolist()}),
        (9, [rc.Through(*pin) for pin in pins], {"through": pins}),
        (5, NON_NEGATIVE, {"bounds": signs.tolist()}),
        (4, rc.Monotone(), {"monotone": [(1, x.min(), x.max())]}),
    ]:
        fit = rc.fit_polynomial(x, y, degree, alpha, constraints=constraints)
        solution = exact_constrained.Solution(x, y, np.max(degree), alpha, **exactly)
        exact_constrained.assert_fit(fit, solution)


@pytest.mark.parametrize("degree", [3, 9, 20])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_monotone_fit_keeps_its_sign_and_beats_a_general_optimiser(degree, sign):
    fit = rc.fit_polynomial(x, y, degree, constraints=rc.Monotone(sign > 0))
    dense = np.linspace(x.min(), x.max(), 20_001)
    assert (sign * fit.predict(dense, 1)).min() > -1e-11

    C = np.polynomial.chebyshev
    terms, slopes = (
        C.chebvander(x, degree),
        sign * C.chebval(dense, C.chebder(np.eye(degree + 1))).T,
    )
    found = minimize(
        lambda z: (np.sum((terms @ z - y) ** 2), 2 * terms.T @ (terms @ z - y)),
        np.zeros(degree + 1),
        jac=True,
        constraints={"type": "ineq", "fun": slopes[::20].__matmul__, "jac": lambda z: slopes[::20]},
    ).x
    found[1] -= sign * min((slopes @ found).min(), 0)  # It has seen only some of the range.
    assert fit.rss <= np.sum((terms @ found - y) ** 2)


def test_monotone_ranges_may_differ_in_sign_and_pass_the_data():
    peak = [rc.Monotone(over=(-3, 0)), rc.Monotone(False, over=(0, 1))]
    solution = exact_constrained.Solution(x, y, 4, monotone=[(1, -3, 0), (-1, 0, 1)])
    exact_constrained.assert_fit(rc.fit_polynomial(x, y, 4, constraints=peak), solution)


@pytest.mark.parametrize("l1_ratio", [1, 0.5])
@pytest.mark.parametrize("factors", [None, [0, 1, 0, 2, 1]])
def test_the_lasso_takes_chosen_powers_and_signs(l1_ratio, factors):
    penalty = {"l1_ratio": l1_ratio, "factors": factors}
    fit = rc.fit_linear(X, Y, 3.0, penalty=rc.Penalty(**penalty), constraints=NON_NEGATIVE)
    bounds = [-INF] + [0] * 5, [INF] * 6
    assert_close(fit.coef, exact_constrained.Solution(X, Y, 1, 3.0, bounds=bounds, **penalty).coef)
    fit = rc.fit_polynomial(x, y, [0, 1, 3, 5], 0.1, penalty=rc.Penalty(**penalty))
    bounds = np.outer([-1, 1], [INF, INF, 0, INF, 0, INF]).tolist()
    assert_close(fit.coef, exact_constrained.Solution(x, y, 5, 0.1, bounds=bounds, **penalty).coef)


def test_through_has_the_statistics_of_the_model_that_builds_it_in():
    fit = rc.fit_polynomial(x, y, 3, constraints=rc.Through(0.5, 2))
    shifted = rc.fit_polynomial(x - 0.5, y - 2, 3, fit_intercept=False)
    assert_close([fit.dof, fit.sigma], [shifted.dof, shifted.sigma])
    assert_close(fit.interval(x), np.add(shifted.interval(x - 0.5), 2))


def test_through_reads_times_and_named_rows():
    times = np.datetime64("2026-03-01", "ns") + 100 * np.arange(60).astype("m8[ns]")
    fit = rc.fit_polynomial(times, y, 3, constraints=rc.Through(times[[7, 30]], [5, 6]))
    assert_close(fit.predict(times[[7, 30]]), [5, 6])
    with pytest.raises(TypeError, match="do not mix"):
        rc.fit_polynomial(times, y, 3, constraints=rc.Through(0, 0))
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"])
    for point in (pd.Series({"b": 1.0, "a": 2.0}), pd.DataFrame({"b": [1.0], "a": 2.0}), [2, 1]):
        fit = rc.fit_surface(frame, Y, 2, constraints=rc.Through(point, 7))
        assert_close(fit.predict([[2, 1]]), [7])
    fit = rc.fit_linear(frame, Y, constraints=rc.Bounds(lb=pd.Series({"b": 50, "a": -INF})))
    assert fit.coef[2] == 50 > fit.coef[1]


def test_statistics_exist_unless_an_inequality_is_active():
    series = np.column_stack([x + 0.1 * y, -x + 0.1 * y] * 5)
    fits = rc.fit_polynomial(x, series, 1, constraints=NON_NEGATIVE)
    assert_close(fits.stderr[0], rc.fit_polynomial(x, series[:, 0], 1).stderr)
    assert np.isnan([*fits.stderr[1], fits.dof[1], *fits.interval([0])[0][:, 1]]).all()
    assert np.isnan(fits.with_known_sigma().cov[1]).all()
    with pytest.raises(ValueError, match="not defined where Bounds"):
        _ = fits[1].stderr
    assert "stderr" not in fits[1].summary()
    fixed = rc.fit_polynomial(x, y, 2, constraints=rc.Bounds([-INF, 3], [INF, 3]))
    assert (fixed.coef[2], fixed.stderr[2], fixed.dof) == (3, 0, len(x) - 2)


OPTIONS = {
    "powers": {"degree": [0, 1, 4]},
    "through": {"degree": 4, "constraints": [rc.Through([-1, 2], [3, 0]), rc.Through(0, 1, 1)]},
    "bounds": {"degree": 4, "constraints": rc.Bounds(-0.5, 0.5)},
    "monotone": {"degree": 4, "constraints": rc.Monotone()},
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_every_route_gives_the_single_fit(options, tmp_path):
    import dask.array as da

    fit = rc.fit_polynomial(x, y, alpha=0.01, **options)
    series = np.column_stack([y] * 9 + [np.full(60, np.nan)])
    labels = np.repeat(np.arange(10), 60)
    total = rc.PolynomialAccumulator(6).update(x[:9], y[:9]).update(x[9:], y[9:])
    fit.save(tmp_path / "fit.npz")
    for other in [
        rc.fit_polynomial(x, series, alpha=0.01, nan_policy="omit", **options)[8],
        rc.fit_polynomial(np.tile(x, 10), np.tile(y, 10), alpha=0.01, groups=labels, **options)[3],
        rc.fit_polynomial(da.from_array(x, 25), da.from_array(y, 25), alpha=0.01, **options),
        total.solve(0.01, **options),
        rc.load(tmp_path / "fit.npz"),
        pickle.loads(pickle.dumps(fit)),
    ]:
        assert_close(other.coef, fit.coef)
        assert_close([other.dof, other.rank], [fit.dof, fit.rank])


def _refitted_scores(labels, alphas, x=x, **options):
    def error(alpha, held):
        fit = rc.fit_polynomial(x[~held], y[~held], alpha=alpha, **options)
        return np.sum((fit.predict(x[held]) - y[held]) ** 2)

    return [sum(error(a, labels == k) for k in set(labels)) / len(y) for a in alphas]


@pytest.mark.parametrize("name", OPTIONS)
def test_folds_score_constrained_refits(name):
    labels, alphas = np.arange(60) % 3, [0, 0.1, 10]
    fit = rc.fit_polynomial(x, y, alpha=rc.Grid(alphas), cv=labels, **OPTIONS[name])
    assert_close(fit.selection.scores, _refitted_scores(labels, alphas, **OPTIONS[name]))
    assert_close(fit.selection.coefs[1], rc.fit_polynomial(x, y, alpha=0.1, **OPTIONS[name]).coef)


@pytest.mark.parametrize("name", ["powers", "through"])
@pytest.mark.parametrize("offset", [0, 2000])
def test_scores_from_the_spectrum_count_equalities(name, offset):
    alphas, options, moved = [0, 0.1, 1e9], OPTIONS[name], x + offset
    if name == "through":
        options = options | {"constraints": rc.Through([0.5, offset + 1], [3, 0])}
    fit = rc.fit_polynomial(moved, y, alpha=rc.Grid(alphas), cv="loo", **options)
    assert_close(fit.selection.scores, _refitted_scores(np.arange(60), alphas, moved, **options))
    fits = [rc.fit_polynomial(moved, y, alpha=alpha, **options) for alpha in alphas]
    fit = rc.fit_polynomial(moved, y, alpha=rc.Grid(alphas), cv="gcv", **options)
    assert_close(fit.selection.scores, [60 * each.rss / each.dof**2 for each in fits])


def test_far_pins_that_would_swamp_y_are_scored_by_folds_only():
    with pytest.raises(np.linalg.LinAlgError, match="pass a number of folds"):
        rc.fit_polynomial(x + 2000, y, alpha="auto", **OPTIONS["through"])
    assert rc.fit_polynomial(x + 2000, y, alpha="auto", cv=3, **OPTIONS["through"]).r2 > 0


@pytest.mark.parametrize("name", OPTIONS)
def test_auto_is_as_good_as_any_alpha_on_new_points(name):
    new_x, new_y = samples.curve("uniform", 2000, seed=1)
    fits = [
        rc.fit_polynomial(x, np.column_stack([y, y]), alpha=alpha, **OPTIONS[name])[1]
        for alpha in ["auto", *np.geomspace(1e-4, 1e4, 9)]
    ]
    errors = [np.mean((fit.predict(new_x) - new_y) ** 2) for fit in fits]
    assert errors[0] < 1.2 * min(errors)


@pytest.mark.parametrize("cv", [None, "loo", 4])
def test_a_degree_that_cannot_meet_the_constraints_is_not_chosen(cv):
    pins = rc.Through([-1, 0, 1], [1, 2, 0])
    fit = rc.fit_polynomial(x, y, rc.Grid(range(7)), constraints=pins, cv=cv)
    assert np.isinf(fit.selection.scores[:2]).all()
    assert_close(fit.predict([-1, 0, 1]), [1, 2, 0])


@pytest.mark.parametrize("alpha", [0.0, "auto"])
@pytest.mark.parametrize(
    ("degree", "constraints"),
    [
        (1, rc.Through([0, 1, 2], [0, 1, 3])),
        ([1, 3], rc.Through(0, 1)),
        (2, rc.Through(0, 1, derivative=3)),
        (5, [rc.Monotone(), rc.Through([0, 0.5], [1, 0])]),
        (3, [NON_NEGATIVE, rc.Through([0, 1], [1, 0])]),
        (2, [rc.Bounds(lb=1), rc.Bounds(ub=0)]),
        ([1, 3], rc.Bounds(lb=[0, 1, 0])),
    ],
)
def test_contradictions_are_errors(degree, constraints, alpha):
    for target in (y, np.column_stack([y, y])):
        with pytest.raises(ValueError, match="contradict"):
            rc.fit_polynomial(x, target, degree, alpha, constraints=constraints)


@pytest.mark.parametrize("degree", [3, 4, 7])
@pytest.mark.parametrize("slope", ["at a point", "at 0", "on one side"])
def test_a_slope_that_contradicts_monotone_at_a_single_point_is_an_error(degree, slope):
    rises = {
        "at a point": [rc.Through(0.3, 1, derivative=1)],
        "at 0": [rc.Bounds(lb=[0.1] + [-np.inf] * (degree - 1))],
        "on one side": [rc.Through(0.3, 0, derivative=1), rc.Through(0.3, 1, derivative=2)],
    }[slope]
    with pytest.raises(ValueError, match="contradict"):
        rc.fit_polynomial(x, y, degree, constraints=[*rises, rc.Monotone(False, over=(-1, 2))])


def test_a_giant_penalty_leaves_constraints_that_meet_in_one_point_solvable():
    constraints = [NON_NEGATIVE, rc.Through(0.14, 0, derivative=1)]
    fit = rc.fit_polynomial(x, y, [1, 2, 3], 1e91, constraints=constraints)
    assert np.abs(fit.predict(x)).max() < 1e-20


def test_constraints_that_agree_to_rounding_count_once():
    fit = rc.fit_polynomial(x, y, 1, constraints=rc.Through([0, 1, 2], [0.1, 0.2, 0.3]))
    assert_close([*fit.coef, fit.dof], [0.1, 0.1, len(x)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraints": rc.Through(0, 0), "penalty": "lasso"}, "Through .* the lasso"),
        ({"constraints": rc.Bounds(ub=1), "penalty": "lasso"}, "Bounds .* the lasso"),
        ({"constraints": rc.Monotone(), "penalty": "lasso"}, "Monotone .* the lasso"),
        ({"constraints": rc.Monotone(), "alpha": "auto"}, "Monotone .* an accumulator"),
        ({"constraints": rc.Bounds([0, 0])}, "lb has 2 values, but there are 3"),
        ({"constraints": rc.Through([0, 1], [0, 1, 2])}, "has 2 x"),
        ({"constraints": rc.Through([0, np.nan], 0)}, r"x\[1\] is nan"),
        ({"degree": [1, 1]}, "lists 1 more than once"),
        ({"degree": []}, "one or more powers"),
        ({"degree": [1, 4]}, "the sum has 3"),
    ],
)
def test_refusals_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        rc.PolynomialAccumulator(3).update(x, y).solve(**options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rc.fit_linear(X, Y, constraints=rc.Monotone()), "needs a polynomial"),
        (lambda: rc.fit_linear(X, Y, constraints=rc.Through(X[0], 0, 1)), "needs a polynomial"),
        (lambda: rc.fit_linear(X, Y, constraints="positive"), "must be Through, Bounds"),
        (lambda: rc.fit_surface(X, Y, [1, 2]), "tuples of that many"),
        (lambda: rc.fit_surface(X, Y, [(1, 2), (1,)]), "one exponent for each column"),
        (lambda: rc.fit_surface(X, Y, [(10, 0, 0, 0, 1)]), "the limit with constraints"),
        (lambda: rc.fit_linear(X, Y, "auto", constraints=NON_NEGATIVE, cv="gcv"), "with cv='gcv'"),
        (lambda: rc.Bounds(lb=np.nan), "lb must hold numbers"),
        (lambda: rc.Monotone(over=(1, 0)), "descends"),
        (lambda: rc.Through(0, 0, -1), "derivative must be from 0"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


def test_a_contradiction_shows_under_a_penalty_that_shrinks_the_fit_into_rounding():
    constraints = [rc.Bounds(lb=1e-60), rc.Through(0.5, 0)]
    with pytest.raises(ValueError, match="contradict"):
        rc.fit_polynomial(x, y, [1, 2], 1e66, constraints=constraints)


@pytest.mark.parametrize("value", [0.0, 7.1])
def test_a_constant_column_is_not_held_back_by_its_bound(value):
    table = np.column_stack([X[:, :2], np.full(len(X), value)])
    target = X[:, :2] @ [2, 3] + np.cos(np.arange(len(X)))
    fit = rc.fit_linear(table, target, 1.0, constraints=NON_NEGATIVE)
    assert_close(fit.stderr, exact.linear(table, target, 1.0).stderr)
