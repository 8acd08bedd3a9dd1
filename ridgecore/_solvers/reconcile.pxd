from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem
from ridgecore._solvers.solution cimport Solver


cdef bint reconcile(
    const Problem* problem, Solver solver, Answer* answer, Workspace* space
) noexcept nogil
