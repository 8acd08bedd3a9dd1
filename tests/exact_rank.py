"""The rule for rank in docs/method.md, in exact arithmetic. Nothing here imports ridgecore."""

import math

import numpy as np
from flint import fmpq, fmpq_mat

DEPENDENT_RMS = 2
FINEST_UNIT = 1e-14  # Of a deviation. Closer dependence is a matter of the condition number.
TIE_BREAK = 1e-3  # Of two columns that are equally coarse, the later is replaced.


def rational(value):
    return value if isinstance(value, fmpq) else fmpq(*float(value).as_integer_ratio())


def spacing(size, epsilon):
    return np.where(size == 0, 0, np.ldexp(epsilon, np.frexp(size)[1] - 1))


def join_twins(x, terms, epsilon):
    """A polynomial's x, with twins made equal if the fit would otherwise rest on them."""
    values, place = np.unique(x, return_inverse=True)
    for k in range(1, len(values)):
        if values[k] - values[k - 1] < 2 * DEPENDENT_RMS * spacing(values[k], epsilon):
            values[k] = values[k - 1]
    return x if len(np.unique(values)) >= terms else values[place]


def _root(square):
    half = (square.p.bit_length() - square.q.bit_length()) // 2
    return math.ldexp(math.sqrt(float(square / fmpq(4) ** half)), half)


class _Columns:
    """The constant is column 0."""

    def __init__(self, X, weights, epsilon):
        self.values = [[fmpq(1)] * len(X), *([*map(rational, column)] for column in X.T)]
        weights = [*map(rational, weights)]
        weighted = [[v * w for v, w in zip(each, weights, strict=True)] for each in self.values]
        self.gram = fmpq_mat(weighted) * fmpq_mat(self.values).transpose() / sum(weights)
        self.variables = range(1, len(self.values))
        self.units = {0: 0.0}
        for j, own in zip(self.variables, np.broadcast_to(epsilon, X.shape[1]), strict=True):
            unit = max(spacing(_root(self.gram[j, j]), own), FINEST_UNIT * self.rest(j, [0]))
            self.units[j] = float(unit or 1) * (1 + TIE_BREAK * ((j - 1) / X.shape[1] - 1))

    def shares(self, j, others):
        if not others:
            return {}
        system = fmpq_mat([[self.gram[a, b] for b in others] for a in others])
        solution = system.solve(fmpq_mat([[self.gram[a, j]] for a in others]))
        return dict(zip(others, solution.entries(), strict=True))

    def rest(self, j, others):
        """The rms of what the others leave of a column."""
        explained = sum(share * self.gram[a, j] for a, share in self.shares(j, others).items())
        return _root(self.gram[j, j] - explained)

    def rounding(self, j, others, combine=math.hypot):
        """What counts as rounding in the combination of a column with the others."""
        parts = [float(s * rational(self.units[a])) for a, s in self.shares(j, others).items()]
        return DEPENDENT_RMS * combine(self.units[j], math.hypot(*parts))

    def independent(self, variables):
        kept, left = [0], list(variables)
        while left:
            j = max(left, key=lambda j: self.rest(j, kept) / self.units[j])
            if self.rest(j, kept) < self.rounding(j, kept):
                break
            kept.append(j)
            left.remove(j)
        return kept

    def needed(self, j, kept):
        """Those without which more than rounding would be left of a column."""
        rest, rounding = self.rest(j, kept), self.rounding(j, kept, max)
        without = {a: self.rest(j, [b for b in kept if b != a]) for a in kept}
        needed = [a for a in kept if without[a] > math.hypot(rest, rounding)]
        return needed if self.rest(j, needed) < math.hypot(rest, 4 * rounding) else kept

    def fitted(self, j, others):
        shares = self.shares(j, others).items()
        rows = range(len(self.values[0]))
        return [sum((s * self.values[a][i] for a, s in shares), fmpq(0)) for i in rows]


def _is_far_from_rounding(X, weights, epsilon):
    """A quick test in float64."""
    root = np.sqrt(weights / weights.sum())[:, None]
    centred = (X - X[0]) - root[:, 0] ** 2 @ (X - X[0])
    units = 2 * epsilon * np.abs(X).max(axis=0)
    scaled = (root * centred / np.where(units > 0, units, 1))[:, np.ptp(X, axis=0) > 0]
    if not np.any(epsilon) or not scaled.size:
        return True
    lengths, singular = np.linalg.norm(scaled, axis=0), np.linalg.svd(scaled, compute_uv=False)
    return lengths.min() > 2 / FINEST_UNIT or (len(X) > X.shape[1] and singular.min() > 100)


def remove_rounding(X, weights, epsilon):
    """Replace each column that depends on others to within rounding by its fit from them.

    Also returns δ, the largest change of an entry over the deviation of its column. For a column
    that becomes constant, it is over its value.
    """
    if _is_far_from_rounding(X, weights, epsilon):
        return X, 0.0
    columns = _Columns(X, weights, epsilon)
    varying = [j for j in columns.variables if columns.rest(j, [0]) >= columns.rounding(j, [0])]
    kept, out, delta = columns.independent(varying), X.astype(object), 0.0
    for j in set(columns.variables) - set(kept):
        fitted = columns.fitted(j, columns.needed(j, kept) if j in varying else [0])
        size = columns.rest(j, [0] if j in varying else [])
        pairs = zip(fitted, columns.values[j], strict=True)
        change = max(abs(float(new - old)) for new, old in pairs)
        out[:, j - 1], delta = fitted, max(delta, change and change / size)
    return out, delta
