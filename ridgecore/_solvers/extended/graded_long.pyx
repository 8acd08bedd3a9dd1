"""The graded solver in long numbers: for an outlier under a heavy penalty, or among few rows."""

include "../../_numerics/real_long.pxi"
include "../../_numerics/real_loops.pxi"
include "graded.pxi"


cdef enum:
    TRUST_ZEROS = 1
    TRY_BOTH_FORMS = 0
