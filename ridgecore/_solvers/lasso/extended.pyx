"""The lasso in extra precision: double-double where that is enough, and long numbers elsewhere."""

from ridgecore._numerics.workspace cimport Workspace, take
from ridgecore._solvers.extended.cancellation cimport DD_LIMIT, powers_cancel
from ridgecore._solvers.lasso cimport in_dd, in_long
from ridgecore._solvers.problem cimport Answer, Penalty, Problem


cdef struct Choice:
    bint is_long
    void* lasso


cdef void* begin(
    const Problem* problem, const Penalty* penalty, double* ceiling, Workspace* space
) noexcept nogil:
    cdef Choice* choice = <Choice*>take(space, 1, sizeof(Choice))
    if space.failed:
        return NULL
    choice.is_long = powers_cancel(problem, DD_LIMIT, space)
    choice.lasso = (in_long.begin if choice.is_long else in_dd.begin)(
        problem, penalty, ceiling, space
    )
    return choice if choice.lasso else NULL


cdef bint advance(void* state, double alpha, Answer* answer, Workspace* space) noexcept nogil:
    cdef Choice* choice = <Choice*>state
    return (in_long.advance if choice.is_long else in_dd.advance)(
        choice.lasso, alpha, answer, space
    )
