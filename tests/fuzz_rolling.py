"""Random rolling fits: each window against the exact fit of its own rows."""

import math
import warnings
from fractions import Fraction

import exact
import numpy as np
from exact_rank import DEPENDENT_RMS, join_twins, rational, spacing
from fuzz_fits import has_clear_rank
from fuzz_problems import pick

import ridgecore as rc

CHECKED_WINDOWS = 5
COARSE = 1e-3  # Of the range of x. Twins with larger steps cost a term, but keep their own values.


class Local(exact.Solution):
    """A polynomial in powers of the distance from a point. The rule for rank sees the true x."""

    def __init__(self, point, x, y, degree, alpha, **options):
        self.point = rational(float(point))
        super().__init__(x, y, [(0,) * k for k in range(degree + 1)], alpha, **options)

    def _has_shrunk_steps(self, epsilon):
        """Whether x is constant only by the weight of a few rows, while the others still count."""
        even = np.ptp(self.x) / 2 / math.sqrt(len(self.x))  # The least deviation at like weights.
        return even > 4 * DEPENDENT_RMS * spacing(abs(self.x).max(), epsilon)

    def _without_rounding(self, epsilon):
        x, delta = super()._without_rounding(epsilon)
        if delta and self._has_shrunk_steps(epsilon):
            x, delta = join_twins(self.x, len(self._terms), epsilon), 0.0
        if not delta and spacing(abs(self.x).max(), epsilon) > COARSE * np.ptp(self.x):
            moved = abs(np.ravel(x).astype(float) - self.x).max()
            delta = moved and moved / np.std(self.x)
        return np.array([rational(value) - self.point for value in np.ravel(x)], object), delta


def rows_in_window(window, row, groups):
    """By the definition, one row at a time."""
    members = np.flatnonzero(groups == groups[row])
    earlier = members <= row
    if window.size is None:
        return members[earlier]
    keys = np.arange(len(members)) if window.by is None else np.asarray(window.by)[members]
    ahead = keys - keys[members == row]
    if not window.center:
        return members[earlier & (-ahead < window.size)]
    if window.by is None:
        return members[(-window.size <= 2 * ahead) & (2 * ahead < window.size)]
    return members[(-window.size < 2 * ahead) & (2 * ahead <= window.size)]


def _series(problem, rng):
    """Longer and more like a record in time, with the trouble that moves through windows."""
    n = int(pick(rng, [60, 200, 200, 900, 5000]))
    count = 1 if problem.kind == "polynomial" else int(pick(rng, [1, 2, 3, 4, 7]))
    steps = rng.normal(size=(n, count))
    if problem.kind == "polynomial":
        steps = pick(rng, [np.ones((n, 1)), steps**2, rng.exponential(size=(n, 1)), np.exp(steps)])
        x = pick(rng, [0, 2020, 1.7e9]) + np.cumsum(steps, axis=0) * pick(rng, [1, 1e-3, 60])
    else:
        drift = np.exp(np.linspace(0, math.log(1e6), n)[:, None] + 0.01 * np.cumsum(steps, axis=0))
        common = steps[:, :1] + steps * 10.0 ** rng.uniform(-3, 0)
        x = pick(rng, [steps, common, drift, drift[::-1], 1.7e9 + np.cumsum(steps, axis=0)])
    centred = x - x[n // 2]
    y = pick(rng, [centred @ rng.normal(size=count), np.sin(np.arange(n) / 40), x[:, 0]])
    y = y + pick(rng, [0, 1e-9, 1e-3, 1]) * rng.normal(size=n) + pick(rng, [0, 0, 1e6])
    if rng.random() < 0.3:
        y[rng.integers(n, size=3)] = pick(rng, [1e15, -1e6])
    if rng.random() < 0.15:
        x[rng.integers(n), 0] = 1e15
    if rng.random() < 0.15:
        x[n // 3 : n // 2, -1] = x[n // 3, -1]
    weight = pick(
        rng, [None, None, rng.random(n), rng.poisson(2.0, n), np.exp(5 * rng.normal(size=n))]
    )
    degree = int(rng.integers(7)) if problem.kind == "polynomial" else 1
    is_plain = rng.random() < 0.6
    return problem._replace(
        x=x[:, 0] if problem.kind == "polynomial" else x,
        y=y,
        degree=degree,
        weight=weight,
        alpha=0.0 if is_plain else 10.0 ** rng.uniform(-6, 6),
        fit_intercept=problem.fit_intercept or degree == 0,
        penalty={**problem.penalty, "factors": None},
        dtype=pick(rng, ["float64"] * 5 + ["float32"]),
        label=f"{problem.kind} series n={n} columns={count} degree={degree}",
    )


def draw_rolling(problem, rng):
    if problem.kind == "surface":
        problem = problem._replace(kind="linear", degree=1, penalty={})
    problem = _series(problem, rng) if rng.random() < 0.6 else problem
    return problem._replace(x=problem.x.astype(problem.dtype), interface="rolling")


def _draw_window(n, rng):
    size = int(pick(rng, [rng.integers(1, 15), rng.integers(1, n + 2), rng.integers(1, n + 2)]))
    size, center = min(size, 1500), bool(rng.random() < 0.4)
    by = np.cumsum(rng.poisson(pick(rng, [1.0, 3.0]), n))
    return pick(
        rng,
        [
            rc.Window(size, center=center, min_samples=1),
            rc.Window(size, center=center, min_samples=int(rng.integers(size)) + 1),
            rc.Window(size, center=center, min_samples=1, by=pick(rng, [by, by / 1])),
            rc.Window(min_samples=1) if n < 1000 else rc.Window(size, min_samples=1),
        ],
    )


def _has_plain_terms(solution):
    return solution.x.ndim == 1 or (solution.kappa < 1e6 and solution.determined)


def _assert_coefficients(coef, solution, terms):
    """By what they do to the fitted values, with the rounding of their own terms.

    The bounds are not on `coef`. Where it is ill-conditioned or has the least norm, it must still
    be right to the same share of its terms.
    """
    root, first = np.sqrt(solution.weights), terms.shape[1] - len(coef)
    terms = root[:, None] * terms[:, first:]
    error = np.abs(terms @ (coef - solution.coef))
    share = 4 * len(coef) * exact.EPS if _has_plain_terms(solution) else exact.tolerance(solution)
    rounding = share * np.abs(terms) @ np.maximum(np.abs(coef), np.abs(solution.coef))
    bound = exact.tolerance(solution) * solution.y_size + rounding
    assert not (error > bound).any(), f"coef is off by {np.nanmax(error / bound):.3g} bounds"


def _assert_statistics(rolled, row, solution):
    exact.assert_rss(rolled.rss[row], solution)
    if not (solution.determined and solution.dof > 0.01 and 0 < rolled.rss[row] < np.inf):
        return
    tolerance = exact.tolerance(solution) * len(solution.coef)
    unit = rolled.stderr[row] / math.sqrt(rolled.rss[row]) * math.sqrt(solution.dof)
    is_subnormal = np.minimum(solution.stderr, solution.unit_stderr) < 1e-300
    errors = np.where(is_subnormal, 0, np.abs(unit - solution.unit_stderr))
    errors = np.log(errors - tolerance / solution.dof * unit) + solution.log_lengths
    largest = np.fmax.reduce(np.log(solution.unit_stderr) + solution.log_lengths, initial=0)
    assert not (errors > largest + np.log(tolerance)).any(), "stderr"


def assert_window(rolled, row, rows, x, y, degree, alpha=0.0, **options):
    """Hold one window to the bounds of a separate fit. `degree` is None for a linear one."""
    x, weight = np.asarray(x, float), options.pop("sample_weight", None)
    options["sample_weight"] = None if weight is None else weight[rows]
    if degree is None:
        solution = exact.linear(x[rows], y[rows], alpha, **options)
        terms = np.column_stack([np.ones(len(solution.x)), solution.x])
    else:
        solution = Local(x[row], x[rows], y[rows], degree, alpha, **options)
        distances = [float(Fraction(value) - Fraction(x[row])) for value in solution.x]
        with np.errstate(all="ignore"):
            terms = np.vander(distances, degree + 1, increasing=True)
    assert rolled.n_samples[row] == solution.n_samples, "n_samples"
    if not has_clear_rank(solution):
        return
    sizes = np.abs(solution.coef)
    is_extreme = sizes.max() == np.inf or sizes.min() < 1e-300 or solution.rss == np.inf
    if rolled.status[row] == rc.Status.OUT_OF_RANGE and is_extreme:
        return
    if rolled.status[row] == rc.Status.UNFINISHED:
        raise np.linalg.LinAlgError("UNFINISHED")
    status = rc.Status.OK if solution.determined else rc.Status.RANK_DEFICIENT
    assert rolled.status[row] == status, f"status {rolled.status[row]}, not {status!r}"
    root = 1 if weight is None else math.sqrt(weight[row])
    if root and not np.isnan(y[row]):
        is_used = ~np.isnan(y[rows]) & (weight is None or weight[rows] > 0)
        own = np.count_nonzero(is_used & (rows < row))
        expected = solution.fitted[own] if degree is None else solution.coef[0]
        error = root * abs(rolled.fitted[row] - expected)
        bound = exact.tolerance(solution) * solution.y_size
        assert error <= bound, f"fitted is off by {error:.3g}; the bound is {bound:.3g}"
    with np.errstate(all="ignore"):
        if degree is None or not solution.delta:  # A curve is not fitted at an x that was replaced.
            _assert_coefficients(rolled.coef[row], solution, terms)
        if hasattr(rolled, "rss"):
            _assert_statistics(rolled, row, solution)


def check_rolling(problem, rng):
    problem = problem._replace(x=problem.x.astype(problem.dtype))  # A kept fault holds float64.
    n, y = len(problem.y), problem.y.copy()
    window = _draw_window(n, rng)
    groups = pick(rng, [np.zeros(n)] * 3 + [np.arange(n) * 3 // n, rng.integers(2, size=n)])
    y[rng.random(n) < pick(rng, [0, 0, 0.05, 0.5])] = np.nan
    options = {
        "penalty": rc.Penalty(**problem.penalty),
        "fit_intercept": problem.fit_intercept,
        "sample_weight": problem.weight,
        "nan_policy": "omit",
        "groups": groups if groups.any() else None,
        "statistics": bool(rng.random() < 0.5),
    }
    degree = problem.degree if problem.kind == "polynomial" else None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r"Some of \d+ windows failed")
        if degree is None:
            rolled = rc.rolling_linear(problem.x, y, window, problem.alpha, **options)
        else:
            rolled = rc.rolling_polynomial(problem.x, y, degree, window, problem.alpha, **options)
    is_usable = ~np.isnan(y) & (problem.weight is None or problem.weight > 0)
    after_spike = np.nanargmax(np.abs(problem.y)) + (window.size or 0) // (1 + window.center) + 1
    for row in [min(after_spike, n - 1), *rng.integers(n, size=CHECKED_WINDOWS - 1)]:
        rows = rows_in_window(window, row, groups)
        if np.count_nonzero(is_usable[rows]) < window.min_samples:
            assert rolled.status[row] == rc.Status.EMPTY and np.isnan(rolled.coef[row]).all()
        else:
            assert_window(rolled, row, rows, problem.x, y, degree, problem.alpha, **problem.options)
