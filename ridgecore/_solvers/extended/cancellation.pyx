"""Tell when work on the powers of x needs more digits than double-double has."""

from ridgecore._kernels.types cimport Kind
from ridgecore._numerics.double_double cimport DoubleDouble, absolute, add_roughly, dd, exceeds
from ridgecore._numerics.workspace cimport Mark, take
from ridgecore._summary.basis cimport Change, change_of_basis


cdef bint powers_cancel(const Problem* problem, double limit, Workspace* space) noexcept nogil:
    """Whether some working term is a sum of powers of x that are `limit` times its size."""
    cdef Kind kind = problem.summary.basis.terms.kind
    if kind == Kind.LINEAR:
        return False
    if kind == Kind.POLYNOMIAL and problem.summary.head.rank < problem.monomial.size:
        return limit == DD_LIMIT  # Terms beyond the rank say nothing, so be safe.
    cdef Mark mark = space.top
    cdef const Change* change = &problem.monomial
    cdef Change inverse = change_of_basis(NULL, &problem.summary.basis, space)
    cdef DoubleDouble* reach = <DoubleDouble*>take(space, change.size, sizeof(DoubleDouble))
    cdef DoubleDouble growth = dd(0), one = dd(1)
    cdef Py_ssize_t k, entry
    if space.failed:
        return False
    for k in range(change.size):
        reach[k] = dd(0)
        for entry in range(inverse.start[k], inverse.start[k + 1]):
            reach[k] = add_roughly(reach[k], absolute(inverse.value[entry]), one)
        for entry in range(change.start[k], change.start[k + 1]):
            growth = add_roughly(growth, absolute(change.value[entry]), reach[change.row[entry]])
    space.top = mark
    return exceeds(growth, dd(limit))
