"""A surface with a far value in a variable is solved to the bounds, or refused by that value."""

import re

import checks
import exact
import fuzz
import numpy as np
import pytest
from fuzz_problems import kept_faults

import ridgecore as rc

FAULTS = kept_faults("surface_faults.json")
COUNT = 120
ONE, SOME, RUN, MOST = [5], np.s_[7::10], np.s_[:50], np.arange(COUNT) % 4 > 0


def table(fill, rows, variable=1, width=2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(COUNT, width))
    y = np.sin(X[:, 0]) + np.tanh(X[:, 1]) + 0.1 * rng.normal(size=COUNT)
    X[rows, variable] = fill
    return X, y


def in_one_piece(X, y, degree, alpha):
    return rc.fit_surface(X, y, degree, alpha)


def in_chunks(X, y, degree, alpha):
    total = rc.SurfaceAccumulator(degree)
    for rows in np.array_split(np.arange(len(y)), 9):
        total.update(X[rows], y[rows])
    return total.solve(alpha)


def row_by_row(X, y, degree, alpha):
    total = rc.SurfaceAccumulator(degree)
    for row in range(len(y)):
        total.update(X[[row]], y[[row]])
    return total.solve(alpha)


def assert_exact(fit, solution):
    """Whatever the condition number of the powers."""
    assert fit.rank == solution.rank
    checks.assert_close(fit.predict(solution.x), solution.fitted)
    exact.assert_rss(fit.rss, solution)


@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize("variable", [0, 1])
@pytest.mark.parametrize("fill", [-9999.0, 1e20, 9.97e36])
@pytest.mark.parametrize(("rows", "degree"), [(ONE, 2), (SOME, 3), (SOME, 5), (RUN, 4), (MOST, 3)])
def test_a_fill_value_costs_no_term(rows, degree, fill, variable, alpha):
    X, y = table(fill, rows, variable)
    solution = exact.surface(X, y, degree, alpha)
    for fitter in (in_one_piece, in_chunks, row_by_row):
        assert_exact(fitter(X, y, degree, alpha), solution)


@pytest.mark.parametrize("fitter", [in_one_piece, in_chunks])
@pytest.mark.parametrize(("fill", "degree"), [(1e20, 2), (3e6, 2), (-9999.0, 3)])
def test_an_outlier_among_many_rows_is_fitted_at_its_own_row(fill, degree, fitter):
    X, y = table(fill, ONE, width=3)
    repeats = np.where(X[:, 1] == fill, 1, 200)
    fit = fitter(np.repeat(X, repeats, axis=0), np.repeat(y, repeats), degree, 0.0)
    assert_exact(fit, exact.surface(X, y, degree, repeats=repeats))


@pytest.mark.parametrize("fitter", [in_one_piece, in_chunks])
@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize(("second", "degree"), [(0.0, 3), (-5e19, 2)])
def test_outliers_that_would_cost_a_term_are_named(second, degree, alpha, fitter):
    X, y = table(1e20, ONE)
    X[9, 1] = second
    with pytest.raises(np.linalg.LinAlgError, match=r"x1 = 1e\+20.*nan_policy"):
        fitter(X, y, degree, alpha)


def test_such_outliers_spare_the_other_groups():
    X, y = table(1e20, ONE)
    with pytest.warns(RuntimeWarning, match="1 UNFINISHED"):
        fits = rc.fit_surface(X, y, 3, 1.0, groups=np.arange(COUNT) % 2)
    assert fits.status.tolist() == [rc.Status.OK, rc.Status.UNFINISHED]


@pytest.mark.parametrize("other", [lambda x: x > 0, lambda x: 1.8 * x + 32], ids=["flag", "unit"])
def test_terms_that_truly_depend_are_not_blamed_on_a_fill_value(other):
    X, y = table(1e20, SOME, width=3)
    X[:, 2] = other(X[:, 0])
    with pytest.warns(rc.RankWarning):
        assert_exact(rc.fit_surface(X, y, 2), exact.surface(X, y, 2))


@pytest.mark.parametrize("sigma", [1, 2, 3])
@pytest.mark.parametrize("has_flag", [False, True])
def test_heavy_tails_are_fitted(sigma, has_flag):
    X, y = table(0.0, [])
    X = np.exp(sigma * X)
    X[:, 0] = X[:, 0] > 1 if has_flag else X[:, 0]
    checks.surface(X, y, 4, 1.0)


def test_a_saved_sum_keeps_its_far_row(tmp_path):
    X, y = table(1e20, ONE)
    first, second = rc.SurfaceAccumulator(2), rc.SurfaceAccumulator(2)
    first.update(X[:60], y[:60])
    second.update(X[60:], y[60:])
    first.save(tmp_path / "first")
    assert_exact((second + rc.load(tmp_path / "first")).solve(), exact.surface(X, y, 2))


@pytest.mark.parametrize("cv", [None, "loo", 5])
def test_a_search_over_degrees_sees_past_a_fill_value(cv):
    X, y = table(1e20, np.s_[::3])
    fit = rc.fit_surface(X, y, rc.Grid(range(7)), cv=cv)
    assert fit.degree >= 3
    assert_exact(fit, exact.surface(X, y, fit.degree))


@pytest.mark.parametrize(("family", "seed", "problem"), FAULTS.values(), ids=FAULTS)
def test_faults_that_random_surfaces_have_shown(family, seed, problem):
    fuzz.check(problem, family, seed)


def rows_with_a_filled_one(rows, columns, fill, dtype=float):
    X = np.random.default_rng(0).uniform(0, 10, (rows, columns)).astype(dtype)
    y = X[:, 0] - X[:, 1] + 0.1 * X[:, 0] * X[:, 1]
    X[-3] = fill
    return X, y


@pytest.mark.parametrize(
    ("rows", "columns", "degree", "fill", "dtype"),
    [
        (200, 2, 2, 99999999, float),
        (200, 2, 3, -999999, float),
        (200, 2, 1, 1e20, float),
        (30_000, 5, 1, 1e20, float),
        (200, 3, 1, 1e9, np.float32),
        (30, 80, 1, 9.97e36, float),
    ],
)
def test_a_row_of_fill_values_that_costs_a_term_is_named(rows, columns, degree, fill, dtype):
    X, y = rows_with_a_filled_one(rows, columns, fill, dtype)
    named = re.escape(f"x0 = {fill:g} and x1 = {fill:g}")
    with pytest.raises(np.linalg.LinAlgError, match=named):
        rc.fit_surface(X, y, degree, 1.0)
    for cuts in ([rows // 2], [rows - 3, rows - 2]):
        total = rc.SurfaceAccumulator(degree)
        for part in np.split(np.arange(rows), cuts):
            total.update(X[part], y[part])
        with pytest.raises(np.linalg.LinAlgError, match=named):
            total.solve(1.0)


@pytest.mark.parametrize(("degree", "fill"), [(1, -9999), (1, 1e9), (2, -9999)])
def test_a_row_of_fill_values_that_costs_no_term_is_fitted(degree, fill):
    checks.surface(*rows_with_a_filled_one(200, 2, fill), degree, 1.0)


def test_a_fill_value_in_one_column_spares_those_that_depend_on_each_other():
    X, y = rows_with_a_filled_one(200, 3, 1.0)
    X[-3, 0], X[:, 2] = 1e20, X[:, 1]
    checks.linear(X, y, 1.0)
