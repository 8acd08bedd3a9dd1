from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem
from ridgecore._solvers.solution cimport Solver
from ridgecore._summary.record cimport Summary


cdef bint needs_extra_precision(const Summary* summary) noexcept nogil
cdef Solver solve_ridge(Problem* problem, Answer* answer, Workspace* space) noexcept nogil
