"""Terms that depend on each other, exactly or nearly, keep their rank, fit and least norm."""

import warnings

import checks
import exact
import numpy as np
import pytest
import samples
from fuzz_interfaces import fit_through_interface
from fuzz_problems import kept_faults, solve_exactly
from sklearn.preprocessing import PolynomialFeatures

import ridgecore as rc

ROWS = 2500  # Too many to be held at once, so that weak terms get their second pass.


def one_hot(rng, levels):
    return (rng.integers(levels, size=(ROWS, 1)) == np.arange(levels)) * 1.0


def common_factor(rng, spread):
    return rng.normal(size=(ROWS, 1)) + spread * rng.normal(size=(ROWS, 7))


DESIGNS = {
    "one_hot": lambda rng: np.column_stack([rng.normal(size=ROWS), one_hot(rng, 9)]),
    "two_codes": lambda rng: np.column_stack([one_hot(rng, 4), one_hot(rng, 5)]),
    "common_factor": lambda rng: common_factor(rng, 1e-4),
    "faint_factor": lambda rng: common_factor(rng, 1e-9),
    "one_near_copy": lambda rng: (
        rng.normal(size=(ROWS, 8))[:, [0, *range(7)]] + 1e-7 * rng.normal(size=(ROWS, 8))
    ),
    "copy_of_a_weak_term": lambda rng: common_factor(rng, 1e-4)[:, [0, 1, 2, 2]],
    "constant_columns": lambda rng: np.insert(common_factor(rng, 1), [0, 3], [7.1, 0], axis=1),
    "scaled_and_offset": lambda rng: (one_hot(rng, 6) + 2000) * 2.0 ** rng.integers(-30, 30, 6),
    "falling_spectrum": lambda rng: samples.table(ROWS, 7, kappa=1e7)[0],
}


@pytest.mark.parametrize("design", DESIGNS)
@pytest.mark.parametrize("noise", [0, 1e-7, 1])
@pytest.mark.parametrize("weights", ["none", "some_zero"])
def test_weak_terms_keep_the_promises(design, noise, weights):
    rng = np.random.default_rng(3)
    X, weight = DESIGNS[design](rng), samples.weights(weights, ROWS)
    y = (X - X[0]) @ (rng.normal(size=X.shape[1]) / np.maximum(np.ptp(X, axis=0), 1e-300))
    y += 5 + noise * rng.normal(size=ROWS)
    for alpha in (0.0, 1e-3):
        checks.linear(X, y, alpha, sample_weight=weight)


def test_y_that_only_a_weak_term_explains_keeps_its_residual():
    rng = np.random.default_rng(0)
    X = common_factor(rng, 1e-4)
    checks.linear(X, 1e4 * (X[:, 3] - X[:, 0]) + 1e-8 * rng.normal(size=ROWS))


def test_a_surface_of_binary_columns_has_the_least_norm():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=ROWS), one_hot(rng, 3)])
    fit, solution = checks.surface(X, samples.y(X[:, 0]) + X[:, 1], 2)
    checks.assert_close(fit.coef, solution.coef)


FAINT_LINKS = {name: each[2] for name, each in kept_faults().items() if "faint_link" in name}


@pytest.mark.parametrize("problem", FAINT_LINKS.values(), ids=FAINT_LINKS)
def test_faint_links_between_terms_are_not_taken_for_rounding(problem):
    solution = solve_exactly(problem)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)  # Of rank and of precision.
        fit = fit_through_interface(problem, np.random.default_rng(0))
        coef = fit.coef
    terms = PolynomialFeatures(problem.degree, include_bias=problem.fit_intercept)
    reach = np.abs(terms.fit_transform(solution.x)).max(axis=0)
    assert fit.rank == solution.rank
    checks.assert_close(coef * reach, solution.coef * reach, 1e-3)


@pytest.mark.parametrize("kind", ["uniform", "years", "outlier", "clusters"])
@pytest.mark.parametrize("alpha", [0.0, 1.0])
def test_a_high_degree_on_few_points_is_right_between_them(kind, alpha):
    x, y = samples.curve(kind, 6)
    solution, between = exact.polynomial(x, y, 30, alpha), (np.sort(x)[1:] + np.sort(x)[:-1]) / 2
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", rc.RankWarning)
        fit = rc.fit_polynomial(x, y, 30, alpha)
    checks.assert_matches(fit, solution)
    np.testing.assert_allclose(fit.predict(between), solution.predict(between), rtol=1e-7)


@pytest.mark.parametrize("seed", range(5))
def test_products_of_one_hot_columns_stay_zero_across_chunks(seed):
    rng = np.random.default_rng(seed)
    shares = np.eye(3) * 0.7 + 0.1  # Each chunk has its own medians.
    level = np.concatenate([rng.choice(3, 100, p=each) for each in shares])
    X = np.column_stack([rng.normal(size=300), level[:, None] == np.arange(3)])
    y, total = samples.y(X[:, 0]) + level, rc.SurfaceAccumulator(3)
    for rows in np.split(np.arange(300), 3):
        total.update(X[rows], y[rows])
    with pytest.warns(rc.RankWarning):
        checks.assert_matches(total.solve(), exact.surface(X, y, 3))


@pytest.mark.parametrize("alpha", [1e-6, 1e-3])
def test_coef_without_an_intercept_is_right_beside_a_total_of_a_large_and_a_small_column(alpha):
    rng = np.random.default_rng(0)
    for _ in range(60):
        X = rng.normal(size=(30, 2)) * [40, 0.03]
        X, y = rng.permutation(np.column_stack([X, X.sum(axis=1)]), axis=1), rng.normal(100, 1, 30)
        fit = rc.fit_linear(X, y, alpha, fit_intercept=False)
        checks.assert_close(fit.coef, exact.linear(X, y, alpha, fit_intercept=False).coef, 1e-5)
