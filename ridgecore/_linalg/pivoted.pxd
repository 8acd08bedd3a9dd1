from ridgecore._linalg.problem cimport Answer, Problem
from ridgecore._linalg.workspace cimport Workspace


cdef void solve_pivoted(const Problem* problem, Answer* answer, Workspace* space) noexcept nogil
