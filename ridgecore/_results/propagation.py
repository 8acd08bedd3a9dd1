"""Whether `cov` gives the variance of a fit back in float64."""

import numpy as np

from ridgecore._bindings.protocols import Floats
from ridgecore._bindings.records import Summaries
from ridgecore._inputs.terms import term_factors
from ridgecore._results.errors import PrecisionWarning, warn
from ridgecore._results.statistics import Statistics

_TOLERATED_ERROR = 1e-3  # In aᵀ·cov·a within the data, over the variance of a mean.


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
        is_lost = np.finfo(float).eps * growth**2 > _TOLERATED_ERROR
    if is_lost.any():
        warn(
            "Propagating cov in float64 loses the variance of the fit, because its terms cancel. "
            "Use interval(x), or interval(x, derivative=1) for a slope; or centre x.",
            PrecisionWarning,
        )
