"""Run one problem through ridgecore and through exact arithmetic, and compare the two."""

import contextlib

import exact
import numpy as np
import pytest

import ridgecore as rc

PENALTY_FIELDS = ("factors", "intercept", "standardize")


def polynomial(x, y, degree, alpha=0.0, **options):
    return _compare(rc.fit_polynomial, exact.polynomial, x, y, (degree, alpha), options)


def linear(X, y, alpha=0.0, **options):
    return _compare(rc.fit_linear, exact.linear, X, y, (alpha,), options)


def surface(X, y, degree, alpha=0.0, **options):
    return _compare(rc.fit_surface, exact.surface, X, y, (degree, alpha), options)


def _compare(fitter, oracle, x, y, arguments, options):
    """Check accuracy, count, rank, status and warning; return the fit and the exact solution.

    The options are those of the oracle, plus `nan_policy` and `workers`.
    """
    ours = {name: options.pop(name) for name in ("nan_policy", "workers") if name in options}
    solution = oracle(x, y, *arguments, **options)

    if fields := {name: options.pop(name) for name in PENALTY_FIELDS if name in options}:
        options["penalty"] = rc.Penalty(**fields)
    if (repeats := options.pop("repeats", None)) is not None:
        x, y = np.repeat(x, repeats, axis=0), np.repeat(y, repeats)
        if options.get("sample_weight") is not None:
            options["sample_weight"] = np.repeat(options["sample_weight"], repeats)
    with contextlib.nullcontext() if solution.determined else pytest.warns(rc.RankWarning):
        fit = fitter(x, y, *arguments, **options, **ours)

    assert_matches(fit, solution)
    return fit, solution


def assert_matches(fit, solution):
    """Check a single fit, or one taken from a batch, against its exact solution."""
    exact.assert_fit(fit, solution)
    assert fit.n_samples == solution.n_samples, f"{fit.n_samples} rows, not {solution.n_samples}"
    assert fit.rank == solution.rank, f"rank {fit.rank}, not {solution.rank}"
    status = rc.Status.OK if solution.determined else rc.Status.RANK_DEFICIENT
    sizes = np.abs(solution.coef)
    if fit.status == rc.Status.OUT_OF_RANGE and (sizes.max() == np.inf or sizes.min() < 1e-300):
        return  # A batch says so where float64 cannot hold the coefficients.
    assert fit.status == status, f"status {fit.status!r}, not {status!r}"


def assert_close(actual, expected, tolerance=1e-10):
    """Check the shape, the NaNs, and the error relative to the largest expected entry."""
    expected = np.asarray(expected, dtype=float)
    assert np.shape(actual) == expected.shape, f"shape {np.shape(actual)}, not {expected.shape}"
    scale = np.max(np.abs(expected[~np.isnan(expected)]), initial=0.0)
    with np.errstate(all="ignore"):
        is_close = (np.abs(np.asarray(actual) - expected) < tolerance * scale).all()
    if not is_close:  # NumPy's check knows NaN and words the failure, but is slow.
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)
