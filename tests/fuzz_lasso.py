"""Random lassos on hundreds of columns, too many for the search of `exact_lasso`.

The fit's own signs are taken as a guess, and the optimality conditions then prove or refute them.
"""

import math

import exact
import numpy as np
import refit
import scipy.linalg
from flint import arb_mat, ctx
from fuzz_problems import pick
from scipy.signal import lfilter

PRECISION = 256
REFINEMENTS = 12
SETTLED = 1e-24  # A step, as a share of its coefficient.
SLACK = 1e-12  # Of λ, which is itself rounded to float64 here.


def _columns(rng, rows, count):
    style = pick(rng, ["normal", "neighbours", "common", "binary", "copies", "scaled", "offset"])
    X = rng.normal(size=(rows, count))
    if style == "neighbours":
        X = lfilter([1], [1, -pick(rng, [0.5, 0.99])], X)
    elif style == "common":
        X += pick(rng, [1, 10]) * rng.normal(size=(rows, 1))
    elif style == "binary":
        X = np.heaviside(X - pick(rng, [0, 1.5]), 0)
    elif style == "copies":
        X[:, -5:] = X[:, :5]
        X[:, 7] = 3
    elif style == "scaled":
        X *= 10.0 ** rng.uniform(-3, 3, count)
    elif style == "offset":
        X += 10.0 ** rng.uniform(0, 4, count)
    return np.asarray(X, order=pick(rng, "CF")), style


def draw_many_columns(problem, rng):
    count = int(rng.integers(256, 400))
    rows = int(count * pick(rng, [rng.uniform(0.05, 0.3), rng.uniform(0.3, 1), rng.uniform(1, 3)]))
    X, style = _columns(rng, rows, count)
    slopes = rng.normal(size=count) * (np.arange(count) < pick(rng, [5, 50, count]))
    y = X @ (slopes / (X.std(axis=0) + 1e-3)) + pick(rng, [0.01, 1]) * rng.normal(size=rows)
    weight = rng.uniform(0.1, 2, rows) if rng.random() < 0.3 else None
    factors = rng.choice([0, 0.5, 1, 4], count, p=[0.01, 0.33, 0.33, 0.33])
    penalty = {
        "l1_ratio": pick(rng, [1.0, 1.0, 0.5, 0.01]),
        "intercept": bool(rng.random() < 0.2),
        "standardize": bool(rng.random() < 0.25),
        "factors": factors if rng.random() < 0.2 else None,
    }
    ceiling = np.abs(X.T @ (y - y.mean())).max() / penalty["l1_ratio"]
    alpha = ceiling * 10.0 ** rng.uniform(-4, 0)
    return problem._replace(
        kind="linear",
        x=X,
        y=y,
        degree=1,
        alpha=alpha,
        weight=weight,
        repeats=np.ones(rows, int),
        fit_intercept=bool(rng.random() < 0.8),
        penalty=penalty,
        interface="single",
        label=f"linear {style} {rows} x {count} alpha={alpha:.1e}",
    )


def _penalties(X, weight, alpha, l1_ratio=1.0, intercept=False, standardize=False, factors=None):
    """λ and the ridge of each term, the constant first."""
    centred = X - X[0] - np.average(X - X[0], axis=0, weights=weight)
    variance = np.average(centred**2, axis=0, weights=weight) if standardize else 1
    factors = np.ones(X.shape[1]) if factors is None else factors
    bound = np.append(intercept, factors * np.sqrt(variance))
    return alpha * l1_ratio * bound, alpha * (1 - l1_ratio) * np.append(
        intercept, factors * variance
    )


def _vector(values):
    return arb_mat(len(values), 1, list(map(float, values)))


def _floats(vector):
    return np.array([float(value.mid()) for value in vector.entries()])


def _stationary(A, y, weight, slope, ridge, support):
    """The residual and the gradient where that of each listed term is its slope and its ridge's.

    Each refinement in float64 gains digits, since the defects are found with many more.
    """
    stacked = np.vstack([np.sqrt(weight)[:, None] * A[:, support], np.diag(ridge[support] ** 0.5)])
    lengths = np.linalg.norm(stacked, axis=0)
    upper, order = scipy.linalg.qr(stacked / np.where(lengths, lengths, 1), mode="r", pivoting=True)
    order = order[: np.count_nonzero(np.abs(np.diag(upper)) > 1e-11)]
    basis, upper = support[order], upper[: len(order), : len(order)] * lengths[order]
    with ctx.workprec(PRECISION):
        terms, c = arb_mat(*A.shape, A.ravel().tolist()), _vector(np.zeros(len(slope)))
        transposed, target, wanted = terms.transpose(), _vector(y), _vector(slope)
        weight, ridge = _vector(weight).entries(), _vector(ridge).entries()
        for _ in range(REFINEMENTS):
            residual = target - terms * c
            weighted = arb_mat([[r * w] for r, w in zip(residual.entries(), weight, strict=True)])
            pull = arb_mat([[value * r] for value, r in zip(c.entries(), ridge, strict=True)])
            defect = _floats(transposed * weighted - pull - wanted)
            step = np.zeros(len(slope))
            step[basis] = scipy.linalg.cho_solve((upper, False), defect[basis])
            if (np.abs(step) <= SETTLED * np.abs(_floats(c))).all():
                break
            c = (c + _vector(step)).mid()
    singular = np.linalg.svd(upper / lengths[order], compute_uv=False) if len(order) else [1]
    return _floats(residual), defect + slope, singular[0] / singular[-1]


def assert_optimal(fit, X, y, alpha, sample_weight=None, fit_intercept=True, **penalty):
    """Hold the support, the fitted values and rss to those of the exact solution."""
    weight = np.ones(len(y)) if sample_weight is None else sample_weight
    first = 0 if fit_intercept else 1
    A = np.column_stack([np.ones(len(y)), X])[:, first:]
    bound, ridge = (each[first:] for each in _penalties(X, weight, alpha, **penalty))
    slope, support = bound * np.sign(fit.coef), np.flatnonzero((fit.coef != 0) | (bound == 0))
    residual, gradient, kappa = _stationary(A, y, weight, slope, ridge, support)
    slack = SLACK * (bound + 1e-12 * np.abs(A).T @ np.abs(weight * y))
    assert (np.abs(gradient) <= bound + slack).all(), "a term that is left out would do better"
    assert (np.abs(gradient - slope) <= slack)[support].all(), "a kept term is not at its bound"

    root = np.sqrt(weight)
    allowed = max(1e-10, 10 * exact.EPS * kappa) * np.abs(root * y).max()
    error = np.abs(root * (y - residual - fit.predict(X))).max()
    assert error <= allowed, f"fitted values are off by {error:.3g}; the bound is {allowed:.3g}"
    rounding = 100 * exact.EPS * np.abs(A) @ np.abs(fit.coef)
    assert (root * (np.abs(y - residual - A @ fit.coef) - rounding) <= allowed).all(), "coef"
    misfit, whole = math.hypot(*root * residual), math.hypot(*root * y)
    allowed = 1e-10 * misfit + (1e-14 + 10 * exact.EPS * kappa) * whole
    assert abs(math.sqrt(fit.rss) - misfit) <= allowed, "rss"


def check_many_columns(problem, rng):
    options = {"sample_weight": problem.weight, "fit_intercept": problem.fit_intercept}
    options |= problem.penalty
    fit = refit.fit(problem.x, problem.y, 1, problem.alpha, **options)
    assert_optimal(fit, problem.x, problem.y, problem.alpha, **options)
