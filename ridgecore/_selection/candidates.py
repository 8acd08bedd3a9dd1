"""The alphas that ``"auto"`` tries."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.bases import user_factors
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import solve_paths
from ridgecore._bindings.spectrum import Spectrum
from ridgecore._results.state import Setup

FIRST_CANDIDATES = 48
REFINEMENTS = 16
ALPHA_RANGE = 1e250  # Beyond this, s² may have been clipped or scaled to fit float64.
_PAST_CEILING = 1 + 1e-10  # At the ceiling itself, rounding may leave a term.
_MOVED = FIRST_CANDIDATES // 2  # New candidates in each move,
_MOVE_RATIO = 1e4  # which reach this far beyond the end.
_LEAST_GAIN = 1e-6  # Of the score over the last step. Under this the fit has stopped changing.


def log_spaced(low: Floats, high: Floats, count: int) -> Floats:
    low, high = np.log(np.array([low, high]).clip(1 / ALPHA_RANGE, ALPHA_RANGE))[:, :, None]
    return np.asarray(np.exp(low + (high - low) * (np.arange(count) / (count - 1))))


def ceiling_of(total: Summaries, setup: Setup) -> Floats:
    """The least alpha at which each lasso keeps no penalised term; 1 if there is none."""
    regulariser = setup.regulariser(total.model.size)
    ceiling = solve_paths(total, regulariser, np.empty((len(total), 0)), setup.pool)[1]
    return np.where(ceiling > 0, ceiling, 1.0)


def _column_spread(total: Summaries, setup: Setup) -> Floats:
    """For wide fits: the shortest of the columns that it takes to meet all rows, over the longest.

    The alpha at which a column enters a lasso goes with its length over its penalty factor.
    """
    penalty, (designs, of_fit) = setup.penalty, total.representatives()
    is_centred = setup.fit_intercept and not penalty.intercept
    columns = user_factors(total, designs)[:, int(is_centred) :, 1:]
    lengths = np.sqrt(np.einsum("dik,dik->dk", columns, columns))
    lengths = (lengths > 0 if penalty.standardize else lengths) / np.array(penalty.factors or 1.0)
    lengths = -np.sort(-np.where(np.isfinite(lengths), lengths, 0))
    needed = np.minimum(total.head("height")[designs], np.count_nonzero(lengths, axis=1))
    spread = lengths[np.arange(len(designs)), needed - 1] / lengths[:, 0]
    return np.asarray(np.nan_to_num(spread, nan=1.0)[of_fit])


def first_candidates(
    spectrum: Callable[[], Spectrum], total: Summaries, setup: Setup
) -> tuple[Floats, NDArray[np.bool_]]:
    """From where the penalty hardly touches the weakest direction to where it leaves nothing.

    Also marks the fits for which that range could not be found.
    """
    ceiling = _PAST_CEILING * ceiling_of(total, setup)
    if setup.penalty.l1_ratio > 0 and total.stride < total.model.size:
        low = 1e-3 * ceiling * _column_spread(total, setup)
        return log_spaced(low, ceiling, FIRST_CANDIDATES), np.zeros(len(total), bool)
    least, greatest = spectrum().ends()
    # Less noise calls for less penalty, down to where float64 cannot tell.
    margin = np.clip(0.1 * spectrum().noise_shares(), 1e-16, 1e-3)
    low, high = margin * least**2, 1e3 * greatest**2
    if setup.penalty.l1_ratio > 0:
        sparse_low = ceiling * least / greatest * np.minimum(np.sqrt(margin), 1e-3)
        low = sparse_low if setup.penalty.l1_ratio == 1 else np.minimum(low, sparse_low)
        high = ceiling
    return log_spaced(low, high, FIRST_CANDIDATES), spectrum().failed


def directions(alphas: Floats, scores: Floats, best: Integers, setup: Setup) -> Integers:
    """For each fit, -1 or 1 if smaller or larger alphas may score better than all these, else 0.

    `scores` are those of the best degree, and `best` is a position among the alphas.
    """
    falls_down = (best == 0) & (scores[:, 1] > (1 + _LEAST_GAIN) * scores[:, 0])
    falls_up = (best == alphas.shape[1] - 1) & (scores[:, -2] > (1 + _LEAST_GAIN) * scores[:, -1])
    down = falls_down & (alphas[:, 0] > _MOVE_RATIO / ALPHA_RANGE)
    # The largest alpha of a lasso leaves no term already.
    up = falls_up & (alphas[:, -1] < ALPHA_RANGE / _MOVE_RATIO) & (setup.penalty.l1_ratio == 0)
    return np.asarray(up.astype(np.int64) - down)


def beyond(alphas: Floats, direction: Integers) -> Floats:
    """Further candidates past one end of each fit's."""
    end = np.where(direction < 0, alphas[:, 0], alphas[:, -1])
    return np.sort(log_spaced(end, end * _MOVE_RATIO**direction, _MOVED + 1)[:, 1:])


def refinements(alphas: Floats, best: Integers) -> Floats:
    """Further candidates between the neighbours of each fit's best."""
    fits, last = np.arange(len(alphas)), alphas.shape[1] - 1
    low, high = alphas[fits, np.maximum(best - 1, 0)], alphas[fits, np.minimum(best + 1, last)]
    return log_spaced(low, high, REFINEMENTS + 2)[:, 1:-1].copy()
