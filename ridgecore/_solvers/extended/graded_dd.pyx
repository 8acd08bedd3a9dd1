"""The graded solver in double-double, which is enough for nearly all problems."""

include "../../_numerics/real_dd.pxi"
include "../../_numerics/real_loops.pxi"
include "graded.pxi"


cdef enum:
    TRUST_ZEROS = 0
    TRY_BOTH_FORMS = 1  # Either is far cheaper than long numbers.
