"""An outlier that the sample of a chunk misses does not spoil the sum of the chunks."""

import checks
import exact
import numpy as np
import pytest

import ridgecore as rc

BULK = np.random.default_rng(0).random(40)


def problem(outliers, count=20_000, offset=0.0):
    """Distinct x and y, and which of them each row is. The outliers come just before the end."""
    x = np.r_[BULK + offset, outliers]
    rows = np.arange(count) % len(BULK)
    rows[-7 : len(outliers) - 7] = np.arange(len(BULK), len(x))
    return x, np.sin(np.arange(len(x))), rows


def in_chunks(x, y, degree, chunks):
    total = rc.PolynomialAccumulator(degree)
    for part in np.array_split(np.arange(len(y)), chunks):
        total.update(x[part], y[part])
    return total


@pytest.mark.parametrize("chunks", [2, 19])
@pytest.mark.parametrize("degree", [1, 2, 4])
@pytest.mark.parametrize(
    ("outliers", "offset"),
    [
        ([1e20], 0),
        ([9.97e36], 0),
        ([-2e3], 0),
        ([0], 1.7e9),
        ([1e20, -2e29], 2000),
        ([-9999, 1e20, 2e6, 9.97e36], 0),
    ],
)
def test_chunks_with_late_outliers_give_the_fit_in_one_piece(outliers, offset, degree, chunks):
    x, y, rows = problem(outliers, offset=offset)
    fit = in_chunks(x[rows], y[rows], degree, chunks).solve()
    checks.assert_matches(fit, exact.polynomial(x, y, degree, repeats=np.bincount(rows)))


def test_a_saved_basis_that_missed_an_outlier_can_be_added_to(tmp_path):
    x, y, rows = problem([1e20])
    in_chunks(x[rows], y[rows], 1, 1).save(tmp_path / "late")
    total = rc.load(tmp_path / "late") + in_chunks(x[:40], y[:40], 1, 1)
    repeats = np.bincount(np.r_[rows, :40])
    checks.assert_matches(total.solve(), exact.polynomial(x, y, 1, repeats=repeats))


def test_folds_with_a_late_outlier_add_up_to_the_fit_in_one_piece():
    x, y, rows = problem([1e20, 1e20, 1e20])
    fit = rc.fit_polynomial(x[rows], y[rows], 1, rc.Grid([1e-3]), cv=3)
    exact.assert_fit(fit, exact.polynomial(x, y, 1, 1e-3, repeats=np.bincount(rows)))
