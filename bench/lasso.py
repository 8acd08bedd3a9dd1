"""The lasso and the elastic net on hundreds to thousands of columns.

`alpha` is a share of the least that keeps no term. Peers run at `tol=1e-8`, on X in F order.
"""

from functools import partial

import numpy as np
from scipy.signal import lfilter

import ridgecore as rc

from . import ours, peers
from .harness import contender, measure

SHAPES = [(1345, 934), (500, 2000), (5000, 1000), (200, 20_000)]
SHARES = [0.1, 0.01]
PENALTIES = {"lasso": 1.0, "elastic net": 0.5}
TRUTHS = ["sparse", "dense"]
TOLERANCE = 1e-8
MOST_SWEEPS = 10_000  # scikit-learn's. Beyond these it takes seconds, and is not the fastest.


def table(rows, columns, truth):
    """A sparse y is made of 20 independent columns, a dense one of a fifth of correlated ones."""
    correlation, count, noise = (0.0, 20, 0.1) if truth == "sparse" else (0.5, columns // 5, 0.5)
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    X = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], X)
    slopes = np.zeros(columns)
    slopes[rng.choice(columns, count, replace=False)] = rng.standard_normal(count) / np.sqrt(count)
    return np.asfortranarray(X), 1 + X @ slopes + noise * rng.standard_normal(rows)


@contender("scikit-learn")
def sklearn_net(X, y, alpha, l1_ratio):
    from sklearn.linear_model import ElasticNet

    options = {"l1_ratio": l1_ratio, "tol": TOLERANCE, "max_iter": MOST_SWEEPS, "copy_X": False}
    for precompute in (False, True) if len(X) > X.shape[1] else (False,):
        model = ElasticNet(alpha / len(y), precompute=precompute, **options)
        yield peers.in_place(model, X.copy("F"), y)


def estimator(library, alpha, l1_ratio):
    if l1_ratio == 1:
        return library.Lasso(alpha, tol=TOLERANCE)
    return library.ElasticNet(alpha, l1_ratio=l1_ratio, tol=TOLERANCE)


@contender("celer")
def celer_net(X, y, alpha, l1_ratio):
    import celer

    yield peers.in_place(estimator(celer, alpha / len(y), l1_ratio), X.copy("F"), y)


@contender("skglm")
def skglm_net(X, y, alpha, l1_ratio):
    import skglm

    call = peers.in_place(estimator(skglm, alpha / len(y), l1_ratio), X, y)
    call()  # Compiles it.
    yield call


@contender("ridgecore")
def our_estimator(X, y, alpha, l1_ratio):
    from ridgecore.sklearn import ElasticNet

    yield peers.in_place(ElasticNet(alpha / len(y), l1_ratio=l1_ratio), X, y)


def one_fit(shape, truth, share, l1_ratio, bench, order="F", as_estimator=False):
    X, y = table(*shape, truth)
    alpha = share * np.abs(X.T @ (y - y.mean())).max() / l1_ratio
    own = np.asarray(X, order=order)
    if as_estimator:
        us = measure(our_estimator(own, y, alpha, l1_ratio))
    else:
        us = measure(ours.linear(own, y, alpha, penalty=rc.Penalty(l1_ratio)))
    libraries = (sklearn_net, celer_net, skglm_net)
    yield next(bench.faster(us, 1, *(library(X, y, alpha, l1_ratio) for library in libraries)))


def label(shape):
    return f"{shape[0]} × {shape[1]:,}" if shape[1] > 9999 else f"{shape[0]} × {shape[1]}"


CASES = {
    **{
        f"{label(shape)}, {truth}, {name} at {share}": partial(one_fit, shape, truth, share, ratio)
        for shape in SHAPES
        for truth in TRUTHS
        for name, ratio in PENALTIES.items()
        for share in SHARES
    },
    **{
        f"{label(shape)}, sparse, lasso at 0.1, C order, `ridgecore.sklearn`": partial(
            one_fit, shape, "sparse", 0.1, 1.0, order="C", as_estimator=True
        )
        for shape in SHAPES
    },
    "200 × 20,000, sparse, `Penalty(0.01)` at 0.01": partial(
        one_fit, SHAPES[-1], "sparse", 0.01, 0.01
    ),
}
