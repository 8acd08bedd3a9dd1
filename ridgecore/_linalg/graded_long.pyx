"""The graded solver in long numbers: for an outlier under a heavy penalty, or among few rows."""

include "real_long.pxi"
include "real_loops.pxi"
include "graded.pxi"


cdef enum:
    TRUST_ZEROS = 1
