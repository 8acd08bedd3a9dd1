"""Fits with outliers, and standard errors under unequal or correlated noise.

astropy and scikit-learn define their scales in other ways, so their answers differ a little.
"""

from functools import partial

import numpy as np
from scipy.special import ndtri, stdtr

import ridgecore as rc

from . import data
from .harness import contender, timed, within

ROWS = 10**6
DEGREE = 3
QUARTILE = ndtri(0.75)
SPECTRA_AT_ONCE = 100  # NumPy is quickest on as many as stay in the cache.


def with_outliers(y, noise):
    """3% of the values rise by 5 to 50 deviations."""
    rng = np.random.default_rng(2)
    hit = rng.random(y.shape) < 0.03
    y[hit] += noise * rng.uniform(5, 50, np.count_nonzero(hit))
    return y


@contender("astropy")
def astropy_clipping(x, y):
    """Its rows never come back, and it stops once no more leave."""
    from astropy.modeling import fitting, models
    from astropy.stats import sigma_clip

    options = {"niter": 100, "sigma": 3, "stdfunc": "mad_std", "maxiters": 1}
    fitter = fitting.FittingWithOutlierRemoval(fitting.LinearLSQFitter(), sigma_clip, **options)
    yield lambda: fitter(models.Polynomial1D(DEGREE), x, y)[0].parameters


def clipping(bench):
    x, _ = data.curve(ROWS)
    y = with_outliers(
        1 + x - x**3 + np.random.default_rng(1).normal(0, data.NOISE, ROWS), data.NOISE
    )
    us = timed(lambda: rc.fit_polynomial(x, y, DEGREE, loss="clip").coef)
    yield from bench.faster(us, 25, astropy_clipping(x, y))


def clip_in_numpy(A, Y, W, rounds=10):
    """Spectra leave the loop as they settle. Those that cycle stop after the last round."""
    products = (A[:, :, None] * A[:, None]).reshape(len(A), -1)
    coef, left = np.empty((len(Y), A.shape[1])), np.arange(len(Y))
    kept, root = np.ones(Y.shape, bool), np.sqrt(W)
    for _ in range(rounds):
        weight = W * kept
        gram = (weight @ products).reshape(len(Y), A.shape[1], A.shape[1])
        coef[left] = np.linalg.solve(gram, ((weight * Y) @ A)[..., None])[..., 0]
        size = abs(root * (Y - coef[left] @ A.T))
        inside = size <= 3 / QUARTILE * np.median(size, axis=1, keepdims=True)
        moving = (inside != kept).any(axis=1)
        if not moving.any():
            break
        kept = inside
        if not moving.all():
            left, Y, W, root, kept = (each[moving] for each in (left, Y, W, root, kept))
    return coef


@contender("NumPy")
def numpy_clipping(x, Y, W):
    A, starts = np.vander(x, DEGREE + 1, True), range(0, len(Y), SPECTRA_AT_ONCE)
    parts = [slice(start, start + SPECTRA_AT_ONCE) for start in starts]
    yield lambda: np.median(np.vstack([clip_in_numpy(A, Y[at], W[at]) for at in parts]), axis=0)


def spectra(bench):
    rng, x = np.random.default_rng(1), np.linspace(-1, 1, 3000)
    deviation = data.NOISE * rng.uniform(0.5, 1.5, (20_000, len(x)))
    Y = with_outliers(1 + x - x**3 + deviation * rng.standard_normal(deviation.shape), data.NOISE)
    W = deviation**-2
    fit = partial(rc.fit_polynomial, x, Y, DEGREE, sample_weight=W, axis=1, loss="clip")
    us = timed(lambda: np.median(fit().coef, axis=0))
    yield from bench.faster(us, 10, numpy_clipping(x, Y, W))


@contender("HuberRegressor")
def sklearn_huber(X, y):
    from sklearn.linear_model import HuberRegressor

    yield lambda: HuberRegressor(epsilon=1.345, alpha=0).fit(X, y).coef_


def huber(bench):
    X, y = data.table(ROWS, 4)
    y = with_outliers(y, 1.0)
    us = timed(lambda: rc.fit_linear(X, y, loss="huber").coef[1:])
    yield from bench.faster(us, 25, sklearn_huber(X, y))


@contender("polars-ds")
def polars_errors(frame):
    import polars_ds

    options = {"target": "y", "add_bias": True, "null_policy": "ignore", "std_err": "hc1"}
    report = polars_ds.lin_reg_report(*frame.columns[:-1], **options).alias("report")
    yield lambda: np.roll(frame.select(report).unnest("report")["hc1_se"].to_numpy(), 1)


def unequal(bench):
    import polars as pl

    X, y = data.table(ROWS, 4)
    frame = pl.DataFrame(X).with_columns(y=y)
    X, y = frame.drop("y"), frame["y"]
    us = timed(lambda: rc.fit_linear(X, y, cov_type="HC1").stderr)
    yield from bench.faster(us, 8, polars_errors(frame))


@contender("statsmodels")
def statsmodels_errors(X, y, cov_type, options):
    from statsmodels.api import OLS, add_constant

    A = add_constant(X)
    for method in ("pinv", "qr"):
        yield lambda method=method: OLS(y, A).fit(method, cov_type, options).bse


def clustered(bench):
    X, y = data.table(ROWS, 4)
    labels = np.random.default_rng(1).integers(5000, size=ROWS)
    us = timed(lambda: rc.fit_linear(X, y, cov_type=rc.Clustered(labels)).stderr)
    yield from bench.faster(us, 15, statsmodels_errors(X, y, "cluster", {"groups": labels}))


def newey_west(bench):
    X, y = data.table(ROWS, 4)
    us = timed(lambda: rc.fit_linear(X, y, cov_type=rc.NeweyWest(5)).stderr)
    yield from bench.faster(us, 15, statsmodels_errors(X, y, "HAC", {"maxlags": 5}))


def pvalues(bench):
    """Indexing gives a fit that has computed nothing yet."""
    fits = rc.fit_polynomial(*data.series(10**5, 50, axis=0), 1)

    def by_hand():
        fit = fits[:]
        return 2 * stdtr(fit.dof[:, None], -abs(fit.coef / fit.stderr))

    us = timed(lambda: fits[:].pvalues)
    yield within(us, timed(by_hand, "`stderr` and `stdtr`", us.answer), 2)


CASES = {
    "clipping, 10⁶ points, degree 3": clipping,
    "clipping, 20,000 weighted spectra of 3,000 points": spectra,
    "Huber, 10⁶ × 4": huber,
    "HC1, 10⁶ × 4": unequal,
    "5,000 shuffled clusters, 10⁶ × 4": clustered,
    "Newey–West, 5 lags, 10⁶ × 4": newey_west,
    "`pvalues` of 10⁵ series": pvalues,
}
