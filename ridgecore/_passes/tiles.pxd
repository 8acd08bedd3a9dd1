from ridgecore._kernels.types cimport Block, Matrix, Substitution
from ridgecore._numerics.blocks cimport pitch_for
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._passes.sweep cimport Sweep


cdef enum:
    BLAS_ROWS = 1024  # Of a tile that goes to BLAS or LAPACK.


cdef bint fill_tile(
    const Sweep* sweep, const Block* block, Matrix terms, Matrix targets, double* squares
) noexcept nogil
cdef bint fill_beside(
    const Sweep* sweep, const Block* block, Matrix tile, double* squares
) noexcept nogil
cdef Matrix sweep_tiles(Sweep* sweep, Py_ssize_t columns, Py_ssize_t tile_columns) noexcept nogil
cdef Matrix sum_products(
    Job* job, const Plan* plan, const Substitution* substitution
) noexcept nogil
cdef Matrix sum_residuals(Job* job, const Plan* plan, const Matrix* z) noexcept nogil


cdef inline Py_ssize_t tile_pitch(const Sweep* sweep) noexcept nogil:
    return pitch_for(sweep.job.sample.padded if sweep.job.resident else sweep.block_rows)


cdef inline Matrix view_tile(
    const Sweep* sweep, const Block* block, double* room, Py_ssize_t columns
) noexcept nogil:
    return Matrix(data=room, rows=block.padded, columns=columns, stride=tile_pitch(sweep))


cdef inline Matrix view_sums(const Sweep* sweep, double* room) noexcept nogil:
    cdef Py_ssize_t size = sweep.plan.size
    return Matrix(data=room, rows=size, columns=sweep.width // (size + 1), stride=size + 1)
