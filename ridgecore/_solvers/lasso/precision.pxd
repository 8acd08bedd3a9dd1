from ridgecore._numerics.runner cimport Runner
from ridgecore._numerics.workspace cimport Mark, Workspace
from ridgecore._solvers.problem cimport Answer, Penalty, Problem
from ridgecore._solvers.solution cimport Solver
from ridgecore._summary.record cimport Summary


cdef enum Method:
    NORMAL_EQUATIONS
    IN_DOUBLE
    EXTENDED
    # In extra precision too, for the dependent terms of a surface:
    FAINT_ROWS  # Each dependent term has a row that keeps it from using its rounding.
    TRUNCATED  # R is cut to its rank. This needs long numbers.


# A path in progress. It must stay where it is, since its state points into it.
cdef struct Lasso:
    const Summary* summary
    const Penalty* penalty
    Problem problem
    Method method
    bint may_truncate
    char* undetermined  # NULL, or by term what ridge says of those without a penalty.
    void* state
    Problem jittered  # The truncated one with other last digits,
    void* jittered_state  # and its path, or NULL until that is needed.
    Mark end  # In the workspace, of what lasts from one alpha to the next.


cdef double begin_lasso(
    Lasso* lasso, const Summary* summary, const Penalty* penalty, Runner* runner, Workspace* space
) noexcept nogil
cdef Solver advance_lasso(
    Lasso* lasso, double alpha, Answer* answer, Workspace* space
) noexcept nogil
