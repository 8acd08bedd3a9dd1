"""Searches over alpha and degree, and the lasso.

X is 2·10⁵ × 64 unless stated. A search has 50 candidates, and both sides use the same folds.
"""

from functools import cache, partial

import numpy as np

import ridgecore as rc

from . import data, ours, peers
from .harness import contender, measure, within

N = 2 * 10**5
FOLDS = 5
RIDGE_ALPHAS = np.geomspace(1e-1, 1e5, 50)
# On scikit-learn's scale. Ours are N times as large.
LASSO_ALPHAS = np.geomspace(1e-4, 1e-1, 50)
LASSO_ALPHA = 1e-2
LASSO_SETTINGS = {"precompute": True, "tol": 1e-8}

table = cache(partial(data.table, N, 64))


def our_folds():
    """Row i in fold i mod k, as an integer `cv` does."""
    from sklearn.model_selection import PredefinedSplit

    return PredefinedSplit(np.arange(N) % FOLDS)


@contender("RidgeCV")
def sklearn_ridge_folds(X, y):
    from sklearn.linear_model import RidgeCV

    model = RidgeCV(RIDGE_ALPHAS, cv=our_folds(), scoring="neg_mean_squared_error")
    yield lambda: peers.coefficients(model.fit(X, y))


@contender("RidgeCV")
def sklearn_ridge_loo(X, y):
    from sklearn.linear_model import RidgeCV

    for mode in ("auto", "svd"):
        yield peers.in_place(RidgeCV(RIDGE_ALPHAS, gcv_mode=mode), X, y)


@contender("Lasso, `precompute=True`")
def sklearn_lasso(X, y):
    from sklearn.linear_model import Lasso

    for order in "CF":
        yield peers.in_place(Lasso(LASSO_ALPHA, copy_X=False, **LASSO_SETTINGS), X.copy(order), y)


@contender("LassoCV")
def sklearn_lasso_folds(X, y):
    from sklearn.linear_model import LassoCV

    for order, jobs in (("C", None), ("C", -1), ("F", None), ("F", -1)):
        model = LassoCV(alphas=LASSO_ALPHAS, cv=our_folds(), n_jobs=jobs, **LASSO_SETTINGS)
        yield peers.in_place(model, X.copy(order), y)


def ridge_search(cv):
    return measure(ours.linear(*table(), rc.Grid(RIDGE_ALPHAS), cv=cv))


def one_fit():
    return measure(ours.linear(*table(), 1.0))._replace(name="one fit of ours")


def gcv(bench):
    yield within(ridge_search("gcv"), one_fit(), 2)


def ridge_folds(bench):
    us = ridge_search(FOLDS)
    yield within(us, one_fit(), 2)
    yield from bench.faster(us, 200, sklearn_ridge_folds(*table()))


def leave_one_out(bench):
    yield from bench.faster(ridge_search("loo"), 20, sklearn_ridge_loo(*table()))


def lasso(bench):
    us = measure(ours.linear(*table(), N * LASSO_ALPHA, penalty="lasso"))
    yield from bench.faster(us, 3, sklearn_lasso(*table()))


def lasso_folds(bench):
    us = measure(ours.linear(*table(), rc.Grid(N * LASSO_ALPHAS), penalty="lasso", cv=FOLDS))
    yield from bench.faster(us, 20, sklearn_lasso_folds(*table()))


def degrees(bench):
    x, y = data.curve(10**7)
    us = measure(ours.polynomial(x, y, rc.Grid(range(13)), "auto"))
    yield within(us, measure(ours.polynomial(x, y, 12))._replace(name="one fit at degree 12"), 2)


CASES = {
    "ridge, GCV": gcv,
    "ridge, 5-fold": ridge_folds,
    "ridge, leave-one-out": leave_one_out,
    "lasso, one fit": lasso,
    "lasso, 5-fold": lasso_folds,
    '10⁷ points, degrees 0 to 12 × `"auto"`': degrees,
}
