"""Single polynomial fits, of 10⁷ points unless stated: speed, memory and correct digits.

Offset x is one day of Unix time, and the outlier is a single x of 1,000.
"""

import math
from functools import cache, partial
from typing import NamedTuple

import numpy as np

import ridgecore as rc

from . import data, ours, peers, report
from .harness import (
    Contender,
    Row,
    cost,
    difference,
    extra_memory,
    faster,
    faster_than_all,
    measure,
    resolve,
    timed,
    under,
    within,
)

N = 10**7
DEGREE = 9
LIBRARIES = (
    peers.numpy_polyfit,
    peers.numpy_polynomial,
    peers.sklearn_polynomial,
    peers.polars_polynomial,
)
PLACEMENTS = ("uniform", "Unix time", "outlier")

uniform = cache(partial(data.curve, N))


@cache
def our_time(degree):
    return measure(ours.polynomial(*uniform(), degree))


@cache
def peer_time(adapter, degree):
    return measure(adapter(*uniform(), degree), our_time(degree).answer)


def plain(degree, reads, bench):
    x, y = uniform()
    us = our_time(degree)
    yield within(us, cost("`x @ y`", lambda: x @ y), reads)
    if not bench.skip_peers:
        timings = [peer_time(adapter, degree) for adapter in LIBRARIES]
        fastest, *others = faster_than_all(us, 15, timings)
        yield fastest
        yield faster(us, timings[0], 200)
        yield from (row for row in others if not row.peer.startswith(timings[0].name))


def with_nan(x, y):
    gaps = np.random.default_rng(1).random(len(y)) < 0.01
    return x, np.where(gaps, np.nan, y), {"nan_policy": "omit"}


VARIATIONS = {
    "weights": lambda x, y: (x, y, {"sample_weight": np.random.default_rng(1).uniform(1, 2, N)}),
    "float32": lambda x, y: (x.astype(np.float32), y.astype(np.float32), {}),
    "strided": lambda x, y: (*np.column_stack([x, y]).T, {}),
    "sorted x": lambda x, y: (*data.curve(N, "sorted"), {}),
    "offset x": lambda x, y: (*data.curve(N, "Unix time"), {}),
    "1% NaN omitted": with_nan,
    "noise-free y": lambda x, y: (x, 1 + x * (2 - x * x), {}),
}


def varied(variation, degree, bench):
    x, y, options = VARIATIONS[variation](*uniform())
    us = measure(ours.polynomial(x, y, degree, **options))
    yield within(us, our_time(degree)._replace(name="the plain case"), 2.5)


def spread(kind, bench):
    x, y = data.curve(N, kind)
    us = measure(ours.polynomial(x, y, DEGREE))
    yield within(us, our_time(DEGREE)._replace(name="the plain case"), 2.5)
    yield from bench.faster(us, 60, peers.numpy_polyfit(x, y, DEGREE))


def our_polyfit(x, y, degree):
    return Contender("ridgecore", [lambda: peers.fitted(rc.polyfit(x, y, degree)[::-1], x)])


def small(adapter, bench):
    x, y = data.curve(100)
    us = measure(adapter(x, y, 3))
    yield faster(us, measure(peers.numpy_polyfit(x, y, 3), us.answer), 3)


def predict(bench):
    x, y = uniform()
    fit = rc.fit_polynomial(x, y, DEGREE)
    coef = fit.coef[::-1]
    us = timed(lambda: fit.predict(x))
    yield from bench.faster(us, 8, Contender("numpy.polyval", [lambda: np.polyval(coef, x)]))


def on_curve(adapter, n, dtype=np.float64):
    return adapter(*data.curve(n, dtype=dtype), DEGREE)


def memory(n, dtype, bench):
    yield under(extra_memory(on_curve, ours.polynomial, n, dtype), 16)


class Profile(NamedTuple):
    name: str
    seconds: float
    bytes: float
    digits: list[float]  # For each of the placements.

    def cells(self):
        digits = (f"{count:.1f}" for count in self.digits)
        return report.seconds(self.seconds), report.megabytes(self.bytes), *digits


@cache
def exact_fitted_values(kind):
    """Solve the normal equations in rational numbers, and round only the fitted values."""
    from flint import fmpq, fmpq_mat

    x, y = (
        [fmpq(*value.as_integer_ratio()) for value in values.tolist()]
        for values in data.curve(peers.PROBE, kind)
    )
    terms = fmpq_mat([[value**k for k in range(DEGREE + 1)] for value in x])
    coef = (terms.transpose() * terms).solve(terms.transpose() * fmpq_mat(len(y), 1, y))
    return np.array([int(value.p) / int(value.q) for value in (terms * coef).entries()])


def correct_digits(adapter, kind):
    """The digits of the worst fitted value, with the contender's most accurate setting."""
    error = 1.0
    for call in adapter(*data.curve(peers.PROBE, kind), DEGREE).calls:
        try:
            error = min(error, difference(resolve(call()), exact_fitted_values(kind)))
        except np.linalg.LinAlgError:
            continue
    return abs(math.log10(max(error, 1e-16)))


def profile(adapter):
    timing = our_time(DEGREE) if adapter is ours.polynomial else peer_time(adapter, DEGREE)
    usage = extra_memory(on_curve, adapter, N, setting=timing.setting)
    digits = [correct_digits(adapter, kind) for kind in PLACEMENTS]
    return Profile(timing.name, timing.seconds, usage.bytes, digits)


def profiles():
    return [profile(adapter) for adapter in (ours.polynomial, *LIBRARIES, peers.numba_power_sums)]


def side_by_side(bench):
    if not bench.skip_peers:
        us, *others = profiles()
        yield from (Row(", ".join(us.cells()), p.name, ", ".join(p.cells())) for p in others)


CASES = {
    **{
        f"10⁷ points, degree {degree}": partial(plain, degree, reads)
        for degree, reads in {3: 1.5, 9: 3, 20: 7}.items()
    },
    **{
        f"{variation}, degree {degree}": partial(varied, variation, degree)
        for variation in VARIATIONS
        for degree in (3, 9, 20)
    },
    **{
        f"{kind} x, degree {DEGREE}": partial(spread, kind)
        for kind in ("normal", "lognormal", "outlier")
    },
    "100 points, degree 3, `polyfit`": partial(small, our_polyfit),
    "100 points, degree 3, `fit_polynomial`": partial(small, ours.polynomial),
    f"`predict`, 10⁷ points, degree {DEGREE}": predict,
    **{
        f"extra memory, {label} points, {dtype}": partial(memory, n, dtype)
        for label, n in {"10⁷": N, "10⁸": 10 * N}.items()
        for dtype in ("float64", "float32")
    },
    f"side by side: time, memory, and digits on {', '.join(PLACEMENTS)} x": side_by_side,
}
