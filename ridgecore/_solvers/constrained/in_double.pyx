"""The constrained solver in float64, for terms that are well conditioned and of moderate size."""

from libc.math cimport sqrt

include "../../_numerics/real_double.pxi"
include "driver.pxi"

cdef double NOISE = 1e-14
cdef double MOST_LOSS = 1e3
cdef DoubleDouble TIER = dd(1e50)


cdef inline Real root_of(Real a) noexcept nogil:
    return sqrt(a)
