"""Accumulators and Dask arrays.

Dask runs on its threaded scheduler with the blocks in memory. `lstsq` gets its terms expanded.
xarray's `polyfit` fits each series of a cube by itself unless `skipna=False`, so both are shown.
"""

from functools import partial

import numpy as np

import ridgecore as rc

from . import data, ours, peers
from .harness import (
    TOLERANCE,
    Row,
    contender,
    difference,
    extra_memory,
    measure,
    under,
    within,
)
from .report import megabytes, seconds

N = 10**7
CHUNK = 10**6
DEGREE = 9
UPDATES = 2**32 // CHUNK + 1
CUBE = (800, 360, 720)  # Times, latitudes and longitudes: 1.7 GB.
TILE = (800, 90, 90)


def split(x, y, rows):
    return [(x[i : i + rows], y[i : i + rows]) for i in range(0, len(y), rows)]


def accumulate(accumulator, chunks):
    for x, y in chunks:
        accumulator.update(x, y)
    return accumulator.solve()


@contender("ridgecore")
def our_stream(create, x, y, rows):
    chunks = split(x, y, rows)
    yield lambda: ours.fitted(accumulate(create(), chunks), x)


def polynomial_accumulator():
    return rc.PolynomialAccumulator(DEGREE)


@contender("`np.vander` and `V.T @ V`")
def numpy_stream(x, y, rows):
    chunks = split(x, y, rows)

    def call():
        gram, products = np.zeros((DEGREE + 1, DEGREE + 1)), np.zeros(DEGREE + 1)
        for x_part, y_part in chunks:
            V = np.vander(x_part, DEGREE + 1, increasing=True)
            gram += V.T @ V
            products += y_part @ V
        return peers.fitted(np.linalg.solve(gram, products), x)

    yield call


def in_blocks(array, rows):
    import dask.array as da

    return da.from_array(array, (rows, *array.shape[1:]), name=False).persist()


@contender("ridgecore")
def our_dask(x, y):
    blocks = in_blocks(x, CHUNK), in_blocks(y, CHUNK)
    yield lambda: ours.fitted(rc.fit_polynomial(*blocks, DEGREE), x)


@contender("dask.array.linalg.lstsq")
def dask_lstsq(x, y):
    import dask.array as da
    from threadpoolctl import threadpool_limits

    def call(terms, target):
        with threadpool_limits(1):  # Dask already has a thread on every core.
            return peers.fitted(da.linalg.lstsq(terms, target)[0].compute(), x)

    V = np.vander(x, DEGREE + 1, increasing=True)
    for rows in (CHUNK, CHUNK // 10):
        yield partial(call, in_blocks(V, rows), in_blocks(y, rows))


def lazy_cube():
    """Noise in blocks that are already in memory, so that reading them costs nothing."""
    import dask.array as da
    import xarray

    values = da.random.default_rng(0).random(CUBE, chunks=TILE).persist()
    return xarray.DataArray(values, {"time": np.linspace(-1, 1, CUBE[0])}, ("time", "lat", "lon"))


@contender("ridgecore")
def our_cube(labelled):
    cube = lazy_cube()
    x, y = (cube.time, cube) if labelled else (cube.time.values, cube.data)
    yield lambda: rc.fit_polynomial(x, y, 2).coef


def xarray_cube(**options):
    from threadpoolctl import threadpool_limits

    cube = lazy_cube()

    def call():
        with threadpool_limits(1):
            coefficients = cube.polyfit("time", 2, **options).polyfit_coefficients.values
        return np.moveaxis(coefficients[::-1], 0, -1)

    yield call


@contender("xarray polyfit")
def xarray_default():
    yield from xarray_cube()


@contender("xarray polyfit, `skipna=False`")
def xarray_without_gaps():
    yield from xarray_cube(skipna=False)


def large_chunks(us, in_memory):
    yield within(measure(us), measure(in_memory)._replace(name="the fit in memory"), 1.25)


def polynomial_chunks(bench):
    x, y = data.curve(N)
    return large_chunks(
        our_stream(polynomial_accumulator, x, y, CHUNK), ours.polynomial(x, y, DEGREE)
    )


def linear_chunks(bench):
    X, y = data.table(N, 4)
    return large_chunks(our_stream(rc.LinearAccumulator, X, y, CHUNK), ours.linear(X, y, 0.0))


def small_chunks(bench):
    x, y = data.curve(CHUNK)
    us = measure(our_stream(polynomial_accumulator, x, y, 1000))
    yield from bench.faster(us, 3, numpy_stream(x, y, 1000))


def dask_arrays(bench):
    x, y = data.curve(N)
    yield from bench.faster(measure(our_dask(x, y)), 10, dask_lstsq(x, y))


def dask_cube(labelled, bench):
    us, usage = measure(our_cube(labelled)), extra_memory(our_cube, labelled)
    if bench.skip_peers:
        yield from (Row(seconds(us.seconds)), Row(megabytes(usage.bytes)))
        return
    for peer in (xarray_without_gaps, xarray_default):
        yield from bench.faster(us, 5, peer())
        theirs = extra_memory(peer).bytes
        row = Row(megabytes(usage.bytes), peer().name, megabytes(theirs), target="no more memory")
        yield row if np.isnan(theirs) else row._replace(met=usage.bytes <= theirs)


@contender("ridgecore")
def repeated_chunk():
    """Feed one chunk over and over, which must give the fit of that chunk."""
    x, y = data.curve(CHUNK)

    def call():
        fit = accumulate(polynomial_accumulator(), [(x, y)] * UPDATES)
        return lambda: (fit.n_samples, difference(fit.coef, np.polyfit(x, y, DEGREE)[::-1]))

    yield call


def long_stream(bench):
    usage = extra_memory(repeated_chunk)
    rows, error = usage.answer
    yield Row(
        f"{rows:,} rows in {seconds(usage.seconds)}",
        target="the right count and fit",
        met=rows == UPDATES * CHUNK and error < TOLERANCE,
    )
    yield under(usage, 16)


CASES = {
    "10⁷ points in chunks of 10⁶, degree 9": polynomial_chunks,
    "10⁷ × 4 in chunks of 10⁶": linear_chunks,
    "10⁶ points in chunks of 10³, degree 9": small_chunks,
    "Dask, 10⁷ points, degree 9": dask_arrays,
    "Dask cube of 1.7 GB in 32 tiles, degree 2": partial(dask_cube, False),
    "Dask cube of 1.7 GB in 32 tiles, in a DataArray": partial(dask_cube, True),
    "one accumulator past 2³² rows, degree 9": long_stream,
}
