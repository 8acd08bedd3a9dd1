"""The places between the rows at which the guarded score looks at a surface.

A summary knows the variables' moments but not their ranges. So the probes fill a box around the
mean, sheared to follow the correlations.
"""

from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Model, Summaries

_PROBES = 64
_HALF_WIDTH = 1.2  # In standard deviations. Three even levels reach 1.22, and more reach further.
_MOST_KURTOSIS = 6.1  # Strays with under an eighth of the weight give more, and pull the box away.
_TWO_VALUES = 1e-9  # The rounding of kurtosis − skewness² − 1, which is 0 only for two values.
_UNEVEN_ROOTS = 100  # Where root weights differ by more, moments describe only the heavy rows.


@lru_cache(maxsize=16)
def _cube(variables: int) -> Floats:
    """Fixed, scattered points. NumPy never changes the stream of `RandomState`."""
    return np.random.RandomState(0).uniform(-_HALF_WIDTH, _HALF_WIDTH, (_PROBES, variables))


@lru_cache(maxsize=16)
def _factors_of_terms(variables: int, degree: int) -> Integers:
    """For each term, the `degree` terms whose product it is: the constant, or linear ones."""
    return np.array(list(combinations_with_replacement(range(variables + 1), degree)))


def _terms_at(points: Floats, model: Model) -> Floats:
    linear = np.concatenate([np.ones_like(points[..., :1]), points], axis=-1)
    first, *others = _factors_of_terms(model.variables, model.degree).T
    terms = linear[..., first]
    for factor in others:
        terms *= linear[..., factor]
    return terms


def _fills_box(r: Floats, model: Model) -> NDArray[np.bool_]:
    """False if a variable has strays, or only two values, as a flag with nothing between them.

    R is scaled so that the products of its columns are means over the rows.
    """
    *_, left, right = _factors_of_terms(model.variables, 2).T
    linear = r[:, :, 1 : model.variables + 1]
    squares = r[:, :, np.flatnonzero(left == right)[1:]]
    mean = linear[:, :1]
    centred_squares = squares - 2 * mean * linear + mean**2 * r[:, :, :1]
    variance = np.sum(linear[:, 1:] ** 2, axis=1)
    skewness = np.sum(centred_squares[:, 1:] * linear[:, 1:], axis=1) / variance**1.5
    kurtosis = np.sum(centred_squares**2, axis=1) / variance**2
    is_spread = (skewness**2 + 1 + _TWO_VALUES < kurtosis) & (kurtosis < _MOST_KURTOSIS)
    return np.asarray((is_spread | (variance == 0)).all(axis=1))


def _points(linear: Floats) -> Floats:
    """From the linear columns of that R, by the symmetric root of their correlations."""
    mean, centred = linear[:, :1], linear[:, 1:]
    deviation = np.linalg.norm(centred, axis=1, keepdims=True)
    _, s, vt = np.linalg.svd(centred / np.where(deviation > 0, deviation, 1), full_matrices=False)
    sheared = (_cube(linear.shape[2]) @ vt.swapaxes(1, 2) * s[:, None]) @ vt
    return np.asarray(mean + deviation * sheared)


def box_terms(summaries: Summaries, designs: Integers) -> Floats:
    """As `probe_terms` gives for polynomials. Zeros where the box does not describe the rows."""
    model, heads = summaries.model, summaries.heads()[summaries.design_numbers()[designs]]
    r = summaries.take(designs).factors()
    r = r * (np.arange(summaries.stride) < heads["height"][:, None])[:, :, None] / r[:, :1, :1]
    root_weight = np.sqrt(heads["weight"] / heads["count"])
    is_uneven = (heads["lightest"] > 0) & (_UNEVEN_ROOTS * heads["lightest"] < root_weight)
    is_probed = np.isfinite(r).all(axis=(1, 2)) & ~is_uneven & _fills_box(r, model)

    points = _points(r[is_probed, :, 1 : model.variables + 1])
    values = _terms_at(points, model)
    middles = _terms_at((points + np.roll(points, 1, axis=1)) / 2, model)
    bulges = middles - (values + np.roll(values, 1, axis=1)) / 2
    out = np.zeros((2, len(designs), _PROBES, model.size))
    out[:, is_probed] = values, bulges
    out[:, is_probed] *= root_weight[is_probed, None, None] / np.sqrt(_PROBES)
    return out
