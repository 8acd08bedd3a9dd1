"""The spectrum's elimination in long numbers, for polynomials whose powers cancel."""

include "../../_numerics/real_long.pxi"
include "elimination.pxi"
