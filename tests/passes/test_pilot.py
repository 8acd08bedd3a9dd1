"""A sample may choose the route, and a pass may be left early, but all rows decide the fit."""

import checks
import numpy as np
import pytest
import samples
from numpy.testing import assert_array_equal
from test_routes import route_of

import ridgecore as rc

DISTINCT, COPIES = 60, 1000
RNG = np.random.default_rng(0)
MEASURED = RNG.normal(size=(DISTINCT, 4))
CODE = np.eye(4)[np.arange(DISTINCT) % 4]
Y = MEASURED @ [1, 2, 3, 4] + CODE[:, 0] + RNG.normal(size=DISTINCT)
ODD_ROW = 31  # Occurs once, where no sample looks.
REPEATS = np.where(np.arange(DISTINCT) == ODD_ROW, 1, COPIES)
IS_ODD = (np.arange(DISTINCT) == ODD_ROW) * 1.0

DESIGNS = {
    "one_hot": np.c_[MEASURED, CODE],
    "common_factor": MEASURED[:, :1] + 1e-5 * MEASURED,
    "rare_dummy": np.c_[MEASURED, IS_ODD],
    "rare_level": np.c_[MEASURED, CODE * (1 - IS_ODD[:, None]), IS_ODD],
    "copy_but_for_one_row": np.c_[MEASURED, MEASURED[:, 0] + IS_ODD],
    "copy_and_an_outlier": np.c_[MEASURED[:, 0] + 1e9 * IS_ODD, MEASURED],
    "two_copies_but_for_one_row": np.c_[MEASURED, MEASURED[:, :2] + IS_ODD[:, None]],
}


@pytest.mark.parametrize("alpha", [0.0, 1.0])
@pytest.mark.parametrize("design", DESIGNS)
def test_rows_that_the_pilot_missed_count(design, alpha):
    checks.linear(DESIGNS[design], Y, alpha, repeats=REPEATS)


def test_the_pilot_chooses_the_route():
    """All rows together are well conditioned, so only a sample can have led to this route."""
    fit, _ = checks.linear(DESIGNS["rare_dummy"], Y, repeats=REPEATS)
    assert route_of(fit) == "weak_terms"


def test_a_bad_value_in_the_pilot_is_reported():
    X, y = np.tile(DESIGNS["one_hot"], (COPIES, 1)), np.tile(Y, COPIES)
    X[100::7, 1] = np.inf
    with pytest.raises(ValueError, match=r"\[100, 1\] is inf"):
        rc.fit_linear(X, y, 1.0)


@pytest.mark.parametrize("design", ["one_hot", "common_factor"])
def test_wide_designs_take_the_route_of_weak_terms(design):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 300))
    X = X[:, :1] + 1e-3 * X if design == "common_factor" else np.eye(300)[np.arange(8000) % 300]
    y = X[:, 0] + rng.normal(size=8000)
    fit = rc.fit_linear(X, y, 1e-9)
    terms = np.c_[np.ones(8000), X]
    checks.assert_close(fit.predict(X), terms @ np.linalg.lstsq(terms, y, rcond=1e-10)[0], 1e-6)
    assert route_of(fit) == "weak_terms"


@pytest.mark.parametrize("place", [1, 30, 58])
def test_a_far_x_gives_the_same_bits_wherever_threads_stood(place):
    x, y = samples.curve("uniform", DISTINCT)
    x[place] = 1e3
    repeats = np.where(np.arange(DISTINCT) == place, 1, 5000)
    fit, _ = checks.polynomial(x, y, 9, repeats=repeats, workers=1)
    for workers in (2, 7):
        again = rc.fit_polynomial(np.repeat(x, repeats), np.repeat(y, repeats), 9, workers=workers)
        assert_array_equal(again.predict(x), fit.predict(x))


def test_gaps_after_a_far_x_are_still_found():
    x, y = samples.curve("uniform", DISTINCT)
    x[1], x[50], y[50] = 1e3, 1e9, np.nan
    repeats = np.where(np.abs(x) > 100, 1, 5000)
    checks.polynomial(x, y, 9, repeats=repeats, nan_policy="omit")


def test_a_rare_x_counts_where_the_sample_has_only_twins_to_spare():
    x, y = np.array([7e-4, 1.3e-3, np.nextafter(1.3e-3, 1), 0.7, 1.3]), np.array([1.0, 2, 2, 9, 3])
    fit, _ = checks.polynomial(x, y, 3, repeats=np.array([20_000, 5000, 5000, 1, 9]))
    assert fit.rank == 4
