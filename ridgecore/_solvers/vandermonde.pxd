from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


cdef struct Vandermonde:
    bint usable  # Whether every column has a finite length above 0.
    Py_ssize_t rank
    double* length
    Matrix inverse  # Transposed, of the scaled R. NaN if that is singular.
    double* s
    Matrix u  # These two only if directions are dropped.
    Matrix vt


cdef Vandermonde examine_vandermonde(
    const Summary* summary, double cutoff, bint with_values, Workspace* space
) noexcept nogil
cdef double apply_cutoff(
    const Summary* summary, const Vandermonde* design, double residual, double* c, double* d
) noexcept nogil
cdef void write_covariance(const Vandermonde* design, double* out) noexcept nogil
