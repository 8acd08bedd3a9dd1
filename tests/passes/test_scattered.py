"""Shuffled groups that are summed without sorting meet the bounds of a fit made alone."""

import checks
import exact
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ridgecore as rc
from ridgecore._inputs.groups import Groups

RNG = np.random.default_rng(0)
LABELS = RNG.integers(12, size=1500)
TABLE = RNG.normal(size=(len(LABELS), 3))
X = TABLE[:, 0] + 100 * LABELS
NOISE = RNG.normal(size=len(LABELS))
WEIGHTS = RNG.integers(4, size=len(LABELS)) * 1.0


@pytest.mark.parametrize("noise", [1, 1e-7, 0])
@pytest.mark.parametrize("weights", [None, WEIGHTS])
@pytest.mark.parametrize("terms", [2, 3, 4])
def test_easy_groups_are_exact_and_never_sorted(terms, weights, noise, monkeypatch):
    monkeypatch.delattr(Groups, "sorted")
    table = TABLE[:, : terms - 1] + LABELS[:, None]
    y = 1e3 * LABELS + TABLE[:, 0] + noise * NOISE
    curves = rc.fit_polynomial(X, y, terms - 1, groups=LABELS, sample_weight=weights)
    planes = rc.fit_linear(table, y, groups=LABELS, sample_weight=weights)
    for group in range(12):
        rows = group == LABELS
        weight = None if weights is None else weights[rows]
        solution = exact.polynomial(X[rows], y[rows], terms - 1, sample_weight=weight)
        checks.assert_matches(curves[group], solution)
        solution = exact.linear(table[rows], y[rows], sample_weight=weight)
        checks.assert_matches(planes[group], solution)
        checks.assert_close(planes[group].with_known_sigma().stderr, solution.unit_stderr)


def test_hard_groups_are_exact_beside_easy_ones_on_any_number_of_threads():
    x, y, weights = X.copy(), NOISE.copy(), np.ones(len(X))
    x[np.argmax(LABELS == 1)] = 1e9
    x[LABELS == 2] *= 1e-80
    y[LABELS == 3] *= 1e120
    y[LABELS == 4] = 0
    weights[np.argmax(LABELS == 5)] = 1e20
    y[::50] = np.nan
    one, many = (
        rc.fit_polynomial(
            x, y, 2, groups=LABELS, sample_weight=weights, nan_policy="omit", workers=n
        )
        for n in (1, 5)
    )
    assert_array_equal(one.coef, many.coef)
    for group in range(12):
        rows = group == LABELS
        solution = exact.polynomial(x[rows], y[rows], 2, sample_weight=weights[rows])
        checks.assert_matches(many[group], solution)


def test_bad_values_are_named_or_spread_to_their_own_group():
    y = NOISE.copy()
    y[1400] = np.nan
    with pytest.raises(ValueError, match=r"y\[1400\] is nan"):
        rc.fit_polynomial(X, y, 1, groups=LABELS)
    status = rc.fit_polynomial(X, y, 1, groups=LABELS, nan_policy="propagate").status
    assert_array_equal(status == rc.Status.NAN, np.arange(12) == LABELS[1400])
    y[1400] = np.inf
    with pytest.raises(ValueError, match=r"y\[1400\] is inf"):
        rc.fit_polynomial(X, y, 1, groups=LABELS, nan_policy="omit")
