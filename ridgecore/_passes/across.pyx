"""AᵀB for series that neighbour each other in memory, as the pixels of a stack of images do."""

from ridgecore._kernels.dispatch cimport kernels
from ridgecore._kernels.types cimport Block, Rows
from ridgecore._numerics.blocks cimport pitch_for, tile_rows
from ridgecore._numerics.dense cimport column
from ridgecore._numerics.workspace cimport take_matrix
from ridgecore._passes.steps cimport Plan, stopped
from ridgecore._passes.sweep cimport Sweep, open_sweep, run_sweep
from ridgecore._passes.tiles cimport tile_pitch, view_tile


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
    cdef Matrix tile = view_tile(sweep, block, scratch, max(panel.size, panel.counted))
    if not sweep.job.kernels.fill_terms(block, &sweep.plan.basis, tile):
        return False
    cdef Py_ssize_t count = panel.levels.rows
    cdef Matrix out = Matrix(
        data=sums, rows=count, columns=panel.size + 1 + panel.counted, stride=pitch_for(count)
    )
    sweep.job.kernels.cross_across(block, tile, panel.size, panel.y, panel.levels, out)
    return True


cdef Matrix sum_across(Job* job, const Plan* plan, Py_ssize_t counted) noexcept nogil:
    """Per series: Aᵀy, then yᵀy, then the sums of the basis' first `counted` terms on its rows."""
    cdef const Rows* rows = job.rows
    cdef Py_ssize_t size = plan.size, count = rows.targets, pitch = pitch_for(count), j, k
    cdef Panel panel = Panel(
        y=rows.columns + rows.variables, levels=take_matrix(job.space, count, 2), size=size,
        counted=counted,
    )
    cdef Matrix out = take_matrix(job.space, size + 1 + counted, count)
    if stopped(job):
        return out
    for j in range(count):
        column(panel.levels, 0)[j] = plan.levels[j].scale
        column(panel.levels, 1)[j] = -plan.levels[j].shift * plan.levels[j].scale
    cdef Sweep sweep = open_sweep(job, plan, visit_across)
    sweep.context = &panel
    sweep.width = out.rows * pitch
    sweep.block_rows = tile_rows(size)
    sweep.scratch = out.rows * tile_pitch(&sweep)
    sweep.row_cost = (size + 4) * count // 8
    cdef Rows variables = rows[0]
    variables.targets = 0
    job.rows = &variables
    cdef const double* sums = run_sweep(&sweep)
    job.rows = rows
    if sums == NULL:
        return out
    for j in range(count):
        for k in range(out.rows):
            column(out, j)[k] = sums[j + k * pitch]
    out.rows = size
    return out
