"""An ordinary input for each route, which must take it and give the exact fit."""

import checks
import exact
import numpy as np
import pytest
import samples

import ridgecore as rc
from ridgecore._bindings.records import ROUTES

RNG = np.random.default_rng(0)
TALL, WIDE = RNG.normal(size=(3000, 4)), RNG.normal(size=(6, 9))
ONE_HOT = np.c_[TALL, np.eye(3)[RNG.integers(3, size=3000)]]

# The variables and the degree.
CASES = {
    "chebyshev": (samples.curve("uniform", 3000)[0], 9),
    "newton": (samples.curve("outlier", 3000)[0], 9),
    "newton_qr": (np.random.default_rng(138).standard_t(3, 3000), 24),
    "centred": (TALL, 2),
    "weak_terms": (ONE_HOT, 1),
    "centred_qr": (ONE_HOT[:40], 1),
    "kept_columns": (WIDE, 1),
    "kept_rows": (WIDE[:, :3], 2),
    "weight_tiers": (TALL, 1),
}
WEIGHTS = {"weight_tiers": np.r_[1e16, 1e16, np.ones(2998)]}


def route_of(fit):
    return ROUTES[fit._state.summaries.head("route").item()]


@pytest.mark.parametrize("route", CASES)
def test_each_route_is_taken_where_the_manual_says(route):
    x, degree = CASES[route]
    y = np.random.default_rng(1).normal(size=len(x))
    check = checks.polynomial if x.ndim == 1 else checks.surface
    fit, _ = check(x, y, degree, 1e-3, sample_weight=WEIGHTS.get(route))
    assert route_of(fit) == route


def test_the_other_records_say_that_they_were_merged_or_loaded(tmp_path):
    x, y = samples.curve()
    fit = rc.PolynomialAccumulator(2).update(x[:9], y[:9]).update(x[9:], y[9:]).solve()
    checks.assert_matches(fit, exact.polynomial(x, y, 2))
    fit.save(tmp_path / "fit")
    others = [route_of(fit), route_of(rc.load(tmp_path / "fit"))]
    assert others == ["merged", "unrecorded"]
    assert {*CASES, *others} == set(ROUTES.values())


def test_thousands_of_independent_columns_need_no_reflections():
    X = np.random.default_rng(0).random((3600, 2600))
    slopes = np.arange(2600.0)
    fit = rc.fit_linear(X, 1 + X @ slopes)
    checks.assert_close(fit.coef, np.r_[1, slopes], 1e-9)
    assert route_of(fit) == "centred"
