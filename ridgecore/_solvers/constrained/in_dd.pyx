"""The constrained solver in double-double, which is enough for nearly all problems."""

from ridgecore._solvers.problem cimport TIER_GAP

include "../../_numerics/real_dd.pxi"
include "driver.pxi"
include "prior.pxi"

cdef double NOISE = 1e-29
cdef double MOST_LOSS = 1e16
cdef DoubleDouble TIER = DoubleDouble(1, 0, TIER_GAP)
