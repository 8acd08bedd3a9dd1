"""The default score of ridge: GCV, guarded against what it cannot see.

    base = gcv · dof / (dof − 1)
    guarded = base + min(base · v, swing / 4)

GCV trusts a residual that few degrees of freedom have left small by chance, and looks only at the
rows' own x. Over the range of x, v is a polynomial's mean variance in units of σ², and swing is its
mean squared distance from its chords. With several variables both are 0.
"""

import numpy as np

from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.solving import respond
from ridgecore._bindings.spectrum import Spectrum, nested_guarded_scores, probe_terms
from ridgecore._results.state import Setup
from ridgecore._selection.scores import Scorer

_MOST_REACH = 1e300  # Keeps the sum over all components finite.


def _probe(
    summaries: Summaries, designs: Integers, u: Floats, terms: Floats, setup: Setup
) -> tuple[Floats, Floats]:
    """By design, the reach and the bulges of each row of u. The reach is NaN if it is unsolved."""
    if summaries.model.variables > 1:
        return np.zeros((len(designs), summaries.stride)), np.zeros((len(designs), 0, 0))
    size = summaries.model.size
    response, _, dof = respond(summaries, setup.regulariser(size), np.zeros(1), designs, setup.pool)
    values, bulges = (u @ response) @ terms[..., :size].swapaxes(2, 3)
    reach = np.fmin(np.einsum("dcp,dcp->dc", values, values), _MOST_REACH)
    reach[np.isnan(dof)] = np.nan
    return reach, bulges


def guarded(spectra: list[Spectrum], setup: Setup) -> list[Scorer]:
    """For the same fits at ascending degrees, which are all probed where the highest is."""
    top = spectra[-1]
    terms = probe_terms(top.summaries, top.designs, setup.pool)

    def scorer(spectrum: Spectrum) -> Scorer:
        probes = _probe(spectrum.summaries, spectrum.designs, spectrum.u, terms, setup)
        return lambda alphas: spectrum.guarded_scores(alphas, *probes, setup.pool)[:, :, None]

    return [scorer(spectrum) for spectrum in spectra]


def nested_guarded(summaries: Summaries, sizes: list[int], unit: float, setup: Setup) -> Floats:
    """Of a single fit of full rank without a penalty, for each number of its leading terms."""
    designs = np.zeros(1, np.int64)
    terms = probe_terms(summaries, designs, setup.pool)
    probes = _probe(summaries, designs, np.eye(summaries.stride), terms, setup)
    return nested_guarded_scores(summaries, sizes, unit, *probes)
