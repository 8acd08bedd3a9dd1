"""The graded solver in double-double, which is enough for nearly all problems."""

include "real_paired.pxi"
include "real_loops.pxi"
include "graded.pxi"


cdef enum:
    TRUST_ZEROS = 0
