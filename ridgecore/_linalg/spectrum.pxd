from ridgecore._kernels.types cimport Matrix
from ridgecore._linalg.problem cimport Problem
from ridgecore._linalg.workspace cimport Workspace


cdef void find_spectrum(
    const Problem* problem, Matrix u, double* s, Workspace* space
) noexcept nogil
