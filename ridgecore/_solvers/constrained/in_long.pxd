from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.double_double cimport DoubleDouble

include "interface.pxi"

cdef Py_ssize_t factor_prior(
    const Problem* problem, Matrix left, DoubleDouble* pivots, double* limit, Workspace* space
) noexcept nogil
