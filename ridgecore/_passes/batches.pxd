from libc.stdint cimport int64_t

from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._passes.gaps cimport SharedX
from ridgecore._passes.series cimport Batch, Series
from ridgecore._summary.record cimport Summary
from ridgecore._summary.records cimport Records


cdef enum:
    PANEL = 48  # Series read side by side: several cache lines of a row, and within L2 with terms.
    WIDE_PANEL = 10 * PANEL  # About a page of each row, for series that need no transposing.
    STAGED_PANEL = 4 * PANEL


# The context of each range.
cdef struct Work:
    const Batch* batch
    const Records* records
    const int64_t* fits
    char* settled  # By position in `fits`, for the routes that may leave some.
    const SharedX* shared  # For `tally_range`.


cdef bint is_worth_staging(const Batch* batch, const Series* series) noexcept nogil
cdef bint may_tally(const Work* work, const Summary* design) noexcept nogil
cdef Outcome summarise_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
cdef Outcome project_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
cdef Outcome tally_range(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil
