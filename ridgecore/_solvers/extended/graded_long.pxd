from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem


cdef bint solve_graded(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil
