from ridgecore._numerics.runner cimport Runner
from ridgecore._numerics.workspace cimport Mark, Workspace
from ridgecore._solvers.problem cimport Answer, Penalty, Problem
from ridgecore._solvers.solution cimport Solver
from ridgecore._summary.record cimport Summary


cdef enum Method:
    NORMAL_EQUATIONS
    QR_IN_DOUBLE
    QR_EXTENDED


# A path in progress. It must stay where it is, since its state points into it.
cdef struct Lasso:
    const Summary* summary
    const Penalty* penalty
    Problem problem
    Method method
    void* state
    Mark end  # In the workspace, of what lasts from one alpha to the next.


cdef double begin_lasso(
    Lasso* lasso, const Summary* summary, const Penalty* penalty, Runner* runner, Workspace* space
) noexcept nogil
cdef Solver advance_lasso(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil
