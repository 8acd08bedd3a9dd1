"""The headline kernels beside the machine's limit: reading the data, or multiplying it.

The limit is the longer of two times: reading at the rate of `x @ y` on 320 MB, and the
multiply-adds at the rate of a large matrix product. A point of a polynomial counts as 4 a term,
and a row of a linear fit as one for each pair among the constant, the columns and y.
"""

from functools import cache, partial

import numpy as np

from . import data, ours
from .harness import Timing, cost, measure, within

POLYNOMIAL_GOAL = 1.2
SIDE = 3000  # Of a matrix product that is large enough to run at its full rate.


@cache
def peak_rate():
    """Multiply-adds a second on all cores."""
    a, b, out = np.ones((3, SIDE, SIDE))
    return SIDE**3 / cost("", lambda: np.matmul(a, b, out=out)).seconds


@cache
def read_rate():
    """Bytes a second, in an inner product."""
    x, y = data.curve(2 * 10**7)
    return (x.nbytes + y.nbytes) / cost("", lambda: x @ y).seconds


def beside_limit(fit, arrays, multiply_adds, goal):
    reading = sum(each.nbytes for each in arrays) / read_rate()
    limits = (
        Timing(f"reading at {read_rate() / 1e9:.0f} GB/s", reading, None),
        Timing(
            f"multiply-adds at {peak_rate() / 1e9:.0f}·10⁹/s", multiply_adds / peak_rate(), None
        ),
    )
    return within(measure(fit), max(limits, key=lambda limit: limit.seconds), goal)


def polynomial(degree, bench):
    x, y = data.curve(10**7)
    work = 4 * (degree + 1) * len(x)
    yield beside_limit(ours.polynomial(x, y, degree), (x, y), work, POLYNOMIAL_GOAL)


def linear(n, columns, order, dtype, bench):
    X, y = data.table(n, columns, order, dtype)
    work = n * (columns + 2) * (columns + 3) / 2
    goal = 1.8 if 8 <= columns <= 32 else 1.3  # There, both limits bind at once.
    yield beside_limit(ours.linear(X, y, 1.0), (X, y), work, goal)


SHAPES = {
    "10⁷ × 4": (10**7, 4),
    "10⁷ × 7": (10**7, 7),
    "2·10⁶ × 16": (2 * 10**6, 16),
    "2·10⁶ × 21": (2 * 10**6, 21),
    "10⁶ × 64": (10**6, 64),
    "5·10⁵ × 101": (5 * 10**5, 101),
    "2·10⁵ × 256": (2 * 10**5, 256),
    "5·10⁴ × 1000": (5 * 10**4, 1000),
}
LAYOUTS = {
    "C order": ("C", np.float64),
    "F order": ("F", np.float64),
    "C order, float32": ("C", np.float32),
    "F order, float32": ("F", np.float32),
}
CASES = {
    **{f"10⁷ points, degree {degree}": partial(polynomial, degree) for degree in (3, 9, 20)},
    **{
        f"{label}, {name}": partial(linear, *shape, *layout)
        for label, shape in SHAPES.items()
        for name, layout in LAYOUTS.items()
    },
}
