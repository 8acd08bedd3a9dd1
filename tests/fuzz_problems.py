"""Seeded random problems, and their exact solutions."""

import json
import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import refit
import samples

import ridgecore as rc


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
    cv: object = None
    dtype: str = "float64"  # In which x is passed.

    @property
    def options(self):
        """The keywords of the exact solvers, apart from `repeats`."""
        epsilon = float(np.finfo(self.dtype).eps)
        given = {"sample_weight": self.weight, "fit_intercept": self.fit_intercept}
        return {**given, **self.penalty, "epsilon": epsilon}

    @property
    def is_search(self):
        return isinstance(self.alpha, rc.Grid | str) or isinstance(self.degree, rc.Grid)

    @property
    def is_lasso_search(self):
        return self.is_search and "l1_ratio" in self.penalty

    def __str__(self):
        used = [name for name, value in self.penalty.items() if np.any(value)]
        used += ["no constant"] * (not self.fit_intercept)
        return " ".join([self.label, self.interface, *used])


def to_json(problem):
    def encode(value):
        if isinstance(value, rc.Grid):
            return {"grid": value.values}
        return {"array": value.tolist()} if isinstance(value, np.ndarray) else value.item()

    return json.dumps(problem._asdict(), default=encode)


def kept_faults(file="faults.json"):
    """By name: the family, the seed that arranges the rows, and the problem."""

    def decode(fields):
        if "grid" in fields:
            return rc.Grid(fields["grid"])
        return np.array(fields["array"]) if "array" in fields else fields

    text = (Path(__file__).parent / "files" / file).read_text()
    return {
        name: (each["family"], each["seed"], Problem(**each["problem"]))
        for name, each in json.loads(text, object_hook=decode).items()
    }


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


def with_categories(problem, rng):
    """Everyday columns of few values, which drift, so that chunks and folds see different ones."""
    n, degree = int(rng.integers(8, 90)), int(pick(rng, [1, 2, 2, 3]))
    levels = int(rng.integers(2, 5))
    level = np.sort(rng.choice(levels, n, p=rng.dirichlet(np.ones(levels))))
    level = np.where(rng.random(n) < pick(rng, [0, 0.2]), rng.integers(levels, size=n), level)
    coded = pick(
        rng,
        [
            level[:, None] == np.arange(levels),
            level[:, None] == np.arange(1, levels),
            level[:, None] + pick(rng, [0, -1, 2020]),
            np.column_stack([level % 2, rng.poisson(level * 1.0)]),
        ],
    )
    measured = pick(rng, [1, 100]) * rng.normal(size=n) + pick(rng, [0, 50])
    measured *= level > 0 if rng.random() < 0.2 else 1
    x = np.column_stack([measured, pick(rng, [1, 1, 0.3]) * coded[:, : 6 - degree]])
    weighting = pick(rng, ["none", "none", "mild", "counts", "wide"])
    alpha = pick(rng, [0.0, 1.0, 10.0 ** rng.uniform(-6, 3)])
    kind = "linear" if degree == 1 else "surface"
    return problem._replace(
        kind=kind,
        x=x,
        y=samples.y(measured, seed=n) + level,
        degree=degree,
        alpha=alpha,
        weight=samples.WEIGHT_KINDS[weighting](rng, n),
        repeats=np.full(n, pick(rng, [1, 1, 1, 60])),
        penalty={**problem.penalty, "factors": None},
        interface=pick(rng, ["chunks", "chunks", "sums", problem.interface]),
        label=f"{kind} categories n={n} degree={degree} w={weighting} alpha={alpha:.1e}",
    )


def _derived_columns(rng, n, count):
    """Measurements, and after them what a user might compute from those."""
    X = rng.normal(size=(n, count)) * 10.0 ** rng.uniform(-2, 2, count)
    X += rng.choice([0, 37, 2020, 1e5], count) * np.abs(X).max(axis=0) / pick(rng, [1, 100])
    for j in range(max(1, count - rng.integers(1, 3)), count):
        a, b = X[:, rng.integers(j, size=2)].T
        tenths = rng.integers(1, 9, n) / 10
        X[:, j] = pick(
            rng,
            [a + 273.15, 1.8 * a + 32, a / 365.25 + 2020, a * 2.54, a + b, a - 0.3 * b]
            + [(0.7 + tenths) - tenths],
        )
    return rng.permutation(X, axis=1)


def with_derived(problem, rng):
    """Columns, or values of a polynomial's x, that are dependent but for rounding."""
    n = len(problem.y)
    if problem.kind == "polynomial":
        values = rng.permutation([0.3, -1.1, 0.7, 2.9, 1.3])[: rng.integers(1, 6)]
        x = rng.choice(values, n) * 10.0 ** rng.integers(-3, 4)
        x, dtype = x + np.spacing(x) * rng.integers(-1, 2, n), "float64"
    else:
        dtype = pick(rng, ["float64", "float32"])
        x = _derived_columns(rng, n, problem.x.shape[1]).astype(dtype).astype(float)
    return problem._replace(x=x, dtype=dtype, label=f"{problem.label} derived {dtype}")


def with_many_rows(problem, rng):
    """Enough for a pilot, whose sample misses the rare ones. Some of those stand out."""
    problem = pick(rng, [with_categories, with_derived, lambda same, _: same])(problem, rng)
    x, n = problem.x.copy(), len(problem.y)
    is_rare = rng.random(n) < pick(rng, [0, 0.05, 0.5])
    is_rare[0] = False
    if problem.dtype == "float64":
        x.reshape(n, -1)[is_rare, -1] *= pick(rng, [1, 1, 1.001, 1000])
    return problem._replace(
        x=x,
        degree=problem.degree if problem.kind == "polynomial" else 1,
        weight=None,
        repeats=np.where(is_rare, 1, 30_000 // np.sum(~is_rare) + 1),
        penalty={**problem.penalty, "factors": None},
        label=f"{problem.label} many rows",
    )


def with_offsets(problem, rng):
    """A surface under a penalty, on coordinates that lie far from 0."""
    count, degree = pick(rng, [(2, rng.integers(2, 7))] * 8 + [(3, 3), (2, rng.integers(7, 11))])
    terms = math.comb(count + degree, count)
    n = int(terms * rng.uniform(1.2, 3))
    square = rng.random((n, count))
    x = (square + 10.0 ** rng.uniform(0, 6, count)) * 10.0 ** rng.uniform(-2, 3)
    y = np.sin(3 * square[:, 0]) * np.cos(2 * square[:, 1])
    alpha, weighting = 10.0 ** rng.uniform(-8, 8), pick(rng, ["none", "none", "mild"])
    return problem._replace(
        kind="surface",
        x=x,
        y=y + pick(rng, [0, 0.1]) * rng.normal(size=n),
        degree=int(degree),
        alpha=alpha,
        weight=samples.WEIGHT_KINDS[weighting](rng, n),
        repeats=np.full(n, pick(rng, [1, 1, 20])),
        penalty={**problem.penalty, "factors": None},
        label=f"surface offsets n={n} degree={degree} w={weighting} alpha={alpha:.1e}",
    )


def with_late_outlier(problem, rng, most_surface_degree=1):
    """Many rows, and among them a fill value that a sample would miss. They arrive in chunks."""
    x, row = problem.x.copy(), rng.integers(len(problem.y))
    fill = pick(rng, [-9999.0, 1e6, 1e12, 1e20, 9.97e36]) * (np.abs(x).max() or 1)
    x.reshape(len(x), -1)[row, -1] = fill
    repeats = np.where(np.arange(len(x)) == row, 1, 20_000 // len(x))
    degree = min(problem.degree, 5 if problem.kind == "polynomial" else most_surface_degree)
    return problem._replace(
        x=x,
        degree=degree,
        repeats=repeats,
        penalty={**problem.penalty, "factors": None},
        interface=pick(rng, ["chunks", "sums"]),
        label=f"{problem.label} degree={degree} fill={fill:.0e}",
    )


def solve_exactly(problem):
    x, y, degree, alpha = problem.x, problem.y, problem.degree, problem.alpha
    return refit.solve(x, y, degree, alpha, repeats=problem.repeats, **problem.options)


def with_lasso(problem, rng):
    """Usually with an alpha under the ceiling, since any above it leaves nothing to solve."""
    penalty = {**problem.penalty, "l1_ratio": pick(rng, [1.0, 1.0, 1.0, 0.99, 0.5, 1e-3])}
    problem = problem._replace(penalty=penalty, alpha=problem.alpha or 1.0)
    if rng.random() < 0.8:
        share = 10.0 ** rng.uniform(pick(rng, [-2, -6, -20]), 0.1)
        alpha = float(np.clip(share * solve_exactly(problem).ceiling, 1e-250, 1e250))
        problem = problem._replace(alpha=alpha)
    return problem._replace(label=f"{problem.label}->{problem.alpha:.1e}")
