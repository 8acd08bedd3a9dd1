from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.double_double cimport DoubleDouble
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Problem
from ridgecore._summary.basis cimport Change


# F = left·pivots·rightᵀ, where both matrices have entries of at most 1.
cdef struct Factors:
    Py_ssize_t rank
    DoubleDouble* pivots
    Matrix left
    Matrix right


cdef bint factorise(
    const Problem* problem, const Change* inverse, Factors* out, Workspace* space
) noexcept nogil
