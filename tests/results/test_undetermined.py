"""After a RankWarning, an interval is NaN at just the points that the rows do not determine."""

import checks
import numpy as np
import pytest
import samples

import ridgecore as rc

pytestmark = pytest.mark.filterwarnings("ignore::ridgecore.RankWarning")


def half_width(fit, x, **options):
    lower, upper = fit.interval(x, **options)
    return (upper - lower) / 2


@pytest.mark.parametrize("offset", [0.0, 2000.0, 1.7e9])
@pytest.mark.parametrize("kind", ["confidence", "prediction"])
def test_a_polynomial_is_known_only_at_its_few_values_of_x(offset, kind):
    x = offset + np.tile([0.0, 1, 3], 10)
    y = samples.y(x)
    found = half_width(rc.fit_polynomial(x, y, 5), offset + np.arange(5), kind=kind)
    expected = half_width(rc.fit_polynomial(x, y, 2), offset + np.arange(5), kind=kind)
    checks.assert_close(found, expected * [1, 1, np.nan, 1, np.nan])


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-9), (np.float32, 1e-3)])
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize("rows", [8, 3000])
def test_new_points_must_keep_the_dependence(rows, degree, dtype, tolerance):
    free, y = samples.table(rows + 20, 2)
    X = np.column_stack([free, 1.8 * free[:, 0] + 32]).astype(dtype)
    fit = rc.fit_surface(X[:rows], y[:rows], degree)
    reduced = rc.fit_surface(free[:rows], y[:rows], degree)
    checks.assert_close(half_width(fit, X[rows:]), half_width(reduced, free[rows:]), tolerance)
    assert np.isnan(half_width(fit, X[rows:] + [0, 0, 1])).all()


def test_a_constant_column_says_nothing_of_other_values():
    X, y = samples.table(30, 2)
    X[:, 1] = 7
    fit = rc.fit_linear(X, y, 1.0, penalty=rc.Penalty(standardize=True))
    assert np.isnan(half_width(fit, [[0.5, 7], [0.5, 7.1]])).tolist() == [False, True]


def test_each_group_has_its_own_open_points():
    x, groups = np.array([0.0, 1, 0, 1, 0, 1, 2, 3]), np.repeat([0, 1], 4)
    fits = rc.fit_polynomial(x, samples.y(x), 2, groups=groups)
    found = half_width(fits, [1, 0.5, 0.5], groups=[0, 0, 1])
    assert np.isnan(found).tolist() == [False, True, False]


def test_a_penalty_determines_every_point():
    x = np.tile([0.0, 1, 3], 10)
    assert np.isfinite(half_width(rc.fit_polynomial(x, samples.y(x), 5, 1.0), [2.0])).all()
