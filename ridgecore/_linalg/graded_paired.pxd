from ridgecore._linalg.problem cimport Answer, Dependent, Problem
from ridgecore._linalg.workspace cimport Workspace


cdef bint solve_graded(
    const Problem* problem, const Dependent* dependent, bint dual, Answer* answer, Workspace* space
) noexcept nogil
