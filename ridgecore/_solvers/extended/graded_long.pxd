from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Dependent, Problem


cdef bint solve_graded(
    const Problem* problem, const Dependent* dependent, bint dual, Answer* answer, Workspace* space
) noexcept nogil
