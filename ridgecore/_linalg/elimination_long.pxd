from ridgecore._kernels.types cimport Matrix
from ridgecore._linalg.basis cimport Change
from ridgecore._linalg.problem cimport Problem
from ridgecore._linalg.wide cimport Wide
from ridgecore._linalg.workspace cimport Workspace


# F = left·pivots·rightᵀ, where both matrices have entries of at most 1.
cdef struct Factors:
    Py_ssize_t rank  # Starts as 0.
    Wide* pivots
    Matrix left
    Matrix right


cdef void factorise(
    const Problem* problem, const Change* inverse, Factors* out, Workspace* space
) noexcept nogil
