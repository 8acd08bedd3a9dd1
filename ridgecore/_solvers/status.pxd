"""How a fit ended. Python, numba and `capi` all take their values from here."""

cdef enum Status:
    OK = 0
    RANK_DEFICIENT = 1  # The coefficients are those of minimum norm.
    EMPTY = 2  # No row has a weight above zero.
    HAS_NAN = 3  # x or y holds a NaN, in a row that has weight.
    UNFINISHED = 4  # No solver reached the promised accuracy.
    OUT_OF_RANGE = -2  # float64 cannot hold the summary, or in a batch the coefficients or rss.
    # Only compiled callers get these.
    INVALID = -1  # An infinity, a negative or NaN weight, or an argument out of range.
    OUT_OF_MEMORY = -3


cdef inline bint is_solved(Status status) noexcept nogil:
    return status == Status.OK or status == Status.RANK_DEFICIENT
