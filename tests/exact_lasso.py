"""The lasso and the elastic net, from exact normal equations and with over 1,200 digits.

A search over signs stops only where the optimality conditions hold, so its path does not matter.
A vanishing ridge makes the answer unique: among equally good ones, that of least norm. Nothing
here imports ridgecore.
"""

import functools
from itertools import combinations_with_replacement

import exact
import numpy as np
from flint import arb, arb_mat, ctx

PRECISION = 4096
VANISHING = arb(2) ** -1400


class Solution(exact.Solution):
    """Takes the keywords of `exact`, and `l1_ratio`. One-dimensional x gives a polynomial.

    It offers `coef`, `predict`, `fitted`, `rss` and `kappa`. From an alpha of `ceiling` on, every
    penalised coefficient is 0.
    """

    def __init__(self, x, y, degree, alpha, *, l1_ratio=1.0, **options):
        columns = range(1 if np.ndim(x) == 1 else np.shape(x)[1])
        terms = [t for d in range(degree + 1) for t in combinations_with_replacement(columns, d)]
        super().__init__(x, y, terms, 1.0, **options)
        self._alpha, self._l1_ratio = alpha, l1_ratio
        factors = options.get("factors")
        self._factors = [1.0, *(np.ones(len(terms) - 1) if factors is None else factors)]
        # Terms of any size must feel the vanishing ridge, and none may be moved by it.
        sizes = [
            arb(self._gram[j, j] / norm)
            for j in range(self._gram.nrows())
            for norm in (self._norm[j, j], 1)
            if norm and self._gram[j, j]
        ] or [arb(1)]
        # It must be faint beside the real ridge too, and the plain norm beside the penalty's.
        least = min([*sizes, arb(float(alpha))])
        lightest = min([arb(1), *(arb(each) for each in self._norm.entries() if each)])
        self._vanishing = (VANISHING * least).mid()
        self._plain = (VANISHING.sqrt() * lightest).mid()
        spread = int(float((max(sizes) / least / lightest).log_base(2)))
        self._precision = PRECISION + spread * (self.rank < self._gram.nrows())

    def _penalty(self, *fields):
        self._norm = super()._penalty(*fields)
        return self._norm

    def _round(self, balls):
        with ctx.workprec(self._precision):
            return np.array([float(v.mid()) for v in balls(None)]) + 0.0

    def _coef(self, _):
        return self._minimum

    def _weights(self):
        """φs² and φs of each term."""
        squares = [arb(self._norm[j, j]) for j in range(self._norm.nrows())]
        pairs = zip(squares, self._factors[self._first :], strict=True)
        return squares, [(square * float(factor)).sqrt() for square, factor in pairs]

    @functools.cached_property
    def ceiling(self):
        with ctx.workprec(self._precision):
            gram, moment, (_, weights) = arb_mat(self._gram), arb_mat(self._moment), self._weights()
            for j in range(len(weights)):
                gram[j, j] += self._vanishing
            free = {j: 0 for j, weight in enumerate(weights) if weight == 0}
            slope = moment - gram * _stationary(gram, moment, weights, free)
            ratios = [abs(slope[j, 0]) / w for j, w in enumerate(weights) if j not in free]
            return max(map(float, ratios), default=0.0) / self._l1_ratio

    @functools.cached_property
    def _minimum(self):
        gram, (squares, weights) = arb_mat(self._gram), self._weights()
        alpha, ratio = arb(float(self._alpha)), arb(float(self._l1_ratio))
        for j, square in enumerate(squares):
            plain = self._plain if j + self._first else 0
            gram[j, j] += alpha * (1 - ratio) * square + self._vanishing * (square + plain)
        return _search(gram, arb_mat(self._moment), [(alpha * ratio * w).mid() for w in weights])


def _stationary(gram, moment, bounds, signs):
    """The minimum over the terms in `signs`, if they kept those signs."""
    c = arb_mat(len(bounds), 1)
    if signs:
        unit = {j: gram[j, j].rsqrt().mid() if gram[j, j] != 0 else 1 for j in signs}
        system = arb_mat([[unit[i] * gram[i, j] * unit[j] for j in signs] for i in signs])
        right = arb_mat([[unit[j] * (moment[j, 0] - s * bounds[j])] for j, s in signs.items()])
        for j, value in zip(signs, system.solve(right, algorithm="approx").entries(), strict=True):
            c[j, 0] = (unit[j] * value).mid()
    return c


def _search(gram, moment, bounds):
    """Minimise ½ cᵀ·gram·c − momentᵀc + Σ bounds·|c|."""
    signs = {j: 0 for j, bound in enumerate(bounds) if bound == 0}
    c = arb_mat(len(bounds), 1)
    for _ in range(100_000):
        goal = _stationary(gram, moment, bounds, signs)
        crossings = [
            ((c[j, 0] / (c[j, 0] - goal[j, 0])).mid(), j)
            for j, sign in signs.items()
            if sign * goal[j, 0] < 0
        ]
        if crossings:
            share, j = min(crossings)
            c = (c + (goal - c) * share).mid()
            c[j, 0] = 0
            del signs[j]
            continue
        c, slope = goal, (moment - gram * goal).mid()
        violations = [
            (((abs(slope[j, 0]) - bound) / gram[j, j].sqrt()).mid(), j)
            for j, bound in enumerate(bounds)
            if j not in signs and abs(slope[j, 0]) > bound
        ]
        if not violations:
            return c
        j = max(violations)[1]
        signs[j] = 1 if slope[j, 0] > 0 else -1
    raise ArithmeticError("the search over signs did not end")
