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
_MOST_PLAIN_REACH = 1e16  # Past this, the rounding of a singular vector would show in v.
_ALPHA_RANGE = 1e250  # Beyond this, s² may have been clipped or scaled to fit float64.


def _plain_curves(summaries: Summaries, designs: Integers, setup: Setup) -> Floats:
    """By design, the working coefficients for each entry of Qᵀy. NaN if they are unsolved."""
    regulariser = setup.regulariser(summaries.model.size)
    response, _, dof = respond(summaries, regulariser, np.zeros(1), designs, setup.pool)
    response[np.isnan(dof)] = np.nan
    return response


def _refine_curves(spectrum: Spectrum, places: Integers, curves: Floats, setup: Setup) -> None:
    """Solve for each component of these designs at an alpha of its own s².

    That halves it, and damps the weaker ones that rounding has mixed into it.
    """
    summaries, designs = spectrum.summaries, spectrum.designs[places]
    regulariser, alphas = setup.regulariser(summaries.model.size), np.zeros(len(summaries))
    for j in range(summaries.stride):
        squares = spectrum.s[places, j] ** 2
        alphas[designs] = np.minimum(squares, _ALPHA_RANGE) * (squares > 1 / _ALPHA_RANGE)
        response, _, dof = respond(summaries, regulariser, alphas, designs, setup.pool)
        damped = np.einsum("di,dik->dk", spectrum.u[places, j], response)
        refined = damped * (1 + alphas[designs] / squares)[:, None]
        is_solved = (alphas[designs] > 0) & ~np.isnan(dof)
        curves[places[is_solved], j] = refined[is_solved]


def _probe(curves: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """The reach and the bulges of each design's curves."""
    values, bulges = curves @ terms[..., : curves.shape[2]].swapaxes(2, 3)
    reach = np.fmin(np.einsum("dcp,dcp->dc", values, values), _MOST_REACH)
    reach[np.isnan(curves[:, 0, 0])] = np.nan
    return reach, bulges


def _without_probes(summaries: Summaries, designs: int) -> tuple[Floats, Floats]:
    return np.zeros((designs, summaries.stride)), np.zeros((designs, summaries.stride, 0))


def _probe_components(spectrum: Spectrum, terms: Floats, setup: Setup) -> tuple[Floats, Floats]:
    curves = spectrum.u @ _plain_curves(spectrum.summaries, spectrum.designs, setup)
    reach, bulges = _probe(curves, terms)
    if len(places := np.flatnonzero(reach.max(axis=1) > _MOST_PLAIN_REACH)):
        _refine_curves(spectrum, places, curves, setup)
        return _probe(curves, terms)
    return reach, bulges


def guarded(spectra: list[Spectrum], setup: Setup) -> list[Scorer]:
    """For the same fits at ascending degrees, which are all probed where the highest is."""
    top = spectra[-1]
    if top.summaries.model.variables > 1:
        probes = [_without_probes(each.summaries, len(each.designs)) for each in spectra]
    else:
        terms = probe_terms(top.summaries, top.designs, setup.pool)
        probes = [_probe_components(each, terms, setup) for each in spectra]

    def scorer(spectrum: Spectrum, probes: tuple[Floats, Floats]) -> Scorer:
        return lambda alphas: spectrum.guarded_scores(alphas, *probes, setup.pool)[:, :, None]

    return list(map(scorer, spectra, probes))


def nested_guarded(summaries: Summaries, sizes: list[int], unit: float, setup: Setup) -> Floats:
    """Of a single fit of full rank without a penalty, for each number of its leading terms."""
    if summaries.model.variables > 1:
        probes = _without_probes(summaries, 1)
    else:
        designs = np.zeros(1, np.int64)
        terms = probe_terms(summaries, designs, setup.pool)
        probes = _probe(_plain_curves(summaries, designs, setup), terms)
    return nested_guarded_scores(summaries, sizes, unit, *probes)
