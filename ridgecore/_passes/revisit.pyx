"""Read the rows of a solved fit again, beside its fitted values."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

from ridgecore._kernels.types cimport Column
from ridgecore._numerics.blocks cimport pitch_for, tile_rows
from ridgecore._numerics.dense cimport column, norm
from ridgecore._numerics.workspace cimport take
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.steps cimport open_job
from ridgecore._passes.sweep cimport open_sweep, run_sweep


cdef enum:
    # The roundings that solving and evaluating leave in an exact fit:
    VALUE_ROUNDINGS = 4  # of each row's own value,
    TERM_ROUNDINGS = 32  # and of the size of the terms.


cdef double size_of_terms(const Fitted* fit) noexcept nogil:
    """The sum of their root mean squares, each times its coefficient, apart from the constant."""
    cdef Matrix factor = fit.summary.factor
    cdef double size = 0, root = sqrt(fit.summary.head.weight)
    cdef Py_ssize_t k
    for k in range(1, factor.columns):
        size += fabs(z_of(fit.solution)[k]) * (norm(column(factor, k), factor.rows) / root)
    return size


cdef Rounding rounding_of(const Fitted* fit, double epsilon) noexcept nogil:
    """For a y of this precision. An outlier has no part in the rounding of other rows."""
    return Rounding(
        relative=max(epsilon, VALUE_ROUNDINGS * DBL_EPSILON),
        absolute=DBL_EPSILON * (fabs(z_of(fit.solution)[0]) + TERM_ROUNDINGS * size_of_terms(fit)),
    )


cdef Sweep open_revisit(const Fitted* fit, Job* job, Visit visit, void* context) noexcept nogil:
    """Opens the job too. The scratch has room for a tile of terms, and the caller may add to it."""
    cdef Py_ssize_t size = fit.summary.factor.columns, count = fit.rows.variables + 1
    cdef Rows* rows = <Rows*>take(fit.space, 1, sizeof(Rows))
    cdef Column* columns = <Column*>take(fit.space, count, sizeof(Column))
    job[0] = open_job(&fit.rows, fit.runner, fit.space)
    if not fit.space.failed:
        memcpy(columns, fit.rows.columns, count * sizeof(Column))
        read_from_origins(&fit.summary.basis, columns)
        rows[0] = fit.rows
        rows.columns = columns
        job.rows = rows
    job.gaps = fit.summary.head.count < fit.rows.count
    cdef Sweep sweep = open_sweep(job, NULL, visit)
    sweep.context = context
    sweep.block_rows = tile_rows(size)
    sweep.row_cost = 4 * size + 16
    sweep.scratch = size * pitch_for(sweep.block_rows)
    return sweep


cdef double* finish_sweep(Sweep* sweep) noexcept nogil:
    """The rows have been checked, so only memory or Ctrl-C can stop it, and fail the workspace."""
    cdef double* sums = run_sweep(sweep)
    sweep.job.space.failed |= sums == NULL
    return sums


cdef Matrix evaluate_block(
    const Sweep* sweep, const Block* block, const Summary* summary, const Solution* solution,
    double* scratch, double* values,
) noexcept nogil:
    """Returns the terms, at the start of the scratch. Neither they nor the values are weighted."""
    cdef Matrix terms = Matrix(
        data=scratch, rows=block.padded, columns=summary.factor.columns,
        stride=pitch_for(sweep.block_rows),
    )
    cdef Block plain = block[0]
    plain.root = NULL
    sweep.job.kernels.fill_terms(&plain, &summary.basis, terms)
    sweep.job.kernels.combine(terms, z_of(solution), values)
    return terms
