"""Seeded data: the ways in which x and weights are spread, and a y to go with them."""

import numpy as np


def _with_one(value, x, rng):
    x[rng.integers(len(x))] = value
    return x


def _unix_time(rng, n):
    return 1.7e9 + rng.uniform(0, 86400, n)


X_KINDS = {
    "uniform": lambda rng, n: rng.uniform(-1, 1, n),
    "sorted": lambda rng, n: np.sort(rng.uniform(0, 10, n)),
    "years": lambda rng, n: rng.uniform(1990, 2025, n),
    "unix_time": _unix_time,
    "normal": lambda rng, n: rng.normal(size=n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "cauchy": lambda rng, n: rng.standard_cauchy(n),
    "clusters": lambda rng, n: rng.permutation(n) % 2 + 1e-6 * rng.normal(size=n),
    "outlier": lambda rng, n: _with_one(1e6, rng.uniform(0, 1, n), rng),
    "stray_zero": lambda rng, n: _with_one(0.0, _unix_time(rng, n), rng),
    "few_values": lambda rng, n: np.array([-1.5, 0.1, 0.7, 2.0, 3.3])[rng.permutation(n) % 5],
}

WEIGHT_KINDS = {
    "none": lambda rng, n: None,
    "mild": lambda rng, n: rng.uniform(0.5, 2, n),
    "wide": lambda rng, n: 10 ** rng.uniform(-6, 6, n),
    "counts": lambda rng, n: rng.integers(1, 10, n).astype(float),
    "some_zero": lambda rng, n: rng.uniform(0.5, 2, n) * (rng.permutation(n) % 4 != 3),
}


def x(kind, n, seed=0):
    return X_KINDS[kind](np.random.default_rng([seed, 1]), n)


def weights(kind, n, seed=0):
    return WEIGHT_KINDS[kind](np.random.default_rng([seed, 2]), n)


def y(x, noise=0.1, seed=0):
    """Return a noisy wave over the order of x, so that it is of size 1 however x is spread."""
    position = np.searchsorted(np.sort(x), x) / len(x)
    return 1 + np.sin(5 * position) + noise * np.random.default_rng([seed, 3]).normal(size=len(x))


def curve(kind="uniform", n=300, noise=0.1, seed=0):
    """Return x of the given kind and its y."""
    values = x(kind, n, seed)
    return values, y(values, noise, seed)


def table(n=300, columns=4, noise=0.1, seed=0, kappa=None):
    """Return X and a y linear in it. `kappa` is roughly the condition number of X."""
    rng = np.random.default_rng([seed, 4])
    X = rng.normal(size=(n, columns))
    if kappa is not None:
        left = np.linalg.qr(X - X.mean(axis=0)).Q
        right = np.linalg.qr(rng.normal(size=(columns, columns))).Q
        X = np.sqrt(n) * left * np.geomspace(1, 1 / kappa, columns) @ right
    return X, 1 + X @ rng.normal(size=columns) + noise * rng.normal(size=n)


def with_gaps(values, share=0.1, seed=0):
    """Return a copy with NaN in about that share of its entries."""
    gaps = np.random.default_rng([seed, 5]).random(np.shape(values)) < share
    return np.where(gaps, np.nan, values)
