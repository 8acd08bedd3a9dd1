from ridgecore._kernels.types cimport Matrix
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem


cdef double multiply_back(
    Matrix r, Matrix system, Matrix u, Matrix out, Workspace* space
) noexcept nogil
cdef bint solve_dual(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil
