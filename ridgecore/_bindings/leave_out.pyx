"""Leave-one-out errors for the fits of a batch."""

import numpy as np

from libc.stdint cimport int64_t

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, doubles, flags, indices, require
from ridgecore._bindings.loop cimport Fits, Turn, fits_of, for_each_fit
from ridgecore._bindings.records cimport Summaries
from ridgecore._kernels.types cimport Column, Level, Rows
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport take
from ridgecore._passes.leave_out cimport Shrinkage, left_out_cost, sum_left_out_errors
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.series cimport Batch, rows_of
from ridgecore._summary.record cimport Summary, has_rows
from ridgecore._summary.records cimport Records


cdef double LEAST_FLOOR = 1e-280  # Once g underflows, every row must be refitted.


cdef struct Request:
    const Batch* batch
    const Records* records
    const int64_t* fits
    Shrinkage first  # That of each further fit follows it in memory.
    const int64_t* vectors_of
    const Level* levels
    const char* interpolated
    double* out


cdef Shrinkage shrinkage_of(const Request* request, Py_ssize_t item) noexcept nogil:
    cdef Shrinkage fit = request.first
    fit.vectors += request.vectors_of[item] * fit.depth * request.records.terms.size
    fit.p += item * fit.depth
    fit.g += item * fit.alphas * fit.depth
    fit.gp += item * fit.alphas * fit.depth
    fit.floor += item * fit.alphas
    fit.level = request.levels[item]
    fit.interpolated = request.interpolated[item]
    return fit


cdef Outcome score_fit(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const Request* request = <const Request*>turn.context
    cdef Py_ssize_t variables = summary.basis.terms.variables
    cdef Column* columns = <Column*>take(turn.space, variables + 2, sizeof(Column))
    if turn.space.failed or not has_rows(summary):
        return Outcome.DONE
    cdef Rows rows = rows_of(request.batch, request.fits[turn.item], columns)
    cdef Shrinkage fit = shrinkage_of(request, turn.item)
    cdef double* out = request.out + turn.item * (fit.alphas + 1 + fit.depth)
    read_from_origins(&summary.basis, columns)
    return sum_left_out_errors(&rows, summary, &fit, out, turn.runner, turn.space)


def leave_one_out(
    Data data not None, fits, Summaries summaries not None, vectors, vectors_of, p, g, levels,
    interpolated, pool,
):
    """For the data's listed fits: each alpha's sum of squared errors, and the rows left out of it.

    Those are padded with -1. `levels` holds the shift and the scale of y that p refers to.
    """
    count, alphas, depth = g.shape
    data.check(summaries.records.terms, 1)
    require(count == len(summaries), "a spectrum for each fit")
    gp = g * p[:, None]
    floor = np.where(interpolated[:, None], np.maximum(g.max(axis=2), LEAST_FLOOR), 1.0)
    out = np.zeros((count, alphas + 1 + depth))
    cdef Shrinkage first = Shrinkage(
        depth=depth,
        alphas=alphas,
        vectors=doubles(vectors, len(vectors) * depth * summaries.model.size),
        p=doubles(p, count * depth),
        g=doubles(g, count * alphas * depth),
        gp=doubles(gp, count * alphas * depth),
        floor=doubles(floor, count * alphas),
        level=Level(0, 1),
        interpolated=False,
    )
    cdef Request request = Request(
        batch=&data.batch,
        records=&summaries.records,
        fits=indices(fits, count, data.batch.groups * data.batch.series),
        first=first,
        vectors_of=indices(vectors_of, count, len(vectors)),
        levels=<Level*>doubles(levels, 2 * count),
        interpolated=flags(interpolated, count),
        out=<double*>address(out),
    )
    cdef double rows = data.batch.rows.count / <double>data.batch.groups
    cdef double cost = 5000 + rows * left_out_cost(&first, summaries.model.size)
    cdef Fits each = fits_of(summaries, None, 1)
    each.items.cost = cost
    each.items.one_by_one = cost > 2e7
    for_each_fit(score_fit, &request, each, pool)
    listed = np.arange(depth) < out[:, alphas, None]
    return out[:, :alphas], np.where(listed, out[:, alphas + 1 :], -1).astype(np.int64)
