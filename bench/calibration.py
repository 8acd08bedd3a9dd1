"""Chosen powers, constraints, derivatives and the inverse.

The curve rises and falls, so each inequality is active.
"""

from functools import partial

import numpy as np

import ridgecore as rc

from . import data
from .harness import contender, cost, measure, within

POINTS = 10**7
DEGREE = 9
SMALL_FITS = (10**5, 50, 5)
LOOPED = 20  # The Python loop makes one fit in this many, and its time is scaled up.
NON_NEGATIVE = rc.Bounds(lb=0)

RESTRICTIONS = {
    "odd powers": lambda x: {"degree": range(1, DEGREE + 1, 2)},
    "`Through`": lambda x: {"constraints": rc.Through([x.min(), x.max()], 0)},
    "`Bounds`": lambda x: {"constraints": NON_NEGATIVE},
    "`Monotone`": lambda x: {"constraints": rc.Monotone()},
}


def restricted(kind, restrict, bench):
    x, y = data.curve(POINTS, kind)
    options = {"degree": DEGREE} | restrict(x)
    ours = cost("ridgecore", lambda: rc.fit_polynomial(x, y, **options))
    yield within(ours, cost("the plain fit", lambda: rc.fit_polynomial(x, y, DEGREE)), 1.2)


@contender("ridgecore")
def ours(X, y):
    yield lambda: rc.fit_linear(X, y, constraints=NON_NEGATIVE, fit_intercept=False).coef


@contender("scipy.optimize.nnls")
def scipy_nnls(X, y):
    from scipy.optimize import nnls

    yield lambda: nnls(X, y)[0]


@contender(f"scipy.optimize.nnls in a loop (1/{LOOPED} of it, scaled)", scale=LOOPED)
def scipy_loop(X, Y):
    from scipy.optimize import nnls

    series = Y.T[::LOOPED].copy()
    yield lambda: np.array([nnls(X, y)[0] for y in series])


@contender("scikit-learn")
def scikit_learn(X, y):
    from sklearn.linear_model import LinearRegression

    yield lambda: LinearRegression(positive=True, fit_intercept=False).fit(X, y).coef_


@contender("polars-ds")
def polars_nnls(X, y):
    import polars as pl
    import polars_ds

    frame = pl.DataFrame(np.asfortranarray(X)).with_columns(y=y)
    query = polars_ds.lin_reg(*frame.columns[:-1], target="y", positive=True, tol=1e-9)
    yield lambda: frame.lazy().select(query).collect().item().to_numpy()


def non_negative(n, columns, bench):
    X, y = data.table(n, columns)
    peers = polars_nnls(X, y), scipy_nnls(X, y), scikit_learn(X, y)
    yield from bench.faster(measure(ours(X, y)), 2, *peers)


def many_non_negative(bench):
    count, n, columns = SMALL_FITS
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, columns))
    Y = X @ rng.normal(size=(columns, count)) + rng.normal(size=(n, count))
    timing = measure(ours(X, Y))
    yield from bench.faster(timing._replace(answer=timing.answer[::LOOPED]), 5, scipy_loop(X, Y))


def _rising_fit():
    x, y = data.curve(POINTS)
    fit = rc.fit_polynomial(x, y + 4 * x, DEGREE)
    return fit, x, cost("`predict`", lambda: fit.predict(x))


def derivative(bench):
    fit, x, values = _rising_fit()
    yield within(cost("ridgecore", lambda: fit.predict(x, derivative=1)), values, 1.2)


def inverse(bench):
    fit, x, values = _rising_fit()
    y = fit.predict(x)
    yield within(cost("ridgecore", lambda: fit.invert(y)), values, 8)


CASES = {
    **{
        f"10⁷ {kind} x, degree 9, {name}": partial(restricted, kind, restrict)
        for kind in ("uniform", "Unix time")
        for name, restrict in RESTRICTIONS.items()
    },
    "Non-negative, 10⁶ × 4": partial(non_negative, 10**6, 4),
    "Non-negative, 2·10⁵ × 64": partial(non_negative, 200_000, 64),
    "10⁵ non-negative fits of 50 × 5 on one X": many_non_negative,
    "A derivative at 10⁷ x, degree 9": derivative,
    "`invert` of 10⁷ y, degree 9": inverse,
}
