"""The alphas that ``"auto"`` tries."""

from collections.abc import Callable

import numpy as np

from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import solve_paths
from ridgecore._bindings.spectrum import Spectrum
from ridgecore._results.state import Setup

FIRST_CANDIDATES = 48
REFINEMENTS = 16
_ALPHA_RANGE = 1e250


def log_spaced(low: Floats, high: Floats, count: int) -> Floats:
    low, high = (np.log(np.clip(end, 1 / _ALPHA_RANGE, _ALPHA_RANGE)) for end in (low, high))
    return np.asarray(np.exp(low[:, None] + (high - low)[:, None] * np.linspace(0, 1, count)))


def ceiling_of(total: Summaries, setup: Setup) -> Floats:
    """The least alpha at which each lasso keeps no penalised term; 1 if there is none."""
    regulariser = setup.regulariser(total.model.size)
    ceiling = solve_paths(total, regulariser, np.empty((len(total), 0)), setup.pool)[1]
    return np.where(ceiling > 0, ceiling, 1.0)


def first_candidates(spectrum: Callable[[], Spectrum], total: Summaries, setup: Setup) -> Floats:
    """From where the penalty hardly touches the weakest direction to where it leaves nothing."""
    ceiling = ceiling_of(total, setup)
    if setup.penalty.l1_ratio > 0 and total.stride < total.model.size:
        return log_spaced(1e-3 * ceiling, ceiling, FIRST_CANDIDATES)
    least, greatest = spectrum().ends()
    # Less noise calls for less penalty, down to where float64 cannot tell.
    margin = np.clip(0.1 * spectrum().noise_shares(), 1e-16, 1e-3)
    low, high = margin * least**2, 1e3 * greatest**2
    if setup.penalty.l1_ratio > 0:
        sparse_low = ceiling * least / greatest * np.minimum(np.sqrt(margin), 1e-3)
        low = sparse_low if setup.penalty.l1_ratio == 1 else np.minimum(low, sparse_low)
        high = ceiling
    return log_spaced(low, high, FIRST_CANDIDATES)


def refinements(alphas: Floats, best: Integers) -> Floats:
    """Further candidates between the neighbours of each fit's best."""
    fits, last = np.arange(len(alphas)), alphas.shape[1] - 1
    low, high = alphas[fits, np.maximum(best - 1, 0)], alphas[fits, np.minimum(best + 1, last)]
    return log_spaced(low, high, REFINEMENTS + 2)[:, 1:-1].copy()
