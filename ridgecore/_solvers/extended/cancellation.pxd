from ridgecore._numerics.workspace cimport Workspace
from ridgecore._solvers.problem cimport Problem


cdef extern from *:
    # The cancellation that leaves each kind of number the digits of a float64.
    const double DD_LIMIT "1e16"
    const double LONG_LIMIT "1e288"


cdef bint powers_cancel(const Problem* problem, double limit, Workspace* space) noexcept nogil
