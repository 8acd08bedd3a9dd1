from ridgecore._summary.record cimport Summary


# One polynomial in its working basis. Its argument u is x less the origin and the first node, which
# keeps the digits that float64 cannot hold of x itself.
cdef struct Curve:
    const double* z
    const double* node
    const double* scale
    Py_ssize_t degree
    bint chebyshev
    double unit  # Of u. Taylor coefficients are those of powers of u / unit.
    double resolution  # Of u near 0.


cdef struct Interval:
    double low
    double high


cdef Curve curve_of(const Summary* summary, const double* z) noexcept nogil
cdef void expand_at(const Curve* curve, double u, Py_ssize_t order, double* taylor) noexcept nogil
cdef double find_crossing(
    const Curve* curve, Py_ssize_t order, double level, double under, double over
) noexcept nogil
cdef Py_ssize_t find_sign_changes(
    const Curve* curve, Py_ssize_t order, Interval within, double* out
) noexcept nogil


cdef inline double argument_of(const Summary* summary, const double* pair) noexcept nogil:
    """u for an x that is the sum of two float64."""
    return pair[0] - summary.basis.origin[0] - summary.basis.node[0] + pair[1]


cdef inline double x_at(const Summary* summary, double u) noexcept nogil:
    return summary.basis.origin[0] + (summary.basis.node[0] + u)


cdef inline Interval range_of(const Summary* summary) noexcept nogil:
    """That of u on the data."""
    cdef double centre = summary.basis.node[0]
    return Interval(summary.head.low - centre, summary.head.high - centre)
