"""What the default scores find between the rows of a surface, from the rows and exact fits."""

from typing import NamedTuple

import exact
import numpy as np
from exact_rank import rational
from flint import arb, ctx, fmpq


class Marginal(NamedTuple):
    kind: str
    heavy: float  # The nodes of the Gauss rule of two points.
    light: float
    spread: float


def _marginal(column, weights):
    values, weights = ([*map(rational, each)] for each in (column, weights))

    def mean_of(terms):
        return sum((w * each for w, each in zip(weights, terms, strict=True)), fmpq(0)) / total

    total = sum(weights)
    mean = mean_of(values)
    second, third, fourth = (mean_of((x - mean) ** k for x in values) for k in (2, 3, 4))
    if second == 0:
        return Marginal("box", column[0], column[0], 0.0)
    rest = fourth - second**2 - third**2 / second
    with ctx.workprec(2000):
        middle, gap = arb(mean + third / second / 2), arb((third / second) ** 2 + 4 * second).sqrt()
        half = gap / 2 if third > 0 else -gap / 2
        rule = [float(each) for each in (middle - half, middle + half, arb(rest).sqrt() / gap)]
    if fourth > rational(6.1) * second**2:
        return Marginal("strays" if float(gap) > 20 * rule[2] else "tail", *rule)
    return Marginal("flag" if rest < rational(1e-9) * second**2 else "box", *rule)


class Box:
    """The probes are `points`, and their chords lead to `ends`."""

    def __init__(self, solution):
        weights = solution.weights * solution.repeats
        self.shares, self.origin = weights / weights.sum(), solution.x[weights.argmax()]
        self.mean_weight = weights.sum() / solution.n_samples
        self.lightest = min(solution.weights.min() / self.mean_weight, 1)
        self.mean = self.shares @ (solution.x - self.origin)
        centred = solution.x - self.origin - self.mean
        self.deviation = np.hypot.reduce(centred * np.sqrt(self.shares)[:, None], initial=0)
        self.unit = np.where(self.deviation > 0, self.deviation, 1)
        self.rows = centred / self.unit
        self.marginals = [_marginal(column, weights) for column in solution.x.T]

        cube = np.random.RandomState(0).uniform(-1.2, 1.2, (64, len(self.mean)))
        columns = self.rows * np.sqrt(self.shares)[:, None]
        self.fixed = np.tile([each.heavy for each in self.marginals], (64, 1))
        kinds, known, expected, left = [each.kind for each in self.marginals], [], 0 * cube, columns
        for v in [v for kind in ("strays", "flag") for v, own in enumerate(kinds) if own == kind]:
            if kinds[v] == "flag":
                low, high = sorted(self.marginals[v][1:3])
                above = self.origin[v] - low + self.mean[v] + self.deviation[v] * expected[:, v]
                self.fixed[:, v] = np.where(0.5 + cube[:, v] / 4 < above / (high - low), high, low)
            known += [v] * bool(left[:, v] @ left[:, v] > 1e-9)
            slopes = np.linalg.lstsq(columns[:, known], columns, rcond=None)[0]
            expected = self.standard(self.fixed)[:, known] @ slopes
            left = columns - columns[:, known] @ slopes
        _, s, vt = np.linalg.svd(left, full_matrices=False)
        steps = cube @ (vt.T * s) @ vt
        self.points = self._place(expected + steps)
        self.ends = self._place(expected + np.roll(steps, 1, axis=0))

    def standard(self, points):
        return (points - self.origin - self.mean) / self.unit

    def _place(self, steps):
        points = self.origin + (self.mean + self.deviation * steps)
        for v, (kind, heavy, light, spread) in enumerate(self.marginals):
            sign = np.sign(light - heavy)
            start = heavy - sign * spread / 2
            tail = start + (light - start) * np.clip((1 + sign * steps[:, v] / 1.2) / 2, 0, 1) ** 3
            options = {"box": points[:, v], "flag": self.fixed[:, v], "strays": heavy, "tail": tail}
            points[:, v] = options[kind]
        return points


def _box_for(solution, top_degree):
    box = Box(solution) if top_degree > 1 else None
    return box if box and box.lightest > 1e-12 else None


def variance_and_swing(solution, top_degree):
    if not (box := _box_for(solution, top_degree)):
        return 0.0, 0.0
    chords = (solution.predict(box.points) + solution.predict(box.ends)) / 2
    swing = np.mean((solution.predict((box.points + box.ends) / 2) - chords) ** 2)
    share = box.lightest if box.lightest < 1e-4 else 1
    return share * box.mean_weight * solution.leverage(box.points).mean(), share * swing


def _products(x, terms):
    return np.reshape([x[:, list(term)].prod(axis=1) for term in terms], (len(terms), len(x))).T


def _are_possible(box, count):
    terms = exact.surface_terms(len(box.mean), 2)
    rows, points = (_products(x / 2, terms) for x in (box.rows, box.standard(box.points)))
    _, s, vt = np.linalg.svd(np.sqrt(box.shares)[:, None] * rows)
    relations = vt[np.count_nonzero(s > 1e-9 * s[0]) :]
    return (np.linalg.norm(points @ relations.T, axis=1) < 1e-5) | (count <= len(terms))


def excess(solution, top_degree):
    """What is added for the part of a surface that no row sees."""
    if not (box := _box_for(solution, top_degree)):
        return 0.0
    points, root = box.standard(box.points), np.sqrt(box.shares)
    at_rows, between = (_products(x / 2, solution._terms[1:]) for x in (box.rows, points))
    u, s, vt = np.linalg.svd(root[:, None] * (at_rows - box.shares @ at_rows), full_matrices=False)
    level = box.shares @ solution.fitted
    fitted = root * (solution.fitted - level)
    coef = fitted @ u * s / (s**2 + 1e-6 * box.lightest)
    tame = (between - box.shares @ at_rows) @ (coef @ vt)
    seen = np.sum((fitted - u @ (s * coef)) ** 2) / box.lightest
    variance = box.shares @ (solution.y - box.shares @ solution.y) ** 2
    variance = np.clip(np.mean(tame**2), variance, variance / box.lightest)
    unseen = (solution.predict(box.points) - level - tame) ** 2
    unseen = np.mean(unseen * _are_possible(box, solution.n_samples))
    return max(unseen - 100 * seen - variance / 4, 0)
