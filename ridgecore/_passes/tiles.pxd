from ridgecore._kernels.types cimport Block, Matrix
from ridgecore._passes.sweep cimport Job


cdef bint fill_beside(
    const Job* job, const Block* block, Matrix tile, Py_ssize_t size, double* squares
) noexcept nogil
cdef Matrix sum_products(Job* job, Py_ssize_t size) noexcept nogil
cdef Matrix sum_residuals(Job* job, Py_ssize_t size, const Matrix* z) noexcept nogil
cdef Matrix triangularise(Job* job, Py_ssize_t size) noexcept nogil
cdef void collect_rows(Job* job, Matrix* terms, Matrix* targets) noexcept nogil
