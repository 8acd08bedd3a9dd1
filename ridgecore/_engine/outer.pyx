"""aaᵀ for a matrix of few rows, which dsyrk would leave to one thread: a sweep over its columns."""

from ridgecore._engine.runner cimport Runner
from ridgecore._engine.sweep cimport Job, Sweep, open_job, run_sweep, tile_rows
from ridgecore._kernels.types cimport Block, Column, Dtype, Rows, plain_column
from ridgecore._linalg.dense cimport add_scaled, column
from ridgecore._linalg.workspace cimport Mark, take


cdef bint visit_columns(
    const Sweep* sweep, const Block* block, double* sums, double* scratch
) noexcept nogil:
    cdef Py_ssize_t size = sweep.job.rows.variables, i, j
    for j in range(size):
        for i in range(block.count, block.padded):
            block.buffer[i + j * block.pitch] = 0
    sweep.job.kernels.cross(
        block, Matrix(block.buffer, block.padded, size, block.pitch), 0,
        Matrix(sums, size, size, size),
    )
    return True


cdef void add_outer_in_threads(Matrix a, Matrix out, Workspace* space) noexcept nogil:
    """a needs four rows or more, so that reading it transposes them all into the block's buffer."""
    cdef Mark mark = space.top
    cdef Column* columns = <Column*>take(space, a.rows, sizeof(Column))
    cdef Rows rows = Rows(columns, a.rows, 0, NULL, a.columns, NULL, False, False, False, False)
    cdef Job job = open_job(&rows, NULL, <Runner*>space.runner, space)
    cdef Sweep sweep = Sweep(
        &job, visit_columns, NULL, NULL, a.rows * a.rows, 0, tile_rows(a.rows),
        a.rows * a.rows // 2, False,
    )
    cdef Py_ssize_t j
    if space.failed:
        return
    for j in range(a.rows):
        columns[j] = plain_column(a.data + j, 8 * a.stride, Dtype.FLOAT64)
    cdef const double* sums = run_sweep(&sweep)
    for j in range(a.rows if sums else 0):
        add_scaled(column(out, j), 1, sums + j * a.rows, j + 1)
    space.failed |= sums == NULL
    space.top = mark
