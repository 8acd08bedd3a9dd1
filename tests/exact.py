"""Ridge regression without rounding error: the source of expected values.

A float64 is an integer times a power of two, so the normal equations are formed exactly, and so
are their rank and null space. They are solved in ball arithmetic, at a precision that is doubled
until every result is known to more bits than float64 holds. Nothing here imports ridgecore.

`polynomial`, `linear` and `surface` take these keywords:

sample_weight, fit_intercept
    As in ridgecore. Rows with a NaN or a weight of zero are left out.
factors, intercept, standardize
    The fields of a `Penalty`.
repeats
    How often each row occurs (a number, or one per row). The answer is that for
    ``np.repeat(x, repeats, axis=0)``, at the cost of the distinct rows.
epsilon
    That of the dtype in which ridgecore gets x, for the rule of `exact_rank`.
"""

import functools
import itertools
import math
import operator
import warnings

import numpy as np
from exact_condition import FLOAT_LIMIT, conditions_of, far_nodes, terms_on_nodes
from exact_rank import join_twins, rational, remove_rounding
from flint import arb, arb_mat, ctx, fmpq, fmpq_mat, fmpz_mat, nmod_mat

EPS = np.finfo(np.float64).eps
PRECISIONS = [2**k for k in range(8, 19)]
PRIME = 2**61 - 1
# A ball inside this radius rounds to zero in float64, and so does its square root.
NEGLIGIBLE = arb(2) ** -2200


def polynomial(x, y, degree, alpha=0.0, **options):
    """Fit powers of x. Without an intercept `coef[0]` is kept, as zero."""
    terms = [(0,) * k for k in range(degree + 1)]
    return Solution(np.ravel(x), y, terms, alpha, **options)


def linear(X, y, alpha=0.0, **options):
    """Fit the columns of X."""
    return surface(X, y, 1, alpha, **options)


def surface_terms(variables, degree):
    """By total degree and then in lexicographic order."""
    return [
        term
        for total in range(degree + 1)
        for term in itertools.combinations_with_replacement(range(variables), total)
    ]


def surface(X, y, degree, alpha=0.0, **options):
    """Fit products of the columns of X."""
    return Solution(X, y, surface_terms(np.shape(X)[1], degree), alpha, **options)


class Solution:
    """The exact answer, each number rounded to float64 when it is first read.

    `x`, `y` and `weights` are the rows that count, and `fitted` belongs to them. `rank` is that
    of the terms; `determined` says whether data and penalty together fix every coefficient.
    If they do not, the answer is the limit as alpha goes to 0, and where the penalty is blind
    too (a factor of 0), the one of least plain norm.
    """

    def __init__(
        self,
        x,
        y,
        terms,
        alpha,
        *,
        sample_weight=None,
        fit_intercept=True,
        factors=None,
        intercept=False,
        standardize=False,
        repeats=1,
        epsilon=EPS,
    ):
        x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        repeats = np.broadcast_to(repeats, len(y))
        missing = np.isnan(y) | np.isnan(x).reshape(len(y), -1).any(axis=1)
        used = ~missing & (weights > 0) & (repeats > 0)
        self.x, self.y, self.weights, self.repeats = x[used], y[used], weights[used], repeats[used]
        self.n_samples = int(self.repeats.sum())
        self.y_size = np.max(np.sqrt(self.weights) * np.abs(self.y), initial=0)
        self._terms, self._alpha = terms, alpha
        self._first = 0 if fit_intercept else 1
        self._inverses = {}

        self._x, self.delta = self._without_rounding(epsilon)
        self._accumulate()
        norm = self._penalty(factors, intercept, standardize)
        self._system = self._gram + norm * rational(alpha)
        self._free = [j for j in range(norm.nrows()) if not (alpha and norm[j, j])]
        self.rank = _rank(self._gram)
        self._null = _null_rows(self._system) if self.rank < self._gram.nrows() else []
        self.determined = not self._null
        self._loose = [j for j in range(self._gram.nrows()) if any(row[j] for row in self._null)]
        if self._null:
            self._system += self._least_norm_constraints(norm)

    def _without_rounding(self, epsilon):
        X = self.x.reshape(len(self.x), -1)
        X, delta = remove_rounding(X, self.weights * self.repeats, epsilon)
        if X.shape[1] == 1 and not delta:
            X = join_twins(self.x.ravel(), len(self._terms), epsilon)
        return X, delta

    def _accumulate(self):
        """Form the products of [terms, y] with itself, the constant always included."""
        self._columns, self._units = _expand(self._x, self._terms)
        y, y_unit = _integers(self.y)
        weights, weight_unit = _integers(self.weights)
        self._integer_weights = weights * self.repeats.astype(object)
        columns, units = [*self._columns, y], [*self._units, y_unit]
        plain = fmpz_mat([list(column) for column in columns])
        weighted = plain
        if (self._integer_weights != 1).any():
            weighted = fmpz_mat([list(column * self._integer_weights) for column in columns])
        sums = (weighted * plain.transpose()).tolist()
        self._sums = [
            [weight_unit * a * b * value for b, value in zip(units, row, strict=True)]
            for a, row in zip(units, sums, strict=True)
        ]
        rows = self._sums[self._first : -1]
        self._gram = fmpq_mat([row[self._first : -1] for row in rows])
        self._moment = fmpq_mat([row[-1:] for row in rows])

    def _centred_squares(self, j):
        return self._sums[j][j] - self._sums[0][j] ** 2 / self._sums[0][0]

    def _penalty(self, factors, intercept, standardize):
        count = len(self._terms) - 1
        factors = np.ones(count) if factors is None else factors
        diagonal = [fmpq(int(intercept))]
        for j, factor in zip(range(1, count + 1), factors, strict=True):
            variance = self._centred_squares(j) / self._sums[0][0] if standardize else 1
            diagonal.append(rational(factor) * variance)
        self.plain_factors = diagonal[1:]  # Rationals: the same penalty without `standardize`.
        return _diagonal(diagonal[self._first :])

    def _least_norm_constraints(self, norm):
        """Return CᵀC, where Cc = 0 makes c orthogonal to the null space in the given norm.

        The wanted c also solves the system with CᵀC added, which is positive definite.
        """
        rows = (fmpq_mat(self._null) * norm).tolist()
        if blind := _null_rows(self._system + norm):
            plain = _diagonal(([0] + [1] * (len(self._terms) - 1))[self._first :])
            rows += (fmpq_mat(blind) * plain).tolist()
        rows = [[v / top for v in row] for row in rows if (top := max(map(abs, row)))]
        constraints = fmpq_mat(rows)
        return constraints.transpose() * constraints

    def _round(self, balls):
        """Evaluate `balls(inverse of the system)` precisely enough to round it."""
        for precision in PRECISIONS:
            with ctx.workprec(precision):
                if precision not in self._inverses:
                    identity = arb_mat(_diagonal([1] * self._system.nrows()))
                    self._inverses[precision] = arb_mat(self._system).solve(
                        identity, nonstop=True, algorithm="lu"
                    )
                values = balls(self._inverses[precision])
                if all(v.rel_accuracy_bits() > 70 or abs(v) < NEGLIGIBLE for v in values):
                    return np.array([float(v.mid()) for v in values]) + 0.0
        raise ArithmeticError("no precision was enough")

    def _coef(self, inverse):
        return inverse * arb_mat(self._moment)

    def _rss(self, inverse):
        coef = self._coef(inverse)
        explained = coef.transpose() * (2 * arb_mat(self._moment) - arb_mat(self._gram) * coef)
        return arb(self._sums[-1][-1]) - explained[0, 0]

    def _dof(self, inverse):
        return self.n_samples - (inverse * arb_mat(self._gram)).trace()

    def _unit_cov(self, inverse):
        return inverse * arb_mat(self._gram) * inverse

    def _design(self, columns, units):
        integers = fmpz_mat([list(column) for column in columns[self._first :]])
        return arb_mat(integers.transpose()), _diagonal(units[self._first :])

    def _values(self, columns, units):
        rows, scale = self._design(columns, units)
        return self._round(lambda inv: (rows * (arb_mat(scale) * self._coef(inv))).entries())

    def _pad(self, values):
        return np.pad(values, (self._first if self.x.ndim == 1 else 0, 0))

    def predict(self, x):
        return self._values(*_expand(np.asarray(x, dtype=float), self._terms))

    def curve_of(self, coef):
        """The values that these coefficients give at the rows that count."""
        rows, scale = self._design(*_expand(self.x, self._terms))
        coef = fmpq_mat([[rational(value)] for value in coef[-scale.nrows() :]])
        with ctx.workprec(2048):
            return np.array([float(v.mid()) for v in (rows * arb_mat(scale * coef)).entries()])

    def leverage(self, x):
        """Return the variance of the prediction at each x, for a sigma of 1."""
        rows, scale = self._design(*_expand(np.asarray(x, dtype=float), self._terms))

        def balls(inverse):
            terms = rows * arb_mat(scale)
            pairs = zip((terms * self._unit_cov(inverse)).tolist(), terms.tolist(), strict=True)
            return [sum(map(operator.mul, left, right)) for left, right in pairs]

        return self._round(balls)

    @functools.cached_property
    def coef(self):
        return self._pad(self._round(lambda inverse: self._coef(inverse).entries()))

    @functools.cached_property
    def fitted(self):
        return self._values(self._columns, self._units)

    @functools.cached_property
    def rss(self):
        return self._round(lambda inverse: [self._rss(inverse)])[0]

    @functools.cached_property
    def r2(self):
        total = self._sums[-1][-1] if self._first else self._centred_squares(-1)
        return self._round(lambda inv: [1 - self._rss(inv) / arb(total)])[0] if total else np.nan

    @functools.cached_property
    def dof(self):
        return self._round(lambda inverse: [self._dof(inverse)])[0]

    def _interpolates(self):
        """Whether the terms without a penalty can meet every row."""
        gram = self._gram.tolist()
        free = [[gram[i][j] for j in self._free] for i in self._free]
        return bool(free) and fmpq_mat(free).rank() == self.n_samples

    @functools.cached_property
    def gcv(self):
        """Infinite where the fit interpolates."""
        if self.n_samples == self.rank and self._interpolates():
            return np.inf
        share = self.n_samples**2 / self._sums[0][0]
        return self._round(lambda inv: [self._rss(inv) / self._dof(inv) ** 2 * share])[0]

    @functools.cached_property
    def sigma(self):
        return math.sqrt(self.rss / self.dof) if self.dof else np.nan

    @functools.cached_property
    def unit_cov(self):
        """The covariance for a sigma of 1; NaN in the rows and columns of undetermined terms."""
        size = self._system.nrows()
        cov = self._round(lambda inverse: self._unit_cov(inverse).entries()).reshape(size, size)
        cov[self._loose, :] = cov[:, self._loose] = np.nan
        return self._pad(cov)

    @functools.cached_property
    def unit_stderr(self):
        """The root of the diagonal of `unit_cov`, which float64 may hold when that does not."""

        def balls(inverse):
            cov = self._unit_cov(inverse)
            return [cov[j, j].nonnegative_part().sqrt() for j in range(cov.nrows())]

        errors = self._round(balls)
        errors[self._loose] = np.nan
        return self._pad(errors)

    @functools.cached_property
    def log_lengths(self):
        """The logarithm of each term's weighted length; minus infinity for a term of zeros."""
        squares = [arb(self._gram[j, j]) for j in range(self._gram.nrows())]
        return self._pad([float(each.log()) / 2 if each > 0 else -np.inf for each in squares])

    @functools.cached_property
    def cov(self):
        return self.sigma**2 * self.unit_cov

    @functools.cached_property
    def stderr(self):
        return self.sigma * self.unit_stderr

    @functools.cached_property
    def _medians(self):
        variables = self._x.reshape(len(self._x), -1)
        order = np.argsort(variables.astype(float), axis=0)
        weights = np.cumsum((self.weights / self.weights.max() * self.repeats)[order], axis=0)
        middle = (weights >= weights[-1] / 2).argmax(axis=0)
        return [rational(variables[order[row, v], v]) for v, row in enumerate(middle)]

    @functools.cached_property
    def _about_medians(self):
        """The terms of the variables less their medians, as `_expand` gives them."""
        variables = np.vectorize(rational, otypes=[object])(self._x.reshape(len(self._x), -1))
        return tuple(_expand(variables - np.array(self._medians), self._terms))

    def _centred_conditions(self, columns, is_precise=True):
        weights = self._integer_weights
        centred = [each * weights.sum() - (each * weights).sum() for each in columns[1:]]
        return conditions_of(centred, weights, self._centred_rank, is_precise)

    @functools.cached_property
    def _centred_rank(self):
        return _rank(fmpq_mat([row[:-1] for row in self._sums[:-1]])) - 1

    @functools.cached_property
    def power_conditions(self):
        """Those of the centred terms, from 0 or from the medians, whichever are the less."""
        options = [self._columns] + ([self._about_medians[0]] if self._is_surface else [])
        rough = _least([self._centred_conditions(each, is_precise=False) for each in options])
        if rough.max(initial=1) <= FLOAT_LIMIT:
            return rough
        return _least(map(self._centred_conditions, options))

    @functools.cached_property
    def conditions(self):
        """The same or, if they are less, those of terms with nodes on far values."""
        is_eligible = self._is_surface and len(self._medians) > 1
        nodes = far_nodes(self._x, self._medians) if is_eligible else None
        if nodes is None:
            return self.power_conditions
        columns = terms_on_nodes(self._x, self._terms, nodes, self._medians)
        return _least([self.power_conditions, self._centred_conditions(columns)])

    @property
    def _is_surface(self):
        return len(self._terms[-1]) > 1

    @functools.cached_property
    def cancellation(self):
        """How much larger than y the terms of the solution are, about the medians."""
        places = {term: k for k, term in enumerate(self._terms)}
        shift = fmpq_mat(len(places), len(places) - self._first)
        for k, term in enumerate(self._terms[self._first :]):
            for kept in itertools.product([False, True], repeat=len(term)):
                factors = [self._medians[v] for v, keep in zip(term, kept, strict=True) if not keep]
                shift[places[tuple(itertools.compress(term, kept))], k] += math.prod(factors)
        pairs = zip(*self._about_medians, strict=True)
        spans = _diagonal([(max(column) - min(column)) * unit for column, unit in pairs])
        scaled = spans * shift / rational(np.abs(self.y).max() or 1)
        sizes = self._round(lambda inverse: (arb_mat(scaled) * self._coef(inverse)).entries())
        return np.abs(sizes).sum()

    @property
    def is_dependent(self):
        """Whether the centred terms are."""
        return len(self.conditions) < len(self._terms) - 1

    @functools.cached_property
    def kappa(self):
        """The κ of docs/method.md."""
        kappas = [1.0, *self.conditions]
        if self.is_dependent and (self._alpha or self._first):
            kappas.append(self.cancellation)
        if self._first and self.rank == len(np.unique(self.x, axis=0)):
            kappas.extend(conditions_of(self._columns[1:], self._integer_weights, self.rank))
        return max(kappas)


def tolerance(solution):
    """Return the promised error of fitted values, as a share of `solution.y_size`."""
    return max(1e-10, _conditioning(solution))


def assert_fitted(fitted, solution):
    """Hold the values fitted at `solution.x` to the promised accuracy."""
    assert np.shape(fitted) == solution.y.shape, f"fitted values have shape {np.shape(fitted)}"
    root = np.sqrt(solution.weights)
    error = np.max(root * np.abs(fitted - solution.fitted))
    bound = 1e-10 * solution.y_size
    if error > bound:  # The condition number is slow to find.
        bound = tolerance(solution) * solution.y_size
    assert error <= bound, f"fitted values are off by {error:.3g}; the bound is {bound:.3g}"


def all_coef(fit, is_listed):
    """One for each term, of which the fit has those listed, though perhaps not the constant."""
    return np.bincount(np.flatnonzero(is_listed)[-len(fit.coef) :], fit.coef, len(is_listed))


def assert_coef(fit, solution, is_listed=True):
    """Coefficients that come without a warning give the curve of `predict`."""
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        try:
            coef = all_coef(fit, np.broadcast_to(is_listed, len(solution._terms)))
        except (Warning, OverflowError):
            return
    if np.isnan(coef).any():  # A batch's word for an overflow.
        return
    root = np.sqrt(solution.weights * solution.repeats)
    error = math.hypot(*root * (solution.curve_of(coef) - fit.predict(solution.x)))
    bound = 1e-7 * math.hypot(*root * solution.y)
    assert error <= bound, f"the curve of coef is off by {error:.3g}; the bound is {bound:.3g}"


def assert_rss(rss, solution):
    """Hold a residual sum of squares to the promised accuracy."""
    assert rss >= 0, f"rss is {rss}"
    norm = math.hypot(*(np.sqrt(solution.weights * solution.repeats) * solution.y))
    root = math.sqrt(solution.rss)
    error = abs(math.sqrt(rss) - root)
    bound = 1e-10 * root + 1e-14 * norm
    if error > bound:
        bound += _conditioning(solution) * norm
    assert error <= bound, f"the root of rss is off by {error:.3g}; the bound is {bound:.3g}"


def assert_fit(fit, solution):
    """Hold a single fit to the promised accuracy, in fitted values and in rss."""
    assert_fitted(fit.predict(solution.x), solution)
    assert_rss(fit.rss, solution)


def _conditioning(solution):
    """Return the allowance for the condition number, and for the rule for rank."""
    if solution.x.ndim == 1:
        return 10 * solution.delta
    return 10 * (EPS * solution.kappa + solution.delta * solution.conditions.max(initial=1))


def _least(options):
    return min(options, key=lambda conditions: conditions.max(initial=1))


def _ratio(value):
    return int(rational(value).p), int(rational(value).q)


def _integers(values):
    """Return integers and the one rational unit in which they give the values."""
    ratios = [
        value.as_integer_ratio() if type(value) is float else _ratio(value)
        for value in values.tolist()
    ]
    denominator = math.lcm(*{d for _, d in ratios})
    integers = [n * (denominator // d) for n, d in ratios]
    divisor = math.gcd(*integers) or 1
    return np.array([n // divisor for n in integers], dtype=object), fmpq(divisor, denominator)


def _expand(x, terms):
    """Return each term as a column of integers, and its unit. A term lists its variables."""
    variables = [_integers(column) for column in x.reshape(len(x), -1).T]
    products = {(): (np.ones(len(x), dtype=object), fmpq(1))}
    for term in terms[1:]:
        (column, unit), (last, last_unit) = products[term[:-1]], variables[term[-1]]
        products[term] = column * last, unit * last_unit
    return zip(*products.values(), strict=True)


def _diagonal(values):
    matrix = fmpq_mat(len(values), len(values))
    for j, value in enumerate(values):
        matrix[j, j] = value
    return matrix


def _rank(square):
    """A matrix that has full rank modulo a prime has full rank."""
    integers = square.numer_denom()[0]
    size = integers.nrows()
    return size if nmod_mat(integers, PRIME).rank() == size else integers.rank()


def _null_rows(matrix):
    basis, nullity = matrix.numer_denom()[0].nullspace()
    return basis.transpose().tolist()[:nullity]
