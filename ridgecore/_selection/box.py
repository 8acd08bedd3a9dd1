"""The places between the rows at which the default scores look at a surface.

A summary knows the variables' moments but not their ranges. So the probes fill a box around the
mean, sheared to follow the correlations. Variables of other shapes show in the two nodes of their
Gauss rule: those are a flag's values, or the centres of a bulk and of its tail or its strays.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgecore._bindings.pool import Pool
from ridgecore._bindings.probing import terms_at
from ridgecore._bindings.protocols import Floats, Integers
from ridgecore._bindings.records import Summaries
from ridgecore._inputs.terms import term_factors

PROBES = 64
_HALF_WIDTH = 1.2  # In standard deviations. Three even levels reach 1.22, and more reach further.
_MOST_KURTOSIS = 6.1  # Under an eighth of the weight then lies far out, and would pull the box.
_STRAY_GAP = 20  # In deviations of the bulk. A lognormal's nodes are under half as far apart.
_TWO_VALUES = 1e-9  # The rounding of kurtosis − skewness² − 1, which is 0 only for two values.
_EXPLAINED = 1e-9  # Of a variance. A flag with less left of it says nothing new.
_LEAST_CHANCE = 0.2  # Of a flag's value, given the others. Under this it may never occur.
_TAIL_POWER = 3  # Probes thin out along a tail, as rows do: a fifth lie in its outer half.
_UNEVEN_ROOTS = 100  # Where root weights differ by more, a new row may be one of the light ones.
_GIANT_ROOTS = 1e6  # Where by more than this, moments describe only the pins.


class Marginals(NamedTuple):
    """By design, 1 and variable, in units of the working linear terms."""

    mean: Floats
    deviation: Floats
    heavy: Floats  # The node with the more weight,
    light: Floats  # and the other.
    spread: Floats  # About the deviation from the nodes.
    is_flag: NDArray[np.bool_]
    has_strays: NDArray[np.bool_]
    has_tail: NDArray[np.bool_]


class Box(NamedTuple):
    """Of the designs that are probed. Points count from each variable's first node."""

    places: Integers  # Of those designs among all.
    designs: Integers
    r: Floats  # Scaled so that the products of its columns are means over the rows.
    mean: Floats
    deviation: Floats
    points: Floats
    values: Floats  # Of the working terms there,
    bulges: Floats  # and their distances from the chords.
    mean_weight: Floats
    lightest: Floats  # The root of the least weight over the mean.


@lru_cache(maxsize=16)
def _cube(variables: int) -> Floats:
    """Fixed, scattered points. NumPy never changes the stream of `RandomState`."""
    return np.random.RandomState(0).uniform(-_HALF_WIDTH, _HALF_WIDTH, (PROBES, variables))


@lru_cache(maxsize=16)
def _squares(variables: int) -> list[int]:
    return [k for k, term in enumerate(term_factors(variables, 2)) if term[1:] == term[:1] != ()]


def _marginals(r: Floats, nodes: Floats, scales: Floats) -> Marginals:
    """The nodes are the roots of what a line leaves of u(u − second), for a linear term u."""
    variables = nodes.shape[1]
    linear = r[:, :, 1 : variables + 1]
    square = r[:, :, _squares(variables)] * (scales[..., 0] / scales[..., 1])[:, None]
    second = ((nodes[..., 1] - nodes[..., 0]) * scales[..., 0])[:, None]
    mean, variance = linear[:, :1], np.sum(linear[:, 1:] ** 2, axis=1, keepdims=True)
    slope = np.sum(square[:, 1:] * linear[:, 1:], axis=1, keepdims=True) / variance
    rest = np.sum((square[:, 1:] - slope * linear[:, 1:]) ** 2, axis=1, keepdims=True)

    # Each root keeps its own digits, however far the second node is from the first.
    total, product = second + slope, slope * mean - square[:, :1]
    gap = np.sqrt(total**2 - 4 * product)
    near = 2 * product / (total + np.copysign(gap, total))
    far = second + (slope - near)
    far_share = (mean - near) / (far - near)
    heavy, light = np.where(far_share < 0.5, [near, far], [far, near])
    spread = np.sqrt(rest) / gap

    is_peaked = 1 + (total - 2 * mean) ** 2 / variance + rest / variance**2 > _MOST_KURTOSIS
    has_strays = is_peaked & (gap > _STRAY_GAP * spread)
    is_flag = ~is_peaked & (rest < _TWO_VALUES * variance**2)
    has_tail = is_peaked & ~has_strays
    return Marginals(mean, np.sqrt(variance), heavy, light, spread, is_flag, has_strays, has_tail)


def _along(steps: Floats) -> Floats:
    """From 0 to 1 across the box."""
    return np.clip((1 + steps / _HALF_WIDTH) / 2, 0, 1)


def _fix_nodes(standard: Floats, shapes: Marginals) -> tuple[Floats, Floats]:
    """Put strays on their heavy node, and then draw each flag given what is fixed already.

    So one-hot codes stay codes. Returns those values, and what they say of every variable in
    deviations. The standardised columns lose what they explain.
    """
    cube = _cube(standard.shape[2])
    fixed = np.repeat(shapes.heavy, PROBES, axis=1)
    expected = np.zeros_like(fixed)
    for kind in (shapes.has_strays, shapes.is_flag):
        for v in np.flatnonzero(kind.any(axis=(0, 1))):
            at = kind[:, 0, v]
            own = Marginals._make(each[at, :, v] for each in shapes)
            low, high = np.minimum(own.heavy, own.light), np.maximum(own.heavy, own.light)
            chance = (own.mean + own.deviation * expected[at, :, v] - low) / (high - low)
            draw = _LEAST_CHANCE + (1 - 2 * _LEAST_CHANCE) * _along(cube[:, v])
            fixed[at, :, v] = np.where(own.is_flag, np.where(draw < chance, high, low), own.heavy)

            surprise = (fixed[at, :, v] - own.mean) / own.deviation - expected[at, :, v]
            column = standard[at, :, v, None]
            products = column.swapaxes(1, 2) @ standard[at]
            square = products[:, :, v, None]
            slopes = np.where(square > _EXPLAINED, products / square, 0)
            expected[at] += surprise[:, :, None] * slopes
            standard[at] -= column * slopes
    return fixed, expected


def _place(steps: Floats, fixed: Floats, shapes: Marginals) -> Floats:
    points = shapes.mean + shapes.deviation * steps
    if shapes.has_tail.any():
        direction = np.sign(shapes.light - shapes.heavy)
        start = shapes.heavy - direction * shapes.spread / 2
        in_tail = start + (shapes.light - start) * _along(direction * steps) ** _TAIL_POWER
        points = np.where(shapes.has_tail, in_tail, points)
    return np.where(shapes.is_flag | shapes.has_strays, fixed, points)


def _chords(centred: Floats, shapes: Marginals) -> Floats:
    """The probes, the other ends of their chords, and the middles. No chord changes a flag.

    The box follows the symmetric root of the correlations that the flags leave.
    """
    standard = centred / np.where(shapes.deviation > 0, shapes.deviation, 1)
    fixed, expected = _fix_nodes(standard, shapes)
    _, s, vt = np.linalg.svd(standard, full_matrices=False)
    steps = (_cube(centred.shape[2]) @ vt.swapaxes(1, 2) * s[:, None]) @ vt
    points = _place(expected + steps, fixed, shapes)
    ends = _place(expected + np.roll(steps, 1, axis=1), fixed, shapes)
    return np.concatenate([points, ends, (points + ends) / 2], axis=1)


def is_surface(summaries: Summaries) -> bool:
    return summaries.model.variables > 1 and summaries.model.degree > 1


def find_box(summaries: Summaries, pool: Pool) -> Box:
    designs = summaries.representatives()[0]
    numbers = summaries.design_numbers()[designs]
    heads, r = summaries.heads()[numbers], summaries.factors()[numbers]
    r = np.where((np.arange(summaries.stride) < heads["height"][:, None])[:, :, None], r, 0)
    r = r / r[:, :1, :1]
    mean_weight = heads["weight"] / heads["count"]
    lightest = np.where(heads["lightest"] > 0, heads["lightest"] / np.sqrt(mean_weight), 1)
    places = np.flatnonzero(np.isfinite(r).all(axis=(1, 2)) & (_GIANT_ROOTS * lightest > 1))

    r, designs = r[places], designs[places]
    nodes, scales = summaries.basis()[numbers[places]].swapaxes(0, 1)
    shapes, unit = _marginals(r, nodes, scales), 1 / scales[:, None, :, 0]
    chords = unit * _chords(r[:, 1:, 1 : summaries.model.variables + 1], shapes)
    values, ends, middles = np.split(terms_at(summaries, designs, chords, pool), 3, axis=1)
    return Box(
        places=places,
        designs=designs,
        r=r,
        mean=unit * shapes.mean,
        deviation=unit * shapes.deviation,
        points=chords[:, :PROBES].copy(),
        values=values,
        bulges=middles - (values + ends) / 2,
        mean_weight=mean_weight[places],
        lightest=np.minimum(lightest[places], 1),
    )


def box_terms(box: Box, designs: int) -> Floats:
    """As `probe_terms` gives for polynomials. Zeros for the designs that are not probed."""
    out = np.zeros((2, designs, *box.values.shape[1:]))
    root = np.where(_UNEVEN_ROOTS * box.lightest < 1, box.lightest, 1)
    root *= np.sqrt(box.mean_weight / PROBES)
    out[:, box.places] = root[:, None, None] * np.array([box.values, box.bulges])
    return out
