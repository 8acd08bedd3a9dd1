"""The lasso in extra precision: double-double where that is enough, and long numbers elsewhere."""

from ridgecore._linalg cimport lasso_long, lasso_paired
from ridgecore._linalg.cancellation cimport PAIRED_LIMIT, powers_cancel
from ridgecore._linalg.workspace cimport take


cdef struct Choice:
    bint is_long
    void* lasso


cdef void* begin(
    const Problem* problem, const Penalty* penalty, double* ceiling, Workspace* space
) noexcept nogil:
    cdef Choice* choice = <Choice*>take(space, 1, sizeof(Choice))
    if space.failed:
        return NULL
    choice.is_long = powers_cancel(problem, PAIRED_LIMIT, space)
    choice.lasso = (lasso_long.begin if choice.is_long else lasso_paired.begin)(
        problem, penalty, ceiling, space
    )
    return choice if choice.lasso else NULL


cdef bint advance(void* state, double alpha, Answer* answer, Workspace* space) noexcept nogil:
    cdef Choice* choice = <Choice*>state
    return (lasso_long.advance if choice.is_long else lasso_paired.advance)(
        choice.lasso, alpha, answer, space
    )
