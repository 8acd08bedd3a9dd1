"""Many targets on one X. Fits answer with their slopes, of shape (targets, columns)."""

from functools import partial

import numpy as np

import ridgecore as rc

from . import data
from .harness import contender, extra_memory, measure, under, within

ALPHA = 10.0
ALPHAS = np.logspace(-2, 6, 13)
FOLDS = 5
LARGE = (3000, 500, 3000)


def problem(rows, columns, targets):
    """The noise differs, so that the targets choose different alphas."""
    X, _ = data.table(rows, columns)
    rng = np.random.default_rng(1)
    noise = rng.standard_normal((rows, targets)) * np.geomspace(0.3, 10, targets)
    return X, X @ rng.standard_normal((columns, targets)) / np.sqrt(columns) + noise


@contender("ridgecore")
def ours(X, Y, alpha, **options):
    yield lambda: rc.fit_linear(X, Y, alpha, **options).coef[:, 1:]


@contender("ridgecore")
def our_values(X, Y):
    yield lambda: rc.fit_linear(X, Y, ALPHA).predict(X)


@contender("Ridge")
def sklearn_values(X, Y):
    from sklearn.linear_model import Ridge

    yield lambda: Ridge(ALPHA).fit(X, Y).predict(X)


@contender("RidgeCV")
def sklearn_loo(X, Y):
    from sklearn.linear_model import RidgeCV

    yield lambda: RidgeCV(ALPHAS, alpha_per_target=True).fit(X, Y).coef_


@contender("himalaya")
def himalaya_folds(X, Y):
    from himalaya.ridge import RidgeCV
    from sklearn.model_selection import PredefinedSplit

    folds = PredefinedSplit(np.arange(len(X)) % FOLDS)
    yield lambda: RidgeCV(ALPHAS, fit_intercept=True, cv=folds).fit(X, Y).coef_.T


def ridge(bench):
    X, Y = problem(*LARGE)
    yield from bench.faster(measure(our_values(X, Y)), 1.5, sklearn_values(X, Y))


def shared_gap(bench):
    X, Y = problem(2000, 200, 2000)
    clean = measure(ours(X, Y, ALPHA, nan_policy="omit"))
    Y[777] = np.nan
    us = measure(ours(X, Y, ALPHA, nan_policy="omit"))
    yield within(us, clean._replace(name="the clean case"), 2)


def leave_one_out(shape, factor, bench):
    X, Y = problem(*shape)
    us = measure(ours(X, Y, rc.Grid(ALPHAS), cv="loo"))
    yield from bench.faster(us, factor, sklearn_loo(X, Y))


def our_folds():
    return ours(*problem(*LARGE), rc.Grid(ALPHAS), cv=FOLDS)


def folds(bench):
    yield from bench.faster(measure(our_folds()), 5, himalaya_folds(*problem(*LARGE)))


def memory(bench):
    yield under(extra_memory(our_folds), 1000)


CASES = {
    "ridge and `predict`, 3,000 × 500, 3,000 targets": ridge,
    "2,000 × 200, 2,000 targets, one row of NaN": shared_gap,
    "leave-one-out, 3,000 × 500, 100 targets": partial(leave_one_out, (3000, 500, 100), 2),
    "leave-one-out, 3,000 × 500, 3,000 targets": partial(leave_one_out, LARGE, 1.5),
    "leave-one-out, 600 × 3,000, 30 targets": partial(leave_one_out, (600, 3000, 30), 1),
    "5 folds, 3,000 × 500, 3,000 targets": folds,
    "extra memory, 5 folds": memory,
}
