from ridgecore._linalg.problem cimport Answer, Problem
from ridgecore._linalg.workspace cimport Workspace


cdef bint solve_graded(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil
