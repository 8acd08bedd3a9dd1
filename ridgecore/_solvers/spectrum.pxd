from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Problem


cdef void find_spectrum(
    const Problem* problem, bint may_eliminate, Matrix u, double* s, double* limit,
    Workspace* space,
) noexcept nogil
