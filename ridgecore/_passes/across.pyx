"""AᵀB for series that neighbour each other in memory, as the pixels of a stack of images do."""

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Rows
from ridgecore._numerics.blocks cimport pitch_for, tile_rows
from ridgecore._numerics.dense cimport column
from ridgecore._numerics.workspace cimport take_matrix
from ridgecore._passes.sweep cimport Sweep, run_sweep, stopped


cdef struct Panel:
    const Column* y
    Matrix levels
    Py_ssize_t size
    Py_ssize_t counted


cdef bint lie_across(const Column* targets, Py_ssize_t count) noexcept nogil:
    return (
        count % SERIES_GRAIN == 0 and targets.mask == NULL
        and kernels().side_by_side(targets, count) == count
    )


cdef bint visit_across(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef const Panel* panel = <const Panel*>sweep.context
    cdef Matrix tile = Matrix(
        scratch, block.padded, max(panel.size, panel.counted), pitch_for(sweep.block_rows)
    )
    if not sweep.job.kernels.fill_terms(block, &sweep.job.summary.basis, tile):
        return False
    cdef Py_ssize_t count = panel.levels.rows
    sweep.job.kernels.cross_across(
        block, tile, panel.size, panel.y, panel.levels,
        Matrix(sums, count, panel.size + 1 + panel.counted, pitch_for(count)),
    )
    return True


cdef Matrix sum_across(Job* job, Py_ssize_t size, Py_ssize_t counted) noexcept nogil:
    """Sums in the layout of `tiles`, then those of `counted` terms over each series' own rows."""
    cdef const Rows* rows = job.rows
    cdef Rows variables = rows[0]
    cdef Py_ssize_t count = rows.targets, pitch = pitch_for(count), step = tile_rows(size), j, k
    cdef Panel panel = Panel(
        rows.columns + rows.variables, take_matrix(job.space, count, 2), size, counted
    )
    cdef Matrix out = take_matrix(job.space, size + 1 + counted, count)
    cdef Sweep sweep = Sweep(
        job, visit_across, NULL, &panel, out.rows * pitch, out.rows * pitch_for(step), step,
        (size + 4) * count // 8, False,
    )
    if stopped(job):
        return out
    for j in range(count):
        column(panel.levels, 0)[j] = job.levels[j].scale
        column(panel.levels, 1)[j] = -job.levels[j].shift * job.levels[j].scale
    variables.targets, job.rows = 0, &variables
    cdef const double* sums = run_sweep(&sweep)
    job.rows, out.rows = rows, size
    for j in range(count if sums else 0):
        for k in range(out.stride):
            column(out, j)[k] = sums[j + k * pitch]
    return out
