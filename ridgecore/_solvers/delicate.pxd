from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem
from ridgecore._solvers.rank cimport Revealed


cdef bint solve_if_delicate(
    const Problem* problem, const Revealed* revealed, Answer* answer, Workspace* space
) noexcept nogil
