"""The lasso in float64, for linear fits and large surfaces."""

from libc.math cimport isfinite

include "../../_numerics/real_double.pxi"
include "lasso.pxi"


cdef enum:
    GRADED = 0
    MOST_PASSES = 4


cdef void start_from(void* state, const double* guess) noexcept nogil:
    """Right after `begin`: enter the independent terms of a guess at the coefficients."""
    cdef Lasso* lasso = <Lasso*>state
    cdef Py_ssize_t k
    for k in range(lasso.size):
        if lasso.role[k] != Role.IDLE or guess[k] == 0 or not isfinite(guess[k]):
            continue
        if should_stop_if_large(lasso.space, lasso.size):
            return
        if enter(lasso, k):
            lasso.role[k] = Role.POSITIVE if guess[k] > 0 else Role.NEGATIVE
            lasso.c[k] = guess[k]
        else:
            remove_newest(&lasso.active)


cdef double last_rcond(void* state) noexcept nogil:
    """That of the active columns, apart from any that only a faint ridge keeps independent."""
    return (<Lasso*>state).rcond
