"""The routes of last resort: QR of the rows, which is accurate at any condition."""

from ridgecore._kernels.types cimport Block, Matrix
from ridgecore._numerics.blocks cimport tile_rows
from ridgecore._numerics.dense cimport clear, column, copy, dot, part
from ridgecore._numerics.lapack cimport absorb, absorb_scratch
from ridgecore._passes.levels cimport unlevel
from ridgecore._passes.probe cimport shows_light_rows
from ridgecore._passes.sweep cimport Sweep, open_sweep
from ridgecore._passes.tiles cimport BLAS_ROWS, fill_beside, sweep_tiles, view_sums, view_tile
from ridgecore._summary.rank cimport assess
from ridgecore._summary.record cimport Form, set_height


cdef void add_leftovers(Matrix rows, Matrix sums) noexcept nogil:
    """What the reflections left of each target is residual."""
    cdef Py_ssize_t size = sums.rows, j
    for j in range(size, rows.columns):
        column(sums, j)[size] += dot(column(rows, j), column(rows, j), rows.rows)


cdef void reflect_tile(const Sweep* sweep, Matrix sums, Matrix tile, double* work) noexcept nogil:
    if sweep.serial:
        absorb(sums, tile, False, work)
    else:
        sweep.job.kernels.reflect(sums, tile)
    add_leftovers(tile, sums)


cdef bint visit_reflections(
    const Sweep* sweep, const Block* block, double* room, double* scratch
) noexcept nogil:
    cdef Matrix sums = view_sums(sweep, room), tile = view_tile(sweep, block, scratch, sums.columns)
    cdef double* work = column(tile, tile.columns)
    if not fill_beside(sweep, block, tile, work):
        return False
    if not shows_light_rows(sweep.plan, block, tile):
        reflect_tile(sweep, sums, tile, work)
    return True


cdef void join_triangles(Matrix ours, Matrix theirs, double* scratch) noexcept nogil:
    cdef Py_ssize_t size = ours.rows, j
    absorb(ours, theirs, True, scratch)
    add_leftovers(theirs, ours)
    for j in range(size, ours.columns):
        column(ours, j)[size] += column(theirs, j)[size]


cdef void fold_triangles(
    const Sweep* sweep, double* total, double* other, double* scratch
) noexcept nogil:
    join_triangles(view_sums(sweep, total), view_sums(sweep, other), scratch)


cdef Matrix triangularise(Job* job, const Plan* plan) noexcept nogil:
    """[R, QᵀB], with each rss under its column. Nothing that shapes R depends on the targets."""
    cdef Py_ssize_t size = plan.size, columns = size + job.rows.targets
    cdef Sweep sweep = open_sweep(job, plan, visit_reflections)
    sweep.fold = fold_triangles
    sweep.scratch = absorb_scratch(size, job.rows.targets)
    sweep.serial = size > QUIET_QR_TERMS
    sweep.block_rows = BLAS_ROWS if sweep.serial else tile_rows(size)
    sweep.row_cost = 4 * size * (size + 4)
    cdef bint resident = job.resident
    job.resident = resident and job.rows.count <= sweep.block_rows
    cdef Matrix sums = sweep_tiles(&sweep, columns, columns)
    job.resident = resident
    return sums


cdef void store_triangle(Matrix top, Summary* summary, Workspace* space) noexcept nogil:
    """Keep [R, Qᵀy], still levelled, for an R of any condition."""
    set_height(summary, top.rows, Form.HOUSEHOLDER)
    clear(summary.factor)
    copy(part(top, 0, top.rows, 0, top.rows), summary.factor)
    copy(part(top, 0, top.rows, top.rows, summary.rotated.columns), summary.rotated)
    assess(summary, space)


cdef void factor_triangle(Job* job, const Plan* plan, Matrix sums, Summary* summary) noexcept nogil:
    cdef Py_ssize_t size = plan.size, j
    cdef const double* d
    store_triangle(sums, summary, job.space)
    for j in range(summary.rotated.columns):
        d = column(sums, size + j)
        unlevel(job, plan, summary, j, d[size], d[size] + dot(d, d, size))
