"""The lasso in long numbers, for polynomials whose powers cancel."""

include "real_long.pxi"
include "lasso.pxi"
include "real_loops.pxi"


cdef enum:
    GRADED = 0
    MOST_PASSES = 4
