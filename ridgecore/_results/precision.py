"""Results that users go on to evaluate in float64, and whether that gives the fit back."""

import math

import numpy as np

from ridgecore._bindings.bases import rebase
from ridgecore._bindings.protocols import Floats
from ridgecore._bindings.records import Summaries
from ridgecore._inputs.terms import term_factors
from ridgecore._results.errors import PrecisionWarning, Status, warn
from ridgecore._results.state import TOLERATED_ERROR, State
from ridgecore._results.statistics import Statistics, representable

_TOLERATED_COV_ERROR = 1e-3  # In aᵀ·cov·a within the data, over the variance of a mean.


def report_coef_error(error: float) -> None:
    if error == math.inf:
        raise OverflowError(
            "coef is beyond the range of float64. predict still works; or rescale x."
        )
    warn(
        f"Evaluating coef in float64 can be off by {error:.0e} times the size of y, "
        "because its terms cancel. Use predict, or centre x.",
        PrecisionWarning,
    )


def coef_in_range(state: State) -> Floats:
    """NaN for the fits whose coefficients float64 cannot hold."""
    errors = state.solutions.field("evaluation_error")
    in_range = errors < math.inf
    if (error := errors[in_range].max(initial=0)) > TOLERATED_ERROR:
        report_coef_error(error)
    return np.where(in_range[:, None], state.c, np.nan)


def as_polynomial(state: State) -> np.polynomial.Polynomial:
    """For a single fit."""
    if state.setup.variables.kind != "polynomial":
        raise TypeError(f"to_numpy needs a polynomial, not a {state.setup.variables.kind} fit.")
    if not state.has_solution[0] and state.solutions.worst_status != Status.EMPTY:
        return np.polynomial.Polynomial(state.z[0])
    origin = state.summaries.origins().item()
    low, high = (origin + state.summaries.head(end).item() for end in ("low", "high"))
    if low == high:
        low, high = low - (abs(low) or 1), high + (abs(high) or 1)
    centre, scale = low / 2 + high / 2, 2 / (high - low)
    coef = representable(rebase(state.summaries, state.z[0], centre, scale), "to_numpy()")
    # Mapping x rounds too, by an amount that grows with its offset.
    growth = np.abs(coef) @ (1 + np.arange(len(coef)) * abs(centre * scale))
    if np.finfo(float).eps * growth > TOLERATED_ERROR * state.rms()[0]:
        warn(
            "This polynomial cannot reproduce the fit in float64. Use predict.",
            PrecisionWarning,
        )
    return np.polynomial.Polynomial(coef, domain=[low, high])


def _reach(summaries: Summaries) -> Floats:
    """By design, about the largest magnitude that each variable takes."""
    origins, basis, heads = summaries.origins(), summaries.basis(), summaries.heads()
    if summaries.model.variables > 1:
        return np.asarray(abs(origins + basis[:, 0, :, 0]) + 1 / basis[:, 1, :, -1])
    ends = origins + np.column_stack([heads["low"], heads["high"]])
    return np.asarray(abs(ends).max(axis=1, keepdims=True))


def check_propagation(statistics: Statistics) -> None:
    state = statistics.state
    summaries, model = state.summaries, state.summaries.model
    with np.errstate(all="ignore"):
        reach, factors = _reach(summaries), term_factors(model.variables, model.degree)
        terms = np.stack([reach[:, list(each)].prod(axis=1) for each in factors], axis=1)
        parts = statistics.stderr * terms[summaries.design_numbers()][:, state.setup.shown]
        growth = np.nansum(parts, axis=1) / statistics.sigma * np.sqrt(summaries.head("weight"))
        is_lost = np.finfo(float).eps * growth**2 > _TOLERATED_COV_ERROR
    if is_lost.any():
        warn(
            "Propagating cov in float64 loses the variance of the fit, because its terms cancel. "
            "Use interval(x), or interval(x, derivative=1) for a slope; or centre x.",
            PrecisionWarning,
        )
