"""The guarded score, from the rows: their Gauss rule is exact, and rounded once to float64."""

import functools
import itertools

import exact_box
import numpy as np
from flint import arb, arb_poly, ctx, fmpq, fmpq_poly

PROBES = (np.arange(4) + 0.5) / 4


def _rational(value):
    return fmpq(*float(value).as_integer_ratio())


@functools.lru_cache(maxsize=8)  # The candidates of a search share theirs.
def gauss_rule(x, weights, count):
    """The ends of x with the nodes between them, and Christoffel's function at each."""
    x, weights = ([_rational(value) for value in each] for each in (x, weights))
    before, polynomials, norms = fmpq_poly([]), [fmpq_poly([1])], []
    for _ in range(count + 1):
        last = polynomials[-1]
        squares = [w * last(value) ** 2 for value, w in zip(x, weights, strict=True)]
        norms.append(sum(squares))
        centre = sum(value * s for value, s in zip(x, squares, strict=True)) / norms[-1]
        ratio = norms[-1] / norms[-2] if len(norms) > 1 else 0
        polynomials.append(fmpq_poly([-centre, 1]) * last - ratio * before)
        before = last
    with ctx.workprec(16_384):
        nodes = sorted(root.real.mid() for root, _ in polynomials[count].numer().complex_roots())
        cuts = [arb(min(x)), *nodes, arb(max(x))]
        pairs = [(arb_poly(p), arb(norm)) for p, norm in zip(polynomials, norms, strict=False)]
        masses = [1 / sum(p(cut) * p(cut) / norm for p, norm in pairs) for cut in cuts]
    return np.array([float(cut) for cut in cuts]), np.array([float(mass) for mass in masses])


def core(cuts, masses, rows):
    """The first and the last of the cuts that hold all but the strays."""
    light = masses.sum() / 8
    first = 1 + np.count_nonzero(np.cumsum(masses) < light)
    last = len(masses) - np.count_nonzero(np.cumsum(masses[::-1]) < light)
    lengths = [np.inf, *np.diff(cuts), np.inf]
    while np.isfinite(shorter := min(lengths[first], lengths[last + 1])):
        has_scale = last - first >= (2 if len(masses) > 2 else 1)
        goes_left = lengths[first] < lengths[last + 1]
        ratio = 2 if cuts[0 if goes_left else -1] == 0 else 3 + 100 / rows
        if has_scale and shorter > ratio * (cuts[last] - cuts[first]):
            break
        first, last = (first - 1, last) if goes_left else (first, last + 1)
    return first, last


def variance_and_swing(solution, top_degree):
    """Of an `exact.Solution`, in a search that goes up to this degree."""
    x, weights = solution.x.ravel(), solution.weights * solution.repeats
    count = min(top_degree, len(np.unique(x)) - 1)
    if count == 0:
        return 0.0, 0.0
    cuts, masses = gauss_rule(tuple(x), tuple(weights), count)
    first, last = core(cuts, masses[1:-1], solution.n_samples)
    mean = weights.sum() / solution.n_samples
    lightest = min(mean, masses[0], masses[-1], *(masses[1:-2] + masses[2:-1]))
    new_weight = lightest * max(lightest / mean, 1 / solution.n_samples)
    intervals = [(a, b) for a, b in itertools.pairwise(cuts[first : last + 1]) if a < b]
    variance = swing = 0.0
    for low, high in intervals:
        share = (high - low) / (cuts[last] - cuts[first]) * new_weight
        probes = (1 - PROBES) * low + PROBES * high
        chord = np.column_stack([1 - PROBES, PROBES]) @ solution.predict([low, high])
        variance += share * solution.leverage(probes).mean()
        swing += share / mean * np.mean((solution.predict(probes) - chord) ** 2)
    return variance, swing


def score(solution, top_degree):
    distrust = min(solution.dof / (solution.dof - 1), 1e4) if solution.dof > 1 else 1e4
    base = solution.gcv * distrust
    if base == np.inf:
        return base
    if solution.x.size == len(solution.y):
        variance, swing = variance_and_swing(solution, top_degree)
        return base + np.fmin(base * variance, swing / 4)
    variance, swing = exact_box.variance_and_swing(solution, top_degree)
    return base + np.fmin(base * variance, swing / 4) + exact_box.excess(solution, top_degree)
