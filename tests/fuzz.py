"""Seeded random problems, compared with exact arithmetic through every interface.

``python tests/fuzz.py START STOP`` runs those seeds and prints the ones that fail.
"""

import sys
import warnings
from collections import Counter
from typing import NamedTuple

import checks
import exact
import numpy as np
import samples
from sklearn.preprocessing import PolynomialFeatures

import ridgecore as rc
from ridgecore._kernels import dispatch


class Problem(NamedTuple):
    kind: str
    x: np.ndarray
    y: np.ndarray
    degree: int
    alpha: float
    weight: np.ndarray | None
    repeats: np.ndarray
    fit_intercept: bool
    penalty: dict
    interface: str
    label: str


def pick(rng, options):
    options = list(options)
    return options[rng.integers(len(options))]


def magnitude(rng, most):
    """Usually 1, and otherwise anywhere within 10**±most."""
    return 10.0 ** rng.uniform(-most, most) if rng.random() < 0.4 else 1.0


def random_columns(rng, n, count, most):
    """Independent columns, or ones whose dependence is exact in float64."""
    style = pick(rng, ["normal", "offset", "collinear", "kinds", "one-hot", "copies", "integers"])
    X = rng.normal(size=(n, count))
    if style == "offset":
        X += 10.0 ** rng.uniform(0, 9, count)
    elif style == "collinear":
        X = X[:, :1] + X * 10.0 ** rng.uniform(-9, 0, count)
    elif style == "kinds":
        X = np.column_stack([pick(rng, samples.X_KINDS.values())(rng, n) for _ in range(count)])
    elif style == "one-hot":
        X[:, 1:] = rng.integers(count - 1, size=(n, 1)) == np.arange(count - 1)
    elif style == "copies":
        X[:, -1] = pick(rng, [X[:, 0], 0, 7.1, 1])
    elif style == "integers":
        X = np.round(3 * X) + pick(rng, [0, 2000])
        X[:, -1] = X[:, :-1].sum(axis=1)
    if rng.random() < 0.4:
        X *= 2.0 ** np.round(rng.uniform(-40, 40, count))
    return X * 2.0 ** round(np.log2(magnitude(rng, most))), style


def random_problem(seed):
    rng = np.random.default_rng(seed)
    kind = pick(rng, ["polynomial"] * 3 + ["linear"] * 2 + ["surface"])
    n = int(pick(rng, [rng.integers(1, 12), rng.integers(12, 40), rng.integers(12, 40)]))
    if kind == "polynomial":
        style = pick(rng, samples.X_KINDS)
        degree = int(pick(rng, [rng.integers(5)] * 4 + [rng.integers(11)] * 3 + [rng.integers(21)]))
        x = samples.X_KINDS[style](rng, n) * 2.0 ** round(np.log2(magnitude(rng, 150)))
        terms, order = degree, x
    else:
        count, degree = (rng.integers(2, 9), 1) if kind == "linear" else rng.integers(2, 4, 2)
        x, style = random_columns(rng, n, count, 120 // degree)
        terms, order = count if degree == 1 else {4: 5, 5: 9, 6: 19}[count + degree], x[:, 0]
    y = samples.y(order, pick(rng, [0, 0.1, 1]), seed)
    if rng.random() < 0.25:
        y = (order - np.median(order)) / (np.ptp(order) or 1) + pick(rng, [0, 1e-9]) * y
    weighting = pick(rng, samples.WEIGHT_KINDS) if rng.random() < 0.5 else "none"
    weight = samples.WEIGHT_KINDS[weighting](rng, n)
    if weight is None:
        y = (y + pick(rng, [0, 0, 1e3, 1e9])) * magnitude(rng, 140)
    else:
        weight[0] = weight[0] or 1
        y, weight = y * magnitude(rng, 60), weight * magnitude(rng, 150)
    penalty = {
        "intercept": bool(rng.random() < 0.2),
        "standardize": bool(rng.random() < 0.25),
        "factors": rng.choice([0, 0.5, 1, 1e3], terms) if rng.random() < 0.2 else None,
    }
    alpha = pick(rng, [0.0, 0.0, 10.0 ** rng.uniform(-15, 9), 1.0, magnitude(rng, 150)])
    repeats = np.ones(n, int)
    if rng.random() < 0.4:
        repeats = np.where(rng.random(n) < 0.2, 1, rng.integers(1, pick(rng, [30, 1000]), n))
    interface = pick(rng, ["single"] * 3 + ["layout", "shared", "gaps", "groups", "chunks"])
    fit_intercept = bool(rng.random() < 0.8 or degree == 0)
    label = f"{kind} {style} n={n}/{repeats.sum()} degree={degree} w={weighting} alpha={alpha:.1e}"
    return Problem(
        kind, x, y, int(degree), alpha, weight, repeats, fit_intercept, penalty, interface, label
    )


def fit_through_interface(problem, rng):
    rows = np.repeat(np.arange(len(problem.y)), problem.repeats)
    rows = rng.permutation(rows) if rng.random() < 0.6 else rows
    x, y = problem.x[rows], problem.y[rows]
    weight = None if problem.weight is None else problem.weight[rows]
    degree = () if problem.kind == "linear" else (problem.degree,)
    options = {"penalty": rc.Penalty(**problem.penalty), "fit_intercept": problem.fit_intercept}

    def fit(x, y, weight, **more):
        fitter = getattr(rc, f"fit_{problem.kind}")
        return fitter(x, y, *degree, problem.alpha, sample_weight=weight, **options, **more)

    def twice(values):
        return None if values is None else np.repeat(values, 2, axis=0)

    if problem.interface == "layout":
        return fit(np.asfortranarray(twice(x))[::2], y.astype(">f8"), weight)
    if problem.interface == "shared":
        batch = np.outer(y, rng.choice([0.5, -1.0], pick(rng, [2, 16])))
        batch[:, 1] = y
        return fit(x, np.asarray(batch, order=pick(rng, "CF")), weight)[1]
    if problem.interface == "gaps":
        gapped = twice(y)
        gapped[::2] = np.nan
        gapped = np.ma.masked_invalid(gapped) if rng.random() < 0.5 else gapped
        return fit(twice(x), gapped, twice(weight), nan_policy="omit")
    if problem.interface == "groups":
        return fit(twice(x), twice(y), twice(weight), groups=np.tile([7, 3], len(y))).group(7)
    if problem.interface == "chunks":
        total = getattr(rc, f"{problem.kind.title()}Accumulator")(*degree)
        for part in np.split(np.arange(len(y)), np.sort(rng.integers(len(y), size=5))):
            total.update(x[part], y[part], sample_weight=None if weight is None else weight[part])
        return total.solve(problem.alpha, **options)
    return fit(x, y, weight)


def solve_exactly(problem):
    return getattr(exact, problem.kind)(
        problem.x,
        problem.y,
        *(() if problem.kind == "linear" else (problem.degree,)),
        problem.alpha,
        sample_weight=problem.weight,
        repeats=problem.repeats,
        fit_intercept=problem.fit_intercept,
        **problem.penalty,
    )


def amplification(problem, solution):
    """How much larger than y the terms of the exact solution are, if the terms are dependent.

    Their condition is then infinite, and this is what it comes to for the solution chosen.
    """
    terms = PolynomialFeatures(problem.degree, include_bias=False).fit_transform(solution.x)
    if solution.rank == len(solution.coef) or not solution.y.any():
        return 0
    sizes = np.ptp(terms, axis=0) * np.abs(solution.coef[-terms.shape[1] :])
    return sizes.sum() / np.abs(solution.y).max()


def check(seed):
    problem, rng = random_problem(seed), np.random.default_rng([seed, 1])
    solution, before = solve_exactly(problem), dispatch.current()
    dispatch.select(pick(rng, dispatch.available()))
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", rc.RankWarning)
            fit = fit_through_interface(problem, rng)
        if problem.kind != "polynomial":
            solution.kappa = max(solution.kappa, amplification(problem, solution))
        # Past this condition, float64 cannot tell dependent columns from independent ones.
        if problem.kind == "polynomial" or solution.kappa < 1e12:
            checks.assert_matches(fit, solution)
        else:
            exact.assert_fit(fit, solution)
    finally:
        dispatch.select(before)


def main(start, stop):
    failures = Counter()
    for seed in range(start, stop):
        try:
            check(seed)
        except Exception as error:
            p = random_problem(seed)
            used = [name for name, value in p.penalty.items() if np.any(value)]
            used += ["no constant"] * (not p.fit_intercept)
            print(seed, p.label, p.interface, *used, "|", repr(error)[:90], flush=True)
            failures[p.kind] += 1
    print(f"{stop - start} problems, {failures.total()} failed {dict(failures)}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
