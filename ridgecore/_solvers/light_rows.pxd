from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem


cdef void refuse_lost_rows(
    const Problem* problem, const Answer* answer, double* records, Workspace* space
) noexcept nogil
