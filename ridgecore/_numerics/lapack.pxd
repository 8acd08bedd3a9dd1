from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace


cdef bint posv(Matrix a, double* b) noexcept nogil
cdef double pocon(Matrix upper, double norm, Workspace* space) noexcept nogil
cdef double trcon(Matrix upper, Workspace* space) noexcept nogil
cdef void gesv(Matrix a, Matrix b, Workspace* space) noexcept nogil
cdef void trsm(Matrix upper, bint transposed, Matrix b) noexcept nogil
cdef void syrk(Matrix a, bint transposed, Matrix out) noexcept nogil
cdef void gemm(Matrix a, bint transposed, Matrix b, Matrix out) noexcept nogil
cdef void gemv(Matrix a, bint transposed, const double* x, double* out) noexcept nogil
cdef void left_singular(Matrix a, bint graded, double* s, Workspace* space) noexcept nogil
cdef void singular(Matrix a, double* s, Matrix vt, bint vectors, Workspace* space) noexcept nogil
cdef double nrm2(const double* values, Py_ssize_t count) noexcept nogil
cdef void reduce_by_qr(Matrix a, int* order, Matrix b, Workspace* space) noexcept nogil
cdef Py_ssize_t absorb_scratch(Py_ssize_t size, Py_ssize_t targets) noexcept nogil
cdef void absorb(Matrix top, Matrix rows, bint triangular, double* scratch) noexcept nogil
