"""Leave-one-out errors for the fits of a batch."""

import numpy as np

from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ridgecore._bindings.arrays cimport Data
from ridgecore._bindings.buffers cimport address, doubles, first_matrix, indices, require
from ridgecore._bindings.loop cimport Fits, Turn, fits_of, for_each_fit
from ridgecore._bindings.records cimport Summaries
from ridgecore._bindings.spectrum cimport Spectrum
from ridgecore._kernels.types cimport Column, Matrix, Rows
from ridgecore._numerics.dense cimport column, nth_matrix, part
from ridgecore._numerics.runner cimport Outcome
from ridgecore._numerics.workspace cimport Workspace, take
from ridgecore._passes.leave_out cimport (
    Shrinkage, left_out_cost, shrinkage_of, sum_left_out_errors, vectors_at_rows,
)
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.series cimport Batch, rows_of
from ridgecore._solvers.scores cimport Components
from ridgecore._summary.record cimport Form, Route, Summary, has_rows


cdef enum:
    RUN_PER_TERM = 4  # Fits on one design that hide the finding of each row's coordinates,
    RUN_VALUES = 1 << 22  # unless their components at all alphas would be more than this.


cdef struct LeavingOut:
    const Batch* batch
    const int64_t* fits  # In the batch.
    const Components* components
    const int64_t* design_of
    bint keeps_rows  # Each R is its rows, and needs no vectors.
    Matrix vectors  # Of the first design.
    Matrix alphas  # A column for each fit,
    Matrix out  # as here.


cdef Rows rows_of_run(
    const Batch* batch, const int64_t* fits, Py_ssize_t count, Workspace* space
) noexcept nogil:
    """Fits that share a design differ only in their targets. Valid unless the workspace fails."""
    cdef Py_ssize_t variables = batch.rows.variables, j
    cdef Column* columns = <Column*>take(space, variables + count, sizeof(Column))
    cdef Column* own = <Column*>take(space, variables + 2, sizeof(Column))
    cdef Rows rows = batch.rows
    if space.failed:
        return rows
    for j in range(count):
        rows = rows_of(batch, fits[j], own)
        columns[variables + j] = own[variables]
    memcpy(columns, own, variables * sizeof(Column))
    rows.columns = columns
    rows.targets = count
    return rows


cdef Outcome leave_out_step(const Turn* turn, Summary* summary) noexcept nogil:
    cdef const LeavingOut* task = <const LeavingOut*>turn.context
    cdef Py_ssize_t item = turn.item, count = summary.rotated.columns
    cdef const Components* y = task.components + item
    cdef Rows rows = rows_of_run(task.batch, task.fits + item, count, turn.space)
    if turn.space.failed or not has_rows(summary):
        return Outcome.DONE
    read_from_origins(&summary.basis, <Column*>rows.columns)
    cdef Matrix vectors
    if task.keeps_rows:
        vectors = vectors_at_rows(&rows, y.u, turn.space)
    else:
        vectors = nth_matrix(task.vectors, task.design_of[item])
    cdef Matrix alphas = part(task.alphas, 0, task.alphas.rows, item, count)
    cdef Shrinkage fit = shrinkage_of(y, vectors, task.keeps_rows, alphas, turn.space)
    if turn.space.failed:
        return Outcome.NO_MEMORY
    cdef double* out = column(task.out, item)
    return sum_left_out_errors(&rows, summary, &fit, out, turn.runner, turn.space)


def keeps_rows(Summaries summaries not None, Py_ssize_t count):
    """Whether each R is still this many rows of the data, centred and reflected."""
    head = summaries.head
    is_kept = (head("route") == <int>Route.KEPT_COLUMNS) & (head("form") == <int>Form.CENTRED_ROWS)
    return bool((is_kept & (head("height") == count) & (head("rounding") == 0)).all())


def leave_one_out(Data data not None, listed, Spectrum spectrum not None, vectors, alphas, pool):
    """For the data's listed fits: each alpha's sum of squared errors, and the rows left out of it.

    Those are padded with -1. `vectors` has the working coefficients of each singular vector,
    or is None where `keeps_rows` holds.
    """
    cdef Summaries summaries = spectrum.summaries
    cdef Py_ssize_t count = alphas.shape[1], depth = summaries.stride, size = summaries.model.size
    data.check(summaries.records.terms, 1)
    out = np.zeros((len(summaries), count + 1 + depth))
    cdef double* first = NULL
    if vectors is None:
        require(keeps_rows(summaries, data.batch.rows.count), "an R of all the rows")
    else:
        first = doubles(vectors, len(spectrum.designs) * depth * size)
    cdef LeavingOut task = LeavingOut(
        batch=&data.batch,
        fits=indices(listed, len(summaries), data.batch.groups * data.batch.series),
        components=spectrum.components,
        design_of=<int64_t*>address(spectrum.of_fit),
        keeps_rows=vectors is None,
        vectors=Matrix(data=first, rows=size, columns=depth, stride=size),
        alphas=Matrix(
            data=<double*>spectrum.alphas_of(alphas), rows=count, columns=len(out), stride=count
        ),
        out=first_matrix(out[None]),
    )
    cdef double rows = data.batch.rows.count / <double>data.batch.groups
    cdef Fits fits = fits_of(summaries, None, 1)
    fits.items.cost = 5000 + rows * left_out_cost(depth, count, size)
    if 2 * len(spectrum.designs) < len(out):
        fits.items.grain = min(RUN_PER_TERM * size, 1 + RUN_VALUES // (depth * count), len(out))
    fits.items.one_by_one = fits.items.grain * fits.items.cost > 2e7
    for_each_fit(leave_out_step, &task, fits, pool)
    noted = np.arange(depth) < out[:, count, None]
    return out[:, :count], np.where(noted, out[:, count + 1 :], -1).astype(np.int64)
