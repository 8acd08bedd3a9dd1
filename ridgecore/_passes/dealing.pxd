from libc.stdint cimport int64_t

from ridgecore._kernels.types cimport Rows
from ridgecore._numerics.workspace cimport Workspace


cdef struct Deal:
    Py_ssize_t folds
    bint turned  # Each round of `folds` rows starts at a fold of its own.
    bint gaps  # Some rows may not count, so all must be read to tell.
    Py_ssize_t start  # The rows to deal now, of those that the fit has.
    Py_ssize_t stop


cdef Rows* deal_rows(
    const Rows* rows, const Deal* deal, int64_t* dealt, Workspace* space
) noexcept nogil


cdef inline Py_ssize_t most_in_fold(const Deal* deal, Py_ssize_t rows) noexcept nogil:
    """For a fit of this many rows. The first round and the last may both be partial."""
    return max(min(deal.stop, rows) - deal.start, 0) // deal.folds + 2
