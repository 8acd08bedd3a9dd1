from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem


cdef void solve_pivoted(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil
