"""Read the rows of a solved fit again, beside its fitted values."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs, sqrt
from libc.string cimport memcpy

from ridgecore._kernels.types cimport Column, Kind
from ridgecore._numerics.blocks cimport pitch_for, tile_rows
from ridgecore._numerics.dense cimport column, norm
from ridgecore._numerics.workspace cimport take
from ridgecore._passes.origins cimport read_from_origins
from ridgecore._passes.steps cimport open_job
from ridgecore._passes.sweep cimport open_sweep, run_sweep


cdef enum:
    FEW_TERMS = 6  # A tile of twice the usual rows then stays in the L1 cache.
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


cdef const Rows* rows_from_origins(const Fitted* fit) noexcept nogil:
    """Valid unless the workspace fails."""
    cdef Py_ssize_t count = fit.rows.variables + 1
    cdef Rows* rows = <Rows*>take(fit.space, 1, sizeof(Rows))
    cdef Column* columns = <Column*>take(fit.space, count, sizeof(Column))
    if fit.space.failed:
        return &fit.rows
    memcpy(columns, fit.rows.columns, count * sizeof(Column))
    read_from_origins(&fit.summary.basis, columns)
    rows[0] = fit.rows
    rows.columns = columns
    return rows


cdef Sweep open_revisit(const Fitted* fit, Job* job, Visit visit, void* context) noexcept nogil:
    """Opens the job too. The scratch has room for a tile of terms, and one more column."""
    cdef Py_ssize_t size = fit.summary.factor.columns
    job[0] = open_job(rows_from_origins(fit), fit.runner, fit.space)
    job.gaps = fit.summary.head.count < fit.rows.count
    if fit.held:
        job.sample, job.resident = fit.held[0], True
        job.sample.streams = 0  # The fits themselves prefetch the next series.
    cdef Sweep sweep = open_sweep(job, NULL, visit)
    sweep.context = context
    sweep.block_rows = 2 * tile_rows(size) if size <= FEW_TERMS else tile_rows(size)
    if fit.held:
        sweep.block_rows = fit.held.padded
    sweep.row_cost = 4 * size + 16
    sweep.scratch = (size + 1) * pitch_for(sweep.block_rows)
    return sweep


cdef double* finish_sweep(Sweep* sweep) noexcept nogil:
    """The rows have been checked, so only memory or Ctrl-C can stop it, and fail the workspace."""
    cdef double* sums = run_sweep(sweep)
    sweep.job.space.failed |= sums == NULL
    return sums


cdef Matrix fill_plain_terms(
    const Sweep* sweep, const Block* block, const Basis* basis, double* scratch
) noexcept nogil:
    """Without the roots, and after the first column of the scratch."""
    cdef Py_ssize_t pitch = pitch_for(sweep.block_rows)
    cdef Matrix terms = Matrix(
        data=scratch + pitch, rows=block.padded, columns=basis.terms.size, stride=pitch
    )
    cdef Block plain = block[0]
    plain.root = NULL
    sweep.job.kernels.fill_terms(&plain, basis, terms)
    return terms


cdef void evaluate_block(
    const Fitted* fit, const Sweep* sweep, const Block* block, double* scratch, double* values
) noexcept nogil:
    """The values may be the first column of the scratch."""
    cdef const Basis* basis = &fit.summary.basis
    cdef const double* z = z_of(fit.solution)
    if basis.terms.kind == Kind.LINEAR or (basis.chebyshev and basis.terms.degree):
        fit.kernels.evaluate(block, basis, z, values)
    else:
        sweep.job.kernels.combine(fill_plain_terms(sweep, block, basis, scratch), z, values)
