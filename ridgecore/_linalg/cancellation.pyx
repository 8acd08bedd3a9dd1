"""Tell when work on the powers of x needs more digits than double-double has."""

from ridgecore._linalg.basis cimport Change, change_of_basis
from ridgecore._linalg.wide cimport Wide, absolute, add_roughly, exceeds, wide
from ridgecore._linalg.workspace cimport Mark, take


cdef bint powers_cancel(const Problem* problem, double limit, Workspace* space) noexcept nogil:
    """Whether some working term is a sum of powers of x that are `limit` times its size."""
    if problem.summary.basis.terms.variables > 1:
        return False
    if problem.summary.head.rank < problem.monomial.size:
        return limit == PAIRED_LIMIT  # Terms beyond the rank say nothing, so be safe.
    cdef Mark mark = space.top
    cdef const Change* change = &problem.monomial
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    cdef Wide* reach = <Wide*>take(space, change.size, sizeof(Wide))
    cdef Wide growth = wide(0), one = wide(1)
    cdef Py_ssize_t k, entry
    for k in range(0 if space.failed else change.size):
        reach[k] = wide(0)
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            reach[k] = add_roughly(reach[k], absolute(inverse.value[entry]), one)
        for entry in range(change.start[k], change.start[k + 1]):
            growth = add_roughly(growth, absolute(change.value[entry]), reach[change.row[entry]])
    space.top = mark
    return exceeds(growth, wide(limit))
