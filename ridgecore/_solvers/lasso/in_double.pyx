"""The lasso in float64, for linear fits and large surfaces."""

include "../../_numerics/real_double.pxi"
include "lasso.pxi"


cdef enum:
    GRADED = 0
    MOST_PASSES = 4
