"""Single linear and surface fits. `alpha` is 1, or 0 beside `lstsq`.

The memory target is 32 MB and eight copies of AᵀA.
"""

from functools import partial
from importlib.util import find_spec

from . import data, ours, peers
from .harness import cost, extra_memory, faster, measure, under, within
from .report import MB

ALPHA = 1.0
GRAM_COPIES = 8

# Rows, columns, times as fast as any library, and at most how many times as long as X.T @ X.
SHAPES = {
    "10⁷ × 4": (10**7, 4, 4, None),
    "2·10⁶ × 16": (2 * 10**6, 16, 4, 1),
    "10⁶ × 64": (10**6, 64, 3, 1),
    "2·10⁵ × 256": (2 * 10**5, 256, 2, 1.2),
    "5·10⁴ × 1000": (5 * 10**4, 1000, 1, 1.2),
    "200 × 50,000": (200, 50_000, 1, None),
}


def ridge(n, columns, factor, grams, order, bench):
    X, y = data.table(n, columns, order)
    us = measure(ours.linear(X, y, ALPHA))
    libraries = [peers.sklearn_ridge]
    if n > columns:  # The others form XᵀX, which is 20 GB at 50,000 columns.
        libraries.append(peers.polars_ridge)
        if find_spec("daal4py"):  # It is built for x86-64 only.
            libraries.append(peers.daal_ridge)
        yield within(us, cost("`X.T @ X`", lambda: X.T @ X), grams)
    else:
        yield within(us, cost("`X @ X.T`", lambda: X @ X.T), grams)
    yield from bench.faster(us, factor, *(library(X, y, ALPHA) for library in libraries))


def dependent(kind, n, columns, bench):
    X, y = data.table(n, columns)
    plain = measure(ours.linear(X, y, ALPHA))._replace(name="the plain case")
    yield within(measure(ours.linear(data.DEPENDENT[kind](X), y, ALPHA)), plain, 2)


def surface(variables, degree, order, bench):
    X, y = data.table(10**6, variables, order)
    us = measure(ours.surface(X, y, degree, ALPHA))
    yield from bench.faster(us, 15, peers.sklearn_polynomial(X, y, degree, ALPHA))


def small(order, bench):
    X, y = data.table(100, 5, order)
    us = measure(ours.linear(X, y, 0.0))
    yield faster(us, measure(peers.numpy_lstsq(X, y), us.answer), 2)


def on_table(shape, degree):
    X, y = data.table(*shape)
    return ours.linear(X, y, ALPHA) if degree == 1 else ours.surface(X, y, degree, ALPHA)


def memory(shape, degree, terms, bench):
    yield under(extra_memory(on_table, shape, degree), 32 + GRAM_COPIES * 8 * terms**2 / MB)


IN_BOTH_ORDERS = {
    **{label: partial(ridge, *shape) for label, shape in SHAPES.items()},
    "surface, 10⁶ × 2, degree 5": partial(surface, 2, 5),
    "surface, 10⁶ × 5, degree 3": partial(surface, 5, 3),
    "100 × 5": small,
}
CASES = {
    **{
        f"{label}, {order} order": partial(case, order)
        for label, case in IN_BOTH_ORDERS.items()
        for order in "CF"
    },
    **{
        f"{label}, {kind}": partial(dependent, kind, *SHAPES[label][:2])
        for label in ("2·10⁶ × 16", "10⁶ × 64", "2·10⁵ × 256", "5·10⁴ × 1000")
        for kind in data.DEPENDENT
    },
    "extra memory, 10⁶ × 16": partial(memory, (10**6, 16), 1, 17),
    "extra memory, 10⁷ × 16": partial(memory, (10**7, 16), 1, 17),
    "extra memory, 10⁶ × 64, float32, F order": partial(memory, (10**6, 64, "F", "f4"), 1, 65),
    "extra memory, 5·10⁴ × 1000": partial(memory, (5 * 10**4, 1000), 1, 1001),
    "extra memory, surface, 10⁶ × 5, degree 3": partial(memory, (10**6, 5), 3, 56),
}
