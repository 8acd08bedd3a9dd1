"""The default score of ridge: GCV, guarded against what it cannot see.

    guarded = gcv · dof / (dof − 1) · (1 + v)

GCV trusts a residual that few degrees of freedom have left small by chance, and looks only at the
rows' own x. v is the mean variance of a polynomial over the range of x, in units of σ². With
several variables it is 0.
"""

import numpy as np

from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import respond
from ridgecore._bindings.spectrum import Spectrum, probe_terms
from ridgecore._results.state import Setup
from ridgecore._selection.scores import Scorer

# dof / (dof − 1) stops here, so that such candidates can still be ranked, and exact data fitted.
_MOST_DISTRUST = 1e4
_MOST_REACH = 1e300  # Keeps the sum over all components finite.


def _guard(dof: Floats, variance: Floats) -> Floats:
    return np.asarray((1 + variance) / np.maximum(1 - 1 / dof, 1 / _MOST_DISTRUST))


def _reach(summaries: Summaries, designs: Integers, u: Floats, setup: Setup) -> Floats:
    """By design, what each row of u adds to v without a penalty. NaN if that cannot be solved."""
    if summaries.model.variables > 1:
        return np.zeros(u.shape[:2])
    regulariser = setup.regulariser(summaries.model.size)
    response, _, dof = respond(summaries, regulariser, np.zeros(1), designs, setup.pool)
    values = (u @ response) @ probe_terms(summaries, designs, setup.pool).transpose(0, 2, 1)
    reach = np.fmin(np.square(values).sum(axis=2), _MOST_REACH)
    return np.where(np.isnan(dof)[:, None], np.nan, reach)


def guarded(spectrum: Spectrum, setup: Setup) -> Scorer:
    reach = _reach(spectrum.summaries, spectrum.designs, spectrum.u, setup)[spectrum.of_fit]

    def score(alphas: Floats) -> Floats:
        guard = _guard(*spectrum.dofs_and_variances(alphas, reach, setup.pool))
        return np.asarray(spectrum.gcv_scores(alphas, setup.pool) * guard)[:, :, None]

    return score


def plain_guard(summaries: Summaries, setup: Setup) -> float:
    """The guarded score over GCV, for a single fit of full rank without a penalty."""
    size = summaries.model.size
    reach = _reach(summaries, np.zeros(1, np.int64), np.eye(size)[None], setup)
    return _guard(summaries.head("count") - size, reach.sum(axis=1)).item()
