"""Many fits in one call. Every contender answers with coefficients of shape (fits, terms).

The memory target is the size of the results (the pickled fit and the array that `coef` returns)
plus 16 MB, and 8 bytes a row for shuffled groups.
"""

import pickle
from functools import partial

import numpy as np

import ridgecore as rc

from . import data, peers
from .harness import Contender, contender, cost, extra_memory, faster, measure, under, within
from .report import MB

LONG = (20_000, 1000)
SHORT = (10**6, 12)
GROUPED = (10**7, 10**5)
LOOPED = 100  # The Python loop fits one series in this many, and its time is scaled up.
WORKSPACE = 16  # Megabytes allowed beyond the results and the index, as for a single fit.
AXES = {"samples first": 0, "samples last": 1}


@contender("ridgecore")
def ours(x, y, degree, **options):
    yield lambda: rc.fit_polynomial(x, y, degree, **options).coef


@contender("numpy.polyfit")
def numpy_polyfit(x, y, degree, axis):
    yield lambda: np.polyfit(x, y.T if axis else y, degree)[::-1].T


@contender("`pinv(V) @ Y`")
def pseudoinverse(x, y, degree, axis):
    def inverse():
        return np.linalg.pinv(np.vander(x, degree + 1, increasing=True))

    columns = y.T if axis else y
    yield lambda: (inverse() @ columns).T
    yield lambda: columns.T @ inverse().T


@contender("xarray polyfit")
def xarray_polyfit(x, y, degree, axis):
    import xarray

    cube = xarray.DataArray(y, {"x": x}, ("series", "x") if axis else ("x", "series"))
    yield lambda: cube.polyfit("x", degree, skipna=True).polyfit_coefficients.values[::-1].T


@contender(f"numpy.polyfit in a loop (1/{LOOPED} of it, scaled)", scale=LOOPED)
def numpy_loop(x, y, degree, axis):
    x, y = (np.moveaxis(values, axis, 1)[::LOOPED].copy() for values in (x, y))
    yield lambda: np.array([np.polyfit(*pair, degree)[::-1] for pair in zip(x, y, strict=True)])


@contender("polars-ds")
def polars_groups(x, y, degree, labels, shuffled):
    import polars as pl

    frame = pl.DataFrame({"x": x, "y": y, "label": labels})
    powers = peers.polars_powers(degree)
    rows = (frame if shuffled else frame.set_sorted("label")).lazy().with_columns(powers)

    def call(query, engine):
        fits = rows.group_by("label").agg(query).collect(engine=engine)
        return lambda: np.roll(fits.sort("label")["coef"].to_list(), 1, axis=1)

    (query,) = peers.polars_queries([power.meta.output_name() for power in powers], solvers=["qr"])
    for engine in ("streaming", "in-memory"):
        yield partial(call, query, engine)


@contender("NumPy's normal equations")
def numpy_normal(x, y, degree, axis):
    x, y = (np.ascontiguousarray(np.moveaxis(values, axis, 1)) for values in (x, y))

    def call():
        terms = np.ones((len(x), degree + 1, x.shape[1]))
        for k in range(degree):
            np.multiply(terms[:, k], x, out=terms[:, k + 1])
        return np.linalg.solve(terms @ terms.transpose(0, 2, 1), terms @ y[..., None])[..., 0]

    yield call


def shared_x(axis, bench):
    x, y = data.series(*LONG, axis)
    us = measure(ours(x, y, 3, axis=axis))
    yield faster(us, measure(pseudoinverse(x, y, 3, axis), us.answer), 1)
    yield from bench.faster(us, 20, numpy_polyfit(x, y, 3, axis))


def gaps(axis, bench):
    clean = measure(ours(*data.series(*LONG, axis), 3, axis=axis))
    x, y = data.series(*LONG, axis, missing=0.05)
    us = measure(ours(x, y, 3, axis=axis, nan_policy="omit"))
    yield within(us, clean._replace(name="the clean case"), 3)
    yield from bench.faster(us, 40, xarray_polyfit(x, y, 3, axis))


def own_x(axis, bench):
    x, y = data.series(*SHORT, axis, own_x=True)
    us = measure(ours(x, y, 2, axis=axis))
    normal = measure(numpy_normal(x, y, 2, axis), us.answer)
    yield faster(us, normal, 10)
    with_stderr = cost("", lambda: rc.fit_polynomial(x, y, 2, axis=axis).stderr)
    yield faster(with_stderr, normal._replace(name=f"{normal.name}; ours with `stderr`"), 5)
    us = us._replace(answer=us.answer[::LOOPED])
    yield from bench.faster(us, 50, numpy_loop(x, y, 2, axis))


def groups(shuffled, bench):
    x, y, labels = data.grouped(*GROUPED, shuffled)
    us = measure(ours(x, y, 2, groups=labels))
    yield from bench.faster(us, 5 if shuffled else 20, polars_groups(x, y, 2, labels, shuffled))


def lines(size, shuffled, factor, bench):
    """A line for each group of about this many rows."""
    x, y, labels = data.grouped(GROUPED[0], GROUPED[0] // size, shuffled)
    labels = np.unique(labels, return_inverse=True)[1]
    sums = cost(
        "five `np.bincount` sums",
        lambda: [np.bincount(labels, each) for each in (None, x, y, x * x, x * y)],
    )
    yield faster(measure(ours(x, y, 1, groups=labels)), sums, factor)
    fit = rc.fit_polynomial(x, y, 1, groups=labels)
    intercept, slope = fit.coef.T.copy()
    indexing = cost("`predict`; indexing `coef`", lambda: intercept[labels] + slope[labels] * x)
    yield faster(cost("", lambda: fit.predict(x, groups=labels)), indexing, 1)


def weighed(x, y, degree, **options):
    """A fit whose answer is the size of its results."""

    def call():
        fit = rc.fit_polynomial(x, y, degree, **options)
        coef = fit.coef
        return lambda: len(pickle.dumps(fit)) + coef.nbytes

    return Contender("ridgecore", [call])


def weighed_gaps(axis):
    return weighed(*data.series(*LONG, axis, missing=0.05), 3, axis=axis, nan_policy="omit")


def weighed_own_x(axis):
    return weighed(*data.series(*SHORT, axis, own_x=True), 2, axis=axis)


def weighed_groups(shuffled):
    x, y, labels = data.grouped(*GROUPED, shuffled)
    return weighed(x, y, 2, groups=labels)


def memory(build, argument, bench, index=0):
    usage = extra_memory(build, argument)
    yield under(usage, (usage.answer + index) / MB + WORKSPACE)


CASES = {
    **{
        f"{label}, {layout}": partial(case, axis)
        for label, case in {
            "20,000 series × 1,000, degree 3": shared_x,
            "20,000 series × 1,000, 5% NaN": gaps,
            "10⁶ series × 12, own x, degree 2": own_x,
            "extra memory, 5% NaN": partial(memory, weighed_gaps),
            "extra memory, own x": partial(memory, weighed_own_x),
        }.items()
        for layout, axis in AXES.items()
    },
    "10⁷ rows in 10⁵ groups, degree 2, sorted": partial(groups, False),
    "10⁷ rows in 10⁵ groups, degree 2, shuffled": partial(groups, True),
    "10⁷ rows in groups of 10, lines, sorted": partial(lines, 10, False, 2),
    "10⁷ rows in groups of 100, lines, sorted": partial(lines, 100, False, 8),
    "10⁷ rows in groups of 10, lines, shuffled": partial(lines, 10, True, 0.5),
    "10⁷ rows in groups of 100, lines, shuffled": partial(lines, 100, True, 1),
    "extra memory, sorted groups": partial(memory, weighed_groups, False),
    "extra memory, shuffled groups": partial(memory, weighed_groups, True, index=8 * GROUPED[0]),
}
