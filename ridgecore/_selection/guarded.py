"""The default score of ridge: GCV, guarded against what it cannot see.

    base = gcv · dof / (dof − 1)
    guarded = base + min(base · v, swing / 4)

GCV trusts a residual that few degrees of freedom have left small by chance, and looks only at the
rows' own x. Between the rows, v is the fit's mean variance in units of σ², and swing is its mean
squared distance from its chords. For a linear fit both are 0. A surface also pays for what
`unseen.py` finds.
"""

import numpy as np

from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._bindings.responses import respond, stacked_product
from ridgecore._bindings.spectrum import Spectrum, nested_guarded_scores, probe_terms
from ridgecore._results.state import Setup
from ridgecore._selection.box import box_terms, find_box, is_surface
from ridgecore._selection.candidates import ALPHA_RANGE
from ridgecore._selection.scores import Scorer
from ridgecore._selection.unseen import Unseen

_MOST_REACH = 1e300  # Keeps the sum over all components finite.
_MOST_PLAIN_REACH = 1e16  # Past this, the rounding of a singular vector would show in v.


def _plain_curves(summaries: Summaries, designs: Integers, setup: Setup) -> Floats:
    """By design, the working coefficients for each entry of Qᵀy. NaN if they are unsolved."""
    regulariser = setup.regulariser(summaries.model.size)
    response, _, dof = respond(summaries, regulariser, np.zeros(1), designs, setup.pool)
    response[np.isnan(dof)] = np.nan
    return response


def _full_rank(summaries: Summaries, setup: Setup) -> int:
    """Under this rank a surface is undetermined. Other fits are not treated so, and get 0."""
    return summaries.model.size - (not setup.fit_intercept) if is_surface(summaries) else 0


def _refine_curves(
    spectrum: Spectrum, places: Integers, curves: Floats, terms: Floats, setup: Setup
) -> None:
    """Solve for the components of these designs at alphas of their own s², from the weakest up.

    That halves one, and damps the weaker ones that rounding has mixed into it. Once none reaches
    far, the same solution serves all the stronger ones.
    """
    summaries = spectrum.summaries
    regulariser, alphas = setup.regulariser(summaries.model.size), np.zeros(len(summaries))
    squares = spectrum.s**2
    pending = np.zeros(squares.shape, bool)
    pending[places] = squares[places] > 1 / ALPHA_RANGE
    while len(places := np.flatnonzero(pending.any(axis=1))):
        designs = spectrum.designs[places]
        least = squares[places].min(axis=1, where=pending[places], initial=np.inf, keepdims=True)
        alphas[designs] = np.minimum(least[:, 0], ALPHA_RANGE)
        response, _, dof = respond(summaries, regulariser, alphas, designs, setup.pool)
        response[np.isnan(dof)] = np.nan
        damped = stacked_product(spectrum.u[places], response)
        refined = damped * (1 + alphas[designs, None] / squares[places])[:, :, None]
        is_better = pending[places] & ~np.isnan(dof)[:, None]
        curves[places] = np.where(is_better[:, :, None], refined, curves[places])
        is_tame = _probe(damped, terms[:, places])[0].max(axis=1) <= _MOST_PLAIN_REACH
        pending[places] &= (squares[places] > least) & ~is_tame[:, None]


def _probe(curves: Floats, terms: Floats) -> tuple[Floats, Floats]:
    """The reach and the bulges of each design's curves."""
    values, bulges = curves @ terms[..., : curves.shape[2]].swapaxes(2, 3)
    reach = np.fmin(np.einsum("dcp,dcp->dc", values, values), _MOST_REACH)
    reach[np.isnan(curves[:, 0, 0])] = np.nan
    return reach, bulges


def _terms_at_probes(
    summaries: Summaries, unit: Floats, setup: Setup
) -> tuple[Floats, Unseen | None]:
    designs = summaries.representatives()[0]
    if summaries.model.variables == 1:
        return probe_terms(summaries, designs, setup.pool), None
    if not is_surface(summaries):
        return np.empty(0), None
    box = find_box(summaries, setup.pool)
    return box_terms(box, len(designs)), Unseen(summaries, box, unit, setup.pool)


def _without_probes(summaries: Summaries, designs: int) -> tuple[Floats, Floats]:
    return np.zeros((designs, summaries.stride)), np.zeros((designs, summaries.stride, 0))


def _probe_components(
    spectrum: Spectrum, terms: Floats, setup: Setup
) -> tuple[Floats, Floats, Floats]:
    """By design: each component's working coefficients without a penalty, its reach and bulges."""
    summaries = spectrum.summaries
    # Without a penalty the solver may drop dependent terms, which any alpha would keep.
    is_undetermined = np.count_nonzero(spectrum.s, axis=1) < _full_rank(summaries, setup)
    plain = np.zeros((len(spectrum.designs), summaries.stride, summaries.model.size))
    plain[~is_undetermined] = _plain_curves(summaries, spectrum.designs[~is_undetermined], setup)
    curves = stacked_product(spectrum.u, plain)
    reach, bulges = _probe(curves, terms)
    if len(places := np.flatnonzero(is_undetermined | (reach.max(axis=1) > _MOST_PLAIN_REACH))):
        _refine_curves(spectrum, places, curves, terms, setup)
        reach, bulges = _probe(curves, terms)
    return curves, reach, bulges


def _scorer(spectrum: Spectrum, terms: Floats, unseen: Unseen | None, setup: Setup) -> Scorer:
    if not terms.any():
        probes = _without_probes(spectrum.summaries, len(spectrum.designs))
        return lambda alphas: spectrum.guarded_scores(alphas, *probes, setup.pool)[:, :, None]
    curves, reach, bulges = _probe_components(spectrum, terms, setup)

    def score(alphas: Floats) -> Floats:
        scores = spectrum.guarded_scores(alphas, reach, bulges, setup.pool)
        if unseen:
            squares = spectrum.s[spectrum.of_fit, None] ** 2
            kept = np.where(squares > 0, squares / (squares + alphas[:, :, None]), 0)
            own = curves if len(curves) == 1 else curves[spectrum.of_fit]
            scores += unseen.excess(kept * spectrum.p[:, None] @ own)
        return scores[:, :, None]

    return score


def guarded(spectra: list[Spectrum], unit: Floats, setup: Setup) -> list[Scorer]:
    """For the same fits at ascending degrees, which are all probed where the highest is."""
    terms, unseen = _terms_at_probes(spectra[-1].summaries, unit, setup)
    return [_scorer(each, terms, unseen, setup) for each in spectra]


def nested_guarded(summaries: Summaries, sizes: list[int], unit: Floats, setup: Setup) -> Floats:
    """Of a single fit of full rank without a penalty, for each number of its leading terms."""
    terms, unseen = _terms_at_probes(summaries, unit, setup)
    if not terms.any():
        return nested_guarded_scores(summaries, sizes, unit.item(), *_without_probes(summaries, 1))
    curves = _plain_curves(summaries, np.zeros(1, np.int64), setup)
    scores = nested_guarded_scores(summaries, sizes, unit.item(), *_probe(curves, terms))
    if unseen:
        target = summaries.rotated()[:, None] / unit
        scores += [unseen.excess(target[..., :k] @ curves[:, :k, :k]).item() for k in sizes]
    return scores
