"""The constrained solver in 300 digits, for powers that cancel by more than double-double holds."""

from ridgecore._solvers.problem cimport TIER_GAP

include "../../_numerics/real_long.pxi"
include "driver.pxi"
include "prior.pxi"

cdef double NOISE = 1e-220
cdef double MOST_LOSS = 1e205
cdef DoubleDouble TIER = DoubleDouble(1, 0, TIER_GAP)
