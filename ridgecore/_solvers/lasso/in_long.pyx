"""The lasso in long numbers, for polynomials on which double-double fails its check."""

include "../../_numerics/real_long.pxi"
include "lasso.pxi"
include "../../_numerics/real_loops.pxi"


cdef enum:
    GRADED = 0
    MOST_PASSES = 4
