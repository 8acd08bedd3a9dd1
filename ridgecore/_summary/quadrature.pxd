from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary


# Weighted points that stand for the rows: every power of x under 2 * count has the same sum.
cdef struct Quadrature:
    Py_ssize_t count
    double* node  # Ascending, and less the origin.
    double* weight


cdef double weight_near(const Summary* summary, double x) noexcept nogil
cdef Quadrature gauss_rule(const Summary* summary, Workspace* space) noexcept nogil
