"""Constrained fits in rational arithmetic, which end by checking the optimality conditions.

Each step solves those conditions afresh. `Monotone` adds the worst point until the slope is within
2⁻¹⁰⁰ of its sign. A least norm is the solution under a penalty of 2⁻³⁰⁰⁰, or a fainter one where
terms are extreme.
"""

import functools
import math

import exact
import numpy as np
from exact_rank import rational
from flint import ctx, fmpq, fmpq_mat, fmpq_poly

FAINT = fmpq(1, 2**3000)
FLAT = fmpq(1, 2**100)


class Contradiction(Exception):
    pass


def _faint_beside(gram):
    squares = [row[k] for k, row in enumerate(gram) if row[k]]
    bits = [0, *(each.p.bit_length() - each.q.bit_length() for each in squares)]
    return min(FAINT, fmpq(1, 2 ** (max(bits) - min(bits) + 1000)))


def _dot(a, b):
    return sum((u * v for u, v in zip(a, b, strict=True) if u and v), fmpq(0))


def _solve(system, normals, top, bottom):
    """Hu + Nᵀv = top and Nu = bottom."""
    size = len(top)
    rows = [row + [normal[i] for normal in normals] for i, row in enumerate(system)]
    rows += [normal + [0] * len(normals) for normal in normals]
    found = fmpq_mat(rows).solve(fmpq_mat([[value] for value in top + bottom])).entries()
    return found[:size], found[size:]


def _independent(equalities):
    kept = []
    for normal, bound in equalities:
        if fmpq_mat([n for n, _ in kept] + [normal]).rank() > len(kept):
            kept.append((normal, bound))
    return kept


def _minimise(system, moment, equalities, violated, likely):
    """½cᵀHc − bᵀc, with conditions (n, b) that mean nᵀc = b and, from `violated`, nᵀc ≥ b.

    It starts from the `likely` inequalities, and returns c and the active ones with multipliers.
    """
    fixed = _independent(equalities)
    active = _independent(fixed + likely)[len(fixed) :]

    def optimum(pull):
        normals, bounds = ([each[at] for each in fixed + active] for at in (0, 1))
        c, multipliers = _solve(system, normals, pull, bounds)
        return c, [-each for each in multipliers[len(fixed) :]]

    c, multipliers = optimum(moment)
    while min(multipliers, default=0) < 0:
        active = [each for each, m in zip(active, multipliers, strict=True) if m >= 0]
        c, multipliers = optimum(moment)
    if any(_dot(normal, c) != bound for normal, bound in equalities):
        raise Contradiction
    while new := violated(c):
        (normal, bound), pull = new, moment
        while True:
            normals = [each[0] for each in fixed + active]
            move, relief = _solve(system, normals, normal, [0] * len(normals))
            pairs = enumerate(zip(multipliers, relief[len(fixed) :], strict=True))
            steps = [(m / r, at) for at, (m, r) in pairs if r > 0]
            if gain := _dot(normal, move):
                steps.append(((bound - _dot(normal, c)) / gain, -1))
            if not steps:
                raise Contradiction
            step, leaving = min(steps)
            if leaving < 0:
                break
            del active[leaving]
            pull = [p + step * n for p, n in zip(pull, normal, strict=True)]
            c, multipliers = optimum(pull)
        active.append(new)
        c, multipliers = optimum(moment)
    assert min(multipliers, default=0) >= 0
    return c, list(zip(active, multipliers, strict=True))


def _extremes(slope, low, high):
    """Rationals within about 2⁻⁹⁰ of the range from the slope's own."""
    width = high - low
    curvature = slope.derivative()(fmpq_poly([low, width]))
    with ctx.workprec(128):
        roots = curvature.complex_roots() if curvature.degree() > 0 else []
        inside = [root.real for root, _ in roots if root.imag == 0 and 0 < root.real < 1]
        pairs = [each.mid().man_exp() for each in inside]
    return [low + width * man * fmpq(2) ** int(exp) for man, exp in pairs]


class Solution:
    """`plain` is the solution without constraints, whose options these are.

    `through` lists (x, y, derivative), `bounds` is (lower, upper) for all terms, and `monotone`
    lists (sign, low, high). A `guess` of the coefficients saves steps, and changes no result.
    """

    def __init__(
        self, x, y, degree, alpha=0.0, *, through=(), bounds=None, monotone=(), l1_ratio=0.0,
        fit_intercept=True, guess=None, **options,
    ):  # fmt: skip
        x = np.asarray(x, float)
        self.terms = exact.surface_terms(x.reshape(len(x), -1).shape[1], degree)
        self.plain = plain = exact.Solution(x, y, self.terms, 0.0, **options)
        self.size = size = len(self.terms)
        self.monotone = [(sign, rational(low), rational(high)) for sign, low, high in monotone]
        self.lower, self.upper = np.array(bounds or [[-np.inf] * size, [np.inf] * size], float)
        if not fit_intercept:
            self.lower[0] = self.upper[0] = 0
        self.factors = [fmpq(int(options.get("intercept", False))), *plain.plain_factors]
        self.ridge = rational(alpha) * (1 - rational(l1_ratio))
        self.gram, self.moment = plain._gram.tolist(), plain._moment.entries()
        self.system = self._system()
        self.equalities = [(self.form(at, order), rational(value)) for at, value, order in through]
        for k in np.flatnonzero(self.lower == self.upper):
            self.equalities.append((self._unit(k), rational(self.lower[k])))
        shares = np.append(
            1, options["factors"] if options.get("factors") is not None else [1] * (size - 1)
        )
        roots = [(f * rational(float(s))) for f, s in zip(self.factors, shares, strict=True)]
        with ctx.workprec(200):
            roots = [exact.arb(each).sqrt().mid().man_exp() for each in roots]
        strength = rational(alpha) * rational(l1_ratio)
        guess = np.full(size, np.nan) if guess is None else guess
        self._descend([strength * man * fmpq(2) ** int(exp) for man, exp in roots], guess)

    def _unit(self, k, sign=1):
        return [fmpq(sign * int(j == k)) for j in range(self.size)]

    def _system(self):
        system = [row.copy() for row in self.gram]
        for k, factor in enumerate(self.factors):
            system[k][k] += self.ridge * factor
        self.is_definite = fmpq_mat(system).rank() == self.size
        faint = _faint_beside(self.gram)
        for k, factor in enumerate([] if self.is_definite else self.factors):
            if not (self.ridge and factor):
                system[k][k] += faint * factor if factor else faint**2 * (k > 0)
        return system

    def _descend(self, slopes, guess):
        """A lasso is linear within an orthant. Cross to the next while that pays."""
        is_negative = (guess < 0) & (self.lower < 0)
        signs = [int(slope > 0) * (-1 if is_negative[k] else 1) for k, slope in enumerate(slopes)]
        while True:
            moment = [b - s * slope for b, s, slope in zip(self.moment, signs, slopes, strict=True)]
            violated = functools.partial(self._violated, signs)
            likely = self._reached(signs, guess)
            self.c, self.active = _minimise(self.system, moment, self.equalities, violated, likely)
            pressed = {normal.index(max(normal, key=abs)): m for (normal, _), m in self.active}
            crossing = [
                k
                for k, m in pressed.items()
                if signs[k] and m > 2 * slopes[k] and self.lower[k] < 0
            ]
            if not crossing:
                return
            signs[crossing[0]] *= -1

    def _reached(self, signs, guess):
        reached = []
        for k in np.flatnonzero(np.isfinite(guess) & (self.lower < self.upper)):
            if guess[k] == 0 and signs[k]:
                reached.append((self._unit(k, signs[k]), fmpq(0)))
            elif guess[k] in (self.lower[k], self.upper[k]):
                sign = 1 if guess[k] == self.lower[k] else -1
                reached.append((self._unit(k, sign), sign * rational(guess[k])))
        return reached

    def _violated(self, signs, c):
        for k, value in enumerate(c):
            if signs[k] * value < 0 and self.lower[k] < self.upper[k]:
                return self._unit(k, signs[k]), fmpq(0)
            for sign, bound in ((1, self.lower[k]), (-1, self.upper[k])):
                if np.isfinite(bound) and sign * (value - rational(bound)) < 0:
                    return self._unit(k, sign), sign * rational(bound)
        for sign, low, high in self.monotone:
            slope = sign * fmpq_poly(c).derivative()
            for x in (low, high, fmpq(0)):  # Bounds may contradict it at 0 alone.
                if low <= x <= high and slope(x) < 0:
                    return [sign * value for value in self.form(x, 1)], fmpq(0)
            worst = min([low, high, *_extremes(slope, low, high)], key=slope)
            if slope(worst) * max(
                high - low, rational(np.ptp(self.plain.x) or 1)
            ) < -FLAT * rational(np.abs(self.plain.y).max()):
                return [sign * value for value in self.form(worst, 1)], fmpq(0)
        return None

    def form(self, x, order=0):
        """Each term at a point, or a derivative of it."""
        x = [x] if isinstance(x, fmpq) else list(map(rational, np.ravel(x).tolist()))
        return [
            math.perm(len(term), order) * math.prod((x[v] for v in term[order:]), start=fmpq(1))
            for term in self.terms
        ]

    def predict(self, x, order=0):
        return np.array([float(_dot(self.form(each, order), self.c)) for each in x])

    @property
    def coef(self):
        return np.array(list(map(float, self.c)))

    @property
    def rss(self):
        pulls = [2 * b - _dot(row, self.c) for b, row in zip(self.moment, self.gram, strict=True)]
        return float(self.plain._sums[-1][-1] - _dot(pulls, self.c))

    def response(self):
        """How the coefficients move with each row's weighted y, under the equalities alone."""
        normals = [normal for normal, _ in _independent(self.equalities)]
        rows = [row + [normal[i] for normal in normals] for i, row in enumerate(self.system)]
        inverse = fmpq_mat(rows + [normal + [0] * len(normals) for normal in normals]).inv()
        corner = fmpq_mat([row[: self.size] for row in inverse.tolist()[: self.size]])
        return corner * self.design().transpose()

    def design(self):
        return fmpq_mat([self.form(each) for each in self.plain._x])


def assert_fit(fit, solution):
    """Hold a single fit to the bounds that the same terms have without constraints."""
    plain = solution.plain
    root, expected = np.sqrt(plain.weights), solution.predict(plain._x)
    size = max(plain.y_size, np.abs(root * expected).max())
    error = np.abs(root * (fit.predict(plain.x) - expected)).max()
    bound = exact.tolerance(plain) * size
    assert error <= bound, f"fitted values are off by {error:.3g}; the bound is {bound:.3g}"
    norm = math.hypot(*(np.sqrt(plain.weights * plain.repeats) * plain.y))
    misfit = math.sqrt(solution.rss)
    error = abs(math.sqrt(fit.rss) - misfit)
    bound = 1e-10 * misfit + (1e-14 + exact._conditioning(plain)) * norm
    assert error <= bound, f"the root of rss is off by {error:.3g}; the bound is {bound:.3g}"
