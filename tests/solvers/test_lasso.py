"""The lasso and the elastic net reach the exact minimum, with exact zeros."""

import exact
import exact_lasso
import numpy as np
import pytest
import refit
import samples
from checks import assert_close
from sklearn.linear_model import ElasticNet

import ridgecore as rc

pytestmark = pytest.mark.filterwarnings("ignore::ridgecore.PrecisionWarning")
tolerates_ties = pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")
ratios = pytest.mark.parametrize("l1_ratio", [1.0, 0.5])


def check(x, y, degree, alpha, l1_ratio=1.0, **options):
    solution = exact_lasso.Solution(x, y, degree, alpha, l1_ratio=l1_ratio, **options)
    fit = refit.fit(x, y, degree, alpha, l1_ratio=l1_ratio, **options)
    exact.assert_fit(fit, solution)
    if fit.status == rc.Status.OK:
        np.testing.assert_array_equal(fit.coef[1:] == 0, np.abs(solution.coef[1:]) < 1e-250)
    return fit, solution


@ratios
def test_the_oracle_and_the_fit_agree_with_scikit_learn(l1_ratio):
    X, y = samples.table(60, 6)
    w = samples.weights("mild", 60)
    peer = ElasticNet(0.4, l1_ratio=l1_ratio, tol=1e-14).fit(X, y, sample_weight=w)
    fit, solution = check(X, y, 1, 0.4 * w.sum(), l1_ratio, sample_weight=w)
    assert 0 < np.count_nonzero(peer.coef_) < 6
    assert_close(solution.coef, [peer.intercept_, *peer.coef_])
    assert_close(fit.coef, solution.coef)


@tolerates_ties
@pytest.mark.parametrize("kind", samples.X_KINDS)
@pytest.mark.parametrize(("degree", "alpha", "l1_ratio"), [(9, 1e-6, 1), (13, 0.1, 0.9)])
def test_polynomials_are_exact_however_x_is_spread(kind, degree, alpha, l1_ratio):
    check(*samples.curve(kind, 60), degree, alpha, l1_ratio)


@pytest.mark.parametrize("kind", ["uniform", "outlier", "stray_zero"])
def test_degree_twenty_is_exact(kind):
    check(*samples.curve(kind, 300), 20, 1e-4)


@ratios
@pytest.mark.parametrize("degree", [6, 12])
@pytest.mark.parametrize("outlier", [30, 1e3, 1e5, 1e8, 1e12])
def test_an_outlier_of_any_size_is_exact(outlier, degree, l1_ratio):
    """From sizes that double-double resolves to those that fail its check."""
    x, y = samples.curve("uniform", 40)
    x[0] = outlier
    for alpha in (1e-6, 0.1):
        check(x, y, degree, alpha, l1_ratio)


@tolerates_ties
@pytest.mark.parametrize("degree", [6, 15])
def test_powers_that_agree_to_sixteen_digits_are_told_apart(degree):
    """Standardised around an outlier, every high power has almost the same gradient."""
    check(*samples.curve("outlier", 30), degree, 1e-7, standardize=True)


@pytest.mark.parametrize("alpha", [1e3, 1e30])
def test_a_sparse_fit_to_years_is_exact_far_from_the_data(alpha):
    fit, solution = check(*samples.curve("years", 50), 12, alpha)
    far = np.array([0.0, 1000.0, 4000.0])
    np.testing.assert_allclose(fit.predict(far), solution.predict(far), rtol=1e-9)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_the_scale_of_x_and_y_does_not_matter(scale):
    x, y = samples.curve("outlier", 40)
    check(x * scale, y / scale, 7, 1e-3)


def test_fewer_points_than_powers_around_an_outlier():
    check(*samples.curve("outlier", 6), 14, 4e-4, 0.99, fit_intercept=False)


def test_free_powers_that_the_data_leave_open_keep_the_fitted_values():
    factors = np.arange(20) % 2 * 1.0
    with pytest.warns(rc.RankWarning):
        check(*samples.curve("few_values", 15), 20, 3e-6, 0.5, factors=factors)


def test_tied_free_powers_of_a_tiny_x_keep_the_fitted_values():
    x, y = 1e-100 * np.array([1990, 2000, 2020]), np.array([5.0, 9.0, 6.0])
    factors = np.where(np.isin(np.arange(1, 19), [1, 6, 9, 17]), 0.0, 1.0)
    with pytest.warns(rc.RankWarning):
        fit = refit.fit(x, y, 18, 1e-250, l1_ratio=1.0, factors=factors)
    exact.assert_fit(fit, exact_lasso.Solution(x, y, 18, 1e-250, factors=factors))


@ratios
@pytest.mark.parametrize("penalty", refit.PENALTIES)
@pytest.mark.parametrize("weights", ["none", "wide", "some_zero"])
def test_every_form_of_penalty_is_exact(penalty, weights, l1_ratio):
    options = {**refit.PENALTIES[penalty], "sample_weight": samples.weights(weights, 40)}
    for x, y, degree in [(*samples.table(40, 4), 1), (*samples.curve("years", 40), 4)]:
        ceiling = exact_lasso.Solution(x, y, degree, 1, l1_ratio=l1_ratio, **options).ceiling
        for share in (0.3, 1e-6):
            check(x, y, degree, share * ceiling, l1_ratio, **options)


@ratios
@pytest.mark.parametrize("alpha", [1e-7, 0.01, 5])
@pytest.mark.parametrize("kind", ["collinear", "scaled", "far", "wide"])
def test_awkward_columns_are_exact(kind, alpha, l1_ratio):
    X, y = samples.table(
        9 if kind == "wide" else 50, 14, kappa=1e9 if kind == "collinear" else None
    )
    X = X * np.geomspace(1e-9, 1e9, 14) if kind == "scaled" else X + 1e5 * (kind == "far")
    check(X, y, 1, alpha, l1_ratio)


@ratios
@pytest.mark.parametrize("rows", [7, 80])
def test_surfaces_are_exact(rows, l1_ratio):
    X, y = samples.table(rows, 2)
    check(X + [3, 100], y, 3, 0.05, l1_ratio)


@tolerates_ties
@pytest.mark.parametrize("options", [{"standardize": True}, {"factors": np.arange(9) != 4}])
def test_a_product_of_one_hot_columns_explains_nothing(options):
    X, y = samples.table(41, 3)
    X[:, :2] = np.eye(3)[np.arange(41) % 3, :2]
    fit, _ = check(X, y, 2, 0.05, **options)
    assert fit.coef[fit.terms.index("x0 x1")] == 0


@pytest.mark.parametrize("alpha", [1e-9, 2.0])
@pytest.mark.parametrize("seed", range(4))
def test_equal_columns_share_equally_and_warn(alpha, seed):
    X, y = samples.table(50, 3, seed=seed)
    with pytest.warns(rc.RankWarning):
        fit, solution = check(np.column_stack([X, -X[:, 0]]), y + 5 * X[:, 0], 1, alpha)
    assert_close(fit.coef, solution.coef)


@ratios
@pytest.mark.parametrize("scale", [1.0, 2.0**30, 2.0**200])
@pytest.mark.parametrize("intercept", [False, True])
def test_a_penalty_under_the_rounding_still_picks_the_cheapest_terms(intercept, scale, l1_ratio):
    X, y = samples.table(37, 2, noise=1)
    X = np.round(3 * X)
    X = np.column_stack([X, X.sum(axis=1)])
    fit, solution = check(X * scale, y + X[:, 2], 1, 1e-18, l1_ratio, intercept=intercept)
    assert_close(fit.coef[1:], solution.coef[1:])


@ratios
def test_a_faint_penalty_on_more_terms_than_rows(l1_ratio):
    X, y = samples.table(6, 2)
    check(X * 1e38, y, 3, 1.0, l1_ratio)
    x, y = samples.curve("few_values", 27)
    arguments, options = (x * 1e93, y, 20, 1.0), {"l1_ratio": l1_ratio, "intercept": True}
    exact.assert_fit(refit.fit(*arguments, **options), refit.solve(*arguments, **options))


def test_free_equal_columns_are_not_traded_against_a_far_shorter_one():
    X, y = samples.table(33, 2)
    X = np.column_stack([X[:, 0], X[:, 0], 2.0**-200 * X[:, 1]])
    with pytest.warns(rc.RankWarning):
        fit, solution = check(X, y, 1, 1e-80, factors=np.array([0, 0, 1]))
    np.testing.assert_allclose(fit.coef, solution.coef, rtol=1e-10)


@ratios
@pytest.mark.parametrize("seed", range(4))
def test_columns_far_from_zero_without_an_intercept(seed, l1_ratio):
    X, y = samples.table(30, 6, seed=seed)
    X = (X + np.geomspace(1, 1e10, 6)) * np.geomspace(1e20, 1, 6)
    check(X, y, 1, 1e-3, l1_ratio, fit_intercept=False)


def test_the_longer_of_two_proportional_columns_takes_all():
    X, y = samples.table(50, 2)
    fit, _ = check(np.column_stack([X, 2 * X[:, 0]]), y, 1, 1e-6)
    assert fit.coef[1] == 0


def test_nothing_is_kept_from_the_ceiling_on():
    X, y = samples.table(50, 5)
    ceiling = np.abs((X - X.mean(axis=0)).T @ y).max()
    below, above = (rc.fit_linear(X, y, ceiling * f, penalty="lasso") for f in (0.999, 1.001))
    assert np.count_nonzero(below.coef[1:]) == 1
    assert_close(above.coef, [y.mean(), 0, 0, 0, 0, 0], 1e-15)


def test_an_alpha_of_zero_is_least_squares():
    X, y = samples.table(50, 5)
    exact.assert_fit(rc.fit_linear(X, y, 0.0, penalty="lasso"), exact.linear(X, y))


def test_each_fit_of_a_batch_has_its_own_alpha_and_gaps():
    x, y = samples.curve("years", 50)
    Y = np.column_stack([y, samples.with_gaps(-y), np.full(50, np.nan)])
    alphas = [1e-3, 2.0, 1.0]
    fit = rc.fit_polynomial(x, Y, 7, alphas, penalty="lasso", nan_policy="omit")
    for j in range(2):
        exact.assert_fit(fit[j], exact_lasso.Solution(x, Y[:, j], 7, alphas[j]))
    assert fit.status[2] == rc.Status.EMPTY


def test_an_accumulator_solves_the_lasso():
    x, y = samples.curve("outlier", 90)
    total = sum(rc.PolynomialAccumulator(9).update(x[k::3], y[k::3]) for k in range(3))
    exact.assert_fit(total.solve(0.01, penalty="lasso"), exact_lasso.Solution(x, y, 9, 0.01))


@ratios
@pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")
def test_the_path_holds_the_solution_at_each_alpha(l1_ratio):
    x, y = samples.curve("sorted", 50)
    alphas = [1.0, 1e-4, 300, 0.01, 1e9]
    coefs = refit.fit(x, y, 6, rc.Grid(alphas), l1_ratio=l1_ratio).selection.coefs
    for alpha, coef in zip(alphas, coefs, strict=True):
        expected = exact_lasso.Solution(x, y, 6, alpha, l1_ratio=l1_ratio).coef
        np.testing.assert_allclose(coef, expected, rtol=1e-8)


@pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")
@pytest.mark.parametrize(("kind", "degree"), [("years", 9), ("years", 15), ("stray_zero", 7)])
def test_an_automatic_path_is_exact_where_the_powers_cancel(kind, degree):
    """The first stays in double-double, and the others turn to long numbers on the way."""
    x, y = samples.curve(kind, 50)
    selection = rc.fit_polynomial(x, y, degree, "auto", penalty="lasso", cv=5).selection
    for alpha, coef in zip(selection.alphas[:-1:9], selection.coefs[:-1:9], strict=True):
        np.testing.assert_allclose(coef, exact_lasso.Solution(x, y, degree, alpha).coef, rtol=1e-8)


@pytest.mark.parametrize("alpha", [1e-9, 1e-6, 1e-3])
def test_the_intercept_is_exact_at_a_stray_zero(alpha):
    fit, solution = check(*samples.curve("stray_zero", 50), 7, alpha)
    assert fit.coef[0] == pytest.approx(solution.coef[0], rel=1e-12)


@pytest.mark.filterwarnings("ignore::ridgecore.GridEdgeWarning")
@pytest.mark.parametrize("kind", ["years", "outlier", "stray_zero"])
def test_the_ceiling_is_exact_beside_free_powers_that_cancel(kind):
    x, y = samples.curve(kind, 50)
    factors = np.array([1, 1, 1, 1, 1, 1, 1, 0, 0, 0])
    fit = refit.fit(x, y, 10, "auto", l1_ratio=1.0, factors=factors)
    ceiling = exact_lasso.Solution(x, y, 10, 1, factors=factors).ceiling
    assert fit.selection.alphas.max() == pytest.approx(ceiling, rel=1e-9, abs=0)


def test_the_diabetes_columns_enter_at_the_published_knots(data):
    table = np.loadtxt(data / "diabetes.tsv", skiprows=1)
    X = table[:, :10] - table[:, :10].mean(axis=0)
    X /= np.linalg.norm(X, axis=0)
    knots = [949.435, 889.314, 452.896, 316.073, 130.130, 88.784, 68.965, 19.981, 5.478, 5.088]
    columns = [3, 9, 4, 7, 2, 10, 5, 8, 6, 1, 7, 7]
    for knot, column in zip([*knots, 2.182, 1.310], columns, strict=True):
        above, below = (
            rc.fit_linear(X, table[:, 10], knot + step, penalty="lasso").coef != 0
            for step in (1e-3, -1e-3)
        )
        assert np.flatnonzero(above != below).tolist() == [column]


def test_the_lasso_has_no_standard_errors():
    fit = rc.fit_linear(*samples.table(), 1.0, penalty="lasso")
    with pytest.raises(ValueError, match="lasso"):
        _ = fit.stderr
