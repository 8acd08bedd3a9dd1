"""The lasso in double-double, for the nearly parallel terms of polynomials and surfaces."""

include "../../_numerics/real_dd.pxi"
include "lasso.pxi"
include "check.pxi"
include "../../_numerics/real_loops.pxi"


cdef enum:
    GRADED = 1
    MOST_PASSES = 40  # Each resolves rows another 30 digits smaller.
