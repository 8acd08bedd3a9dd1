from ridgecore._numerics.workspace cimport Mark, Workspace
from ridgecore._solvers.problem cimport Answer, Penalty, Problem
from ridgecore._solvers.solution cimport Solver
from ridgecore._summary.record cimport Summary


# A path in progress. It must stay where it is, since its state points into it.
cdef struct Lasso:
    const Summary* summary
    const Penalty* penalty
    Problem problem
    bint is_extended
    void* state
    Mark end  # In the workspace, of what lasts from one alpha to the next.


cdef double begin_lasso(
    Lasso* lasso, const Summary* summary, const Penalty* penalty, Workspace* space
) noexcept nogil
cdef Solver advance_lasso(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil
