from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Answer, Problem
from ridgecore._summary.rank cimport PivotedQR


cdef bint solve_pivoted(
    const Problem* problem, PivotedQR* qr, Answer* answer, Workspace* space
) noexcept nogil
cdef bint is_reproducible(
    const Problem* problem, const Answer* answer, double condition, Workspace* space
) noexcept nogil
