"""A quick sample of the random problems, and the right values of faults that they have shown."""

import checks
import exact
import fuzz
import numpy as np
import pytest
import samples
from fuzz_problems import kept_faults

import ridgecore as rc

FAULTS = kept_faults()
SAMPLE = {"ridge": 400, "lasso": 300, "statistics": 150, "searches": 80, "surface_outliers": 550}
SAMPLE["many_columns"] = 15
SAMPLE["rolling"] = 60
SAMPLE["constraints"] = 30
SAMPLE["combinations"] = 80
SAMPLE["constrained_lasso"] = 15


@pytest.mark.parametrize("family", fuzz.FAMILIES)
def test_random_problems_keep_the_promises(family):
    failures = dict(fuzz.failures(family, range(SAMPLE.get(family, 100))))
    assert not failures, "\n".join(failures.values())


def test_a_square_but_singular_design_keeps_its_residual():
    fit, _ = checks.linear(np.array([[1.0, 0]] * 3), np.array([1.0, 2, 3]))
    assert fit.rss == pytest.approx(2)


@pytest.mark.parametrize("n", [8, 16, 256, 1024])
def test_one_distinct_x_in_whole_vectors_gives_the_mean(n):
    with pytest.warns(rc.RankWarning):
        fit = rc.fit_polynomial(np.full(n, 2.0), np.arange(n), 1)
    checks.assert_close(fit.coef, [(n - 1) / 2, 0])


@pytest.mark.parametrize("n", [300, 700, 5000])
def test_targets_share_a_design_with_dependent_columns(n):
    X, y = samples.table(n, 3)
    X = np.column_stack([X, X[:, 0]])
    _, solution = checks.linear(X, y)
    with pytest.warns(rc.RankWarning):
        fits = rc.fit_linear(X, np.column_stack([-y, y]))
    checks.assert_matches(fits[1], solution)


def test_many_copies_of_few_rows_have_the_rank_of_those_rows():
    X, y = samples.table(3, 4)
    checks.linear(X, y, repeats=np.array([500, 600, 700]))


def test_a_tiny_constant_column_stands_in_for_the_intercept():
    checks.linear(np.array([[3e-100, 0.0]]), np.array([2.0]), fit_intercept=False)


def test_more_columns_than_rows_at_the_ends_of_the_range():
    X = np.array([[1.5e-30, 7.7, 4e149], [1.6e-31, 0.3, -6e149]])
    checks.linear(X, np.array([-4e-142, -6e-142]), 1.0)


@pytest.mark.parametrize("alpha", [1e30, 1e60, 1e100, 1e123, 1e200])
@pytest.mark.parametrize("degree", [9, 20])
def test_an_outlier_under_a_heavy_penalty(alpha, degree):
    checks.polynomial(*samples.curve("outlier", 36), degree, alpha)


def test_an_outlier_among_fewer_rows_than_terms():
    checks.polynomial(np.array([0.077, 1e6]), np.array([0.9, 1.7]), 20, 1.0, fit_intercept=False)


@pytest.mark.parametrize("factors", [[1, 0, 0, 0], [0, 1, 0, 1], [0, 0, 0, 0]])
@pytest.mark.parametrize("end", [1.0, 0.1])
def test_terms_that_coincide_on_symmetric_x(factors, end):
    x, y = np.array([-end, end, end]), np.array([1.0, 2, 4])
    checks.polynomial(x, y, 4, 1.0, factors=np.array(factors), fit_intercept=False)


@pytest.mark.parametrize("degree", [2, 3])
def test_an_outlier_does_not_spoil_a_surface(degree):
    X = np.column_stack([samples.x("outlier", 40, seed) for seed in range(2)])
    checks.surface(X, samples.y(X[:, 0]), degree)


def test_chunks_of_a_surface_with_different_centres_keep_a_fill_value():
    rng = np.random.default_rng(0)
    X, y = rng.integers(3, size=(900, 2)).astype(float), rng.normal(size=900)
    X[:200, 0] = 2  # The median of the first chunk, where that of all is 1.
    X[0] = 1, 1e12
    total = rc.SurfaceAccumulator(3)
    for rows in np.split(np.arange(900), 3):
        total.update(X[rows], y[rows])
    with pytest.warns(rc.RankWarning):
        fit = total.solve()
    checks.assert_matches(fit, exact.surface(X, y, 3))


def test_a_search_that_would_need_too_many_digits_raises():
    x, y = samples.curve("outlier", 40)
    with pytest.raises(np.linalg.LinAlgError, match="outliers"):
        rc.fit_polynomial(np.where(x == 1e6, 1e36, x), y, 14, "auto")


def test_an_interval_far_away_is_finite_if_float64_holds_it():
    fit = rc.fit_polynomial(*samples.curve(), 2)
    lower, upper = fit.interval([1e90])
    checks.assert_close([lower[0], upper[0]], 1e180 * fit.conf_int()[2])


def test_a_frame_of_times_as_x_stays_times():
    pd = pytest.importorskip("pandas")
    days = pd.to_datetime(np.arange(5), unit="D", utc=True)
    fits = rc.fit_polynomial(pd.DataFrame({"a": days, "b": days}), np.ones((5, 2)), 1)
    with pytest.raises(TypeError, match="dates"):
        fits.predict([0.0])
    assert np.isnan(fits.predict([pd.NaT])).all()


@pytest.mark.parametrize(("family", "seed", "problem"), FAULTS.values(), ids=FAULTS)
def test_faults_that_random_problems_have_shown(family, seed, problem):
    fuzz.check(problem, family, seed)
