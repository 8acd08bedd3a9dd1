"""The lasso in long numbers, for polynomials whose powers cancel."""

include "../../_numerics/real_long.pxi"
include "lasso.pxi"
include "../../_numerics/real_loops.pxi"


cdef enum:
    GRADED = 0
    MOST_PASSES = 4
