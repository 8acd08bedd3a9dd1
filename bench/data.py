"""Seeded inputs, the same for every contender."""

import numpy as np
from scipy.signal import lfilter

NOISE = 0.1


def signal(x):
    return np.sin(3 * x + 1)


def curve(n, kind="uniform", dtype=np.float64):
    """n noisy points of a smooth curve, with x placed as `kind` says."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, n)
    if kind in ("normal", "lognormal"):
        x = getattr(rng, kind)(size=n)
    elif kind == "sorted":
        x.sort()
    y = signal(x)
    y += rng.normal(0, NOISE, n)
    if kind == "Unix time":
        x = 1.7e9 + 43_200 * x
    elif kind == "outlier":
        x[n // 2] = 1e3
    return x.astype(dtype, copy=False), y.astype(dtype, copy=False)


def table(n, columns, order="C", dtype=np.float64):
    """Normal columns i and j of correlation 0.5^|i - j|, and a noisy y made from every other."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, columns))
    X[:, 0] /= np.sqrt(0.75)
    X = lfilter([np.sqrt(0.75)], [1, -0.5], X)
    slopes = rng.standard_normal(columns) / np.sqrt(columns)
    slopes[1::2] = 0
    y = 1 + X @ slopes + rng.standard_normal(n)
    return np.asarray(X, dtype, order), y.astype(dtype, copy=False)


def one_hot(X, kept=4):
    """All columns but the first few become the levels of one code, none of which is dropped."""
    levels = np.arange(X.shape[1] - kept)
    code = np.random.default_rng(1).choice(levels, (len(X), 1))
    return np.column_stack([X[:, :kept], code == levels])


def common_factor(X):
    return X[:, :1] + 1e-3 * X


DEPENDENT = {"one-hot": one_hot, "a common factor": common_factor}


def series(count, n, axis, own_x=False, missing=0.0):
    """`count` noisy curves of n points in C order, with the samples along `axis`."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (count, n)) if own_x else np.linspace(-1, 1, n)
    y = signal(x) + rng.normal(0, NOISE, (count, n))
    if missing:
        y[rng.random(y.shape) < missing] = np.nan
    return (x, y) if axis == 1 else (x.T.copy(), y.T.copy())


def grouped(n, groups, shuffled):
    """A curve, and an integer label for each row."""
    labels = np.random.default_rng(1).integers(groups, size=n)
    return *curve(n), labels if shuffled else np.sort(labels)
