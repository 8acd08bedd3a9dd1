"""Leave-one-out errors for the fits of a batch."""

import numpy as np

from libc.stdint cimport int64_t

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, doubles, indices
from ridgecore._bindings.loop cimport Fits, Turn, fits_of, for_each_fit
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.spectrum cimport Spectrum
from ridgecore._kernels.types cimport Column, Matrix, Rows
from ridgecore._numerics.dense cimport nth_matrix
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport take
from ridgecore._passes.leave_out cimport Shrinkage, left_out_cost, shrinkage_of, sum_left_out_errors
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.series cimport Batch, rows_of
from ridgecore._solvers.scores cimport Components
from ridgecore._summary.record cimport Summary, has_rows


cdef struct LeavingOut:
    const Batch* batch
    const int64_t* fits  # In the batch.
    const Components* components
    const int64_t* design_of
    Matrix vectors  # Of the first design.
    const double* alphas
    Py_ssize_t count  # Of each fit's alphas.
    double* out


cdef Outcome leave_out_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const LeavingOut* task = <const LeavingOut*>turn.context
    cdef Py_ssize_t item = turn.item, variables = summary.basis.terms.variables
    cdef Column* columns = <Column*>take(turn.space, variables + 2, sizeof(Column))
    cdef Shrinkage fit = shrinkage_of(
        task.components + item, nth_matrix(task.vectors, task.design_of[item]).data,
        task.alphas + item * task.count, task.count, turn.space,
    )
    if turn.space.failed or not has_rows(summary):
        return Outcome.DONE
    cdef Rows rows = rows_of(task.batch, task.fits[item], columns)
    cdef double* out = task.out + item * (fit.alphas + 1 + fit.depth)
    read_from_origins(&summary.basis, columns)
    return sum_left_out_errors(&rows, summary, &fit, out, turn.runner, turn.space)


def leave_one_out(Data data not None, listed, Spectrum spectrum not None, vectors, alphas, pool):
    """For the data's listed fits: each alpha's sum of squared errors, and the rows left out of it.

    Those are padded with -1. `vectors` has the working coefficients of each singular vector.
    """
    cdef Summaries summaries = spectrum.summaries
    cdef Py_ssize_t count = alphas.shape[1], depth = summaries.stride, size = summaries.model.size
    data.check(summaries.records.terms, 1)
    out = np.zeros((len(summaries), count + 1 + depth))
    cdef double* first = doubles(vectors, len(spectrum.designs) * depth * size)
    cdef LeavingOut task = LeavingOut(
        batch=&data.batch,
        fits=indices(listed, len(summaries), data.batch.groups * data.batch.series),
        components=spectrum.components,
        design_of=<int64_t*>address(spectrum.of_fit),
        vectors=Matrix(data=first, rows=size, columns=depth, stride=size),
        alphas=spectrum.alphas_of(alphas),
        count=count,
        out=<double*>address(out),
    )
    cdef double rows = data.batch.rows.count / <double>data.batch.groups
    cdef Fits fits = fits_of(summaries, None, 1)
    fits.items.cost = 5000 + rows * left_out_cost(depth, count, size)
    fits.items.one_by_one = fits.items.cost > 2e7
    for_each_fit(leave_out_step, &task, fits, pool)
    noted = np.arange(depth) < out[:, count, None]
    return out[:, :count], np.where(noted, out[:, count + 1 :], -1).astype(np.int64)
