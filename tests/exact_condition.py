"""Condition numbers of exact columns, and the terms of a surface that has far values."""

import math

import numpy as np
from exact_rank import rational
from flint import acb_mat, arb, arb_mat, ctx, fmpq, fmpz_mat

FLOAT_LIMIT = 1e12  # A float SVD resolves condition numbers up to here to three digits.
LEAST_SINGULAR_VALUE = 1e-20  # Any less is just as dependent.
SURELY_FAR = 1e4  # Spreads. Ten times the documented limit, since ridgecore's spread is a sample's.


def _precise_singular_values(columns, weights):
    """From the exact products."""
    weighted = fmpz_mat([list(each * weights) for each in columns])
    gram = (weighted * fmpz_mat([list(each) for each in columns]).transpose()).tolist()
    with ctx.workprec(400):
        lengths = [arb(row[k]).sqrt() for k, row in enumerate(gram)]
        scaled = [
            [(value / (a * b)).mid() for value, b in zip(row, lengths, strict=True)]
            for row, a in zip(gram, lengths, strict=True)
        ]
        squares = acb_mat(arb_mat(scaled)).eig(algorithm="approx")
    return np.sqrt(sorted((abs(float(each.real.mid())) for each in squares), reverse=True))


def conditions_of(columns, weights, rank, is_precise=True):
    """For each rank up to this one, the condition number of the scaled columns cut to it.

    The columns and the weights are integers. Only precise ones are right beyond `FLOAT_LIMIT`.
    """
    columns = [each for each in columns if each.any()]
    if not columns:
        return np.ones(0)
    root = np.sqrt((weights / max(weights)).astype(float))
    scaled = [root * (each / max(abs(each))).astype(float) for each in columns]
    singular = np.linalg.svd([each / math.hypot(*each) for each in scaled], compute_uv=False)
    if is_precise and singular[0] > FLOAT_LIMIT * singular[:rank].min(initial=1):
        singular = _precise_singular_values(columns, weights)
    return singular[0] / np.maximum(singular[:rank], LEAST_SINGULAR_VALUE)


def _remoteness(column):
    """Each value's distance from the median of the distinct ones, in spreads; 0 unless far."""
    values = np.unique(column)
    if len(values) < 3:
        return np.zeros(len(column))
    centre = values[len(values) // 2]
    spread = np.sort(np.abs(values - centre))[(len(values) - 1) // 2]
    distances = np.abs(column - centre) / spread
    return np.where(distances > SURELY_FAR, distances, 0)


def far_nodes(X, medians):
    """The first two nodes of each variable, as docs/method.md gives them. None if none is far."""
    remoteness = np.column_stack([_remoteness(column) for column in X.astype(float).T])
    if not remoteness.any():
        return None
    rows, most, nodes = remoteness.argmax(axis=0), remoteness.max(axis=0), []
    for v, median in enumerate(medians):
        others = np.where(remoteness[rows, v] == 0, most, 0)
        first = rational(X[rows[others.argmax()], v]) if others.any() else median
        nodes.append([first, rational(X[rows[v], v]) if most[v] else median])
    return nodes


def terms_on_nodes(X, terms, nodes, medians):
    """Columns of integers, each in some unit of its own. The later nodes are the medians."""
    X = np.vectorize(rational, otypes=[object])(X)
    products = {(): np.full(len(X), fmpq(1))}
    for term in terms[1:]:
        v, earlier = term[-1], term.count(term[-1]) - 1
        products[term] = products[term[:-1]] * (X[:, v] - [*nodes[v], medians[v]][min(earlier, 2)])
    units = [math.lcm(*(int(value.q) for value in column)) for column in products.values()]
    pairs = zip(products.values(), units, strict=True)
    return [np.array([int((value * unit).p) for value in each], object) for each, unit in pairs]
