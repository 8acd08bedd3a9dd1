from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem


cdef bint solve_triangular(Problem* problem, Answer* answer, Workspace* space) noexcept nogil
