"""Random constraints and chosen powers on random problems, against exact arithmetic."""

import contextlib
import copy
from typing import NamedTuple

import exact
import exact_constrained
import numpy as np
import pytest
import refit
from fuzz_fits import has_clear_rank
from fuzz_problems import pick, with_lasso

import ridgecore as rc

MOST_DEGREE = 10  # Rational arithmetic is slow beyond these.
MOST_MONOTONE_DEGREE = 6


def _limited(problem, degree):
    factors = problem.penalty["factors"]
    if problem.kind != "polynomial" or problem.degree <= degree:
        return problem
    penalty = {**problem.penalty, "factors": None if factors is None else factors[:degree]}
    return problem._replace(degree=degree, penalty=penalty)


def draw_constrained(problem, rng):
    interface = pick(rng, ["single", "single", "batch", "chunks"])
    return _limited(problem, MOST_DEGREE)._replace(interface=interface)


def draw_lasso(problem, rng):
    return with_lasso(draw_constrained(problem, rng), rng)


def _through(problem, rng):
    """At rows, between them, or at the origin."""
    x, y = problem.x, problem.y
    points = []
    for _ in range(rng.integers(1, 4)):
        i, j = rng.integers(len(x), size=2)
        # Midway between two rows, exact arithmetic would take rounding for another direction.
        other = x[i] / 2 + x[j] / 2 if x.ndim == 1 else rng.permuted(x, axis=0)[0]
        at = pick(rng, [x[i], other, 0 * x[i]])
        order = pick(rng, [0, 0, 1, 2]) if x.ndim == 1 else 0
        points.append((at, 0.0 if order else pick(rng, [0.0, y[j]]), order))
    return points


def _bounds(problem, size, rng):
    """Signs, or limits near the coefficients that ridge finds."""
    lower, upper = np.full(size, -np.inf), np.full(size, np.inf)
    is_bounded = rng.random(size - 1) < pick(rng, [0.5, 1])
    if "l1_ratio" in problem.penalty or rng.random() < 0.5:
        lower[1:][is_bounded] = 0
        return lower, upper
    options = problem.options | {"fit_intercept": True}
    coef = refit.solve(problem.x, problem.y, problem.degree, problem.alpha, **options).coef[1:]
    ends = np.sort(np.where(abs(coef) < 1e300, coef, 0) * rng.uniform(-1, 2, (2, size - 1)), axis=0)
    lower[1:][is_bounded], upper[1:][is_bounded] = ends[:, is_bounded]
    return lower, upper


def _fit(problem, degree, rng, **options):
    x, y = (np.repeat(each, problem.repeats, axis=0) for each in (problem.x, problem.y))
    weight = None if problem.weight is None else np.repeat(problem.weight, problem.repeats)
    options |= {"fit_intercept": problem.fit_intercept}
    if problem.interface == "chunks":
        total = (rc.PolynomialAccumulator if x.ndim == 1 else rc.SurfaceAccumulator)(problem.degree)
        for rows in np.array_split(rng.permutation(len(y)), min(3, len(y))):
            total.update(x[rows], y[rows], sample_weight=None if weight is None else weight[rows])
        return total.solve(problem.alpha, degree=degree, **options)
    fitter = rc.fit_polynomial if x.ndim == 1 else rc.fit_surface
    if problem.interface == "single":
        return fitter(x, y, degree, problem.alpha, sample_weight=weight, **options)
    series = np.column_stack([y] * 9)
    return fitter(x, series, degree, problem.alpha, sample_weight=weight, **options)[4]


class Conditions(NamedTuple):
    """Chosen powers and constraints, as ridgecore takes them and as exact arithmetic does."""

    degree: int | np.ndarray
    is_used: np.ndarray  # Of all terms up to the degree.
    options: dict
    through: list
    bounds: tuple
    monotone: list  # Of (sign, over), where None is the range of the rows.

    def solve(self, problem, guess=None):
        is_used = (problem.repeats > 0) & (problem.weight is None or problem.weight > 0)
        whole = problem.x[is_used].min(), problem.x[is_used].max()
        monotone = [(sign, *(whole if over is None else over)) for sign, over in self.monotone]
        return exact_constrained.Solution(
            problem.x, problem.y, problem.degree, problem.alpha, through=self.through,
            bounds=self.bounds, monotone=monotone, repeats=problem.repeats, guess=guess,
            **problem.options,
        )  # fmt: skip


def draw_conditions(problem, kinds, rng):
    x = problem.x
    terms = exact.surface_terms(1 if x.ndim == 1 else x.shape[1], problem.degree)
    size, degree, penalty = len(terms), problem.degree, dict(problem.penalty)
    is_used = np.ones(size, bool)
    if "powers" in kinds:
        is_used[:-1] = rng.random(size - 1) < 0.6
        exponents = np.array([np.bincount(term, minlength=x[0].size) for term in terms], int)
        degree = exponents[is_used, 0] if x.ndim == 1 else exponents[is_used]
    listed = (is_used | (x.ndim == 1))[1:]
    if penalty["factors"] is not None:
        penalty["factors"] = penalty["factors"][listed]
    lower, upper = (
        _bounds(problem, size, rng) if "bounds" in kinds else np.outer([-1, 1], [np.inf] * size)
    )
    lower[~is_used], upper[~is_used] = -np.inf, np.inf
    constraints = [rc.Bounds(lower[1:][listed], upper[1:][listed])] * ("bounds" in kinds)
    lower[~is_used] = upper[~is_used] = 0
    through = _through(problem, rng) if "through" in kinds else []
    constraints += [rc.Through(*point) for point in through]
    monotone = []
    if "monotone" in kinds:
        sign, over = pick(rng, [1, -1]), pick(rng, [None, None, np.sort(rng.choice(x, 2))])
        monotone = [(sign, over)]
        constraints.append(rc.Monotone(sign > 0, over))
    options = {"constraints": constraints, "penalty": rc.Penalty(**penalty)}
    return Conditions(degree, is_used, options, through, (lower, upper), monotone)


def check_constrained(problem, rng):
    is_lasso = "l1_ratio" in problem.penalty
    kinds = ["powers", "bounds"] + ["through", "monotone"][: 0 if is_lasso else 3 - problem.x.ndim]
    kinds = set(rng.choice(kinds, pick(rng, [1, 1, 2, 3])))
    problem = _limited(problem, MOST_MONOTONE_DEGREE) if "monotone" in kinds else problem
    conditions = draw_conditions(problem, kinds, rng)
    degree, options = conditions.degree, conditions.options
    is_listed, guess = conditions.is_used | (problem.x.ndim == 1), None
    with contextlib.suppress(Exception):  # The second call shows it.
        guess = exact.all_coef(_fit(problem, degree, copy.deepcopy(rng), **options), is_listed)
    try:
        solution = conditions.solve(problem, guess)
    except exact_constrained.Contradiction:
        with pytest.raises(ValueError, match="contradict"):
            _fit(problem, degree, rng, **options)
        return
    if has_clear_rank(solution.plain):
        fit = _fit(problem, degree, rng, **options)
        exact_constrained.assert_fit(fit, solution)
        exact.assert_coef(fit, solution.plain, is_listed)
