from libc.stdint cimport int64_t

from ridgecore._bindings.records cimport Summaries
from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace
from ridgecore._summary.record cimport Summary
from ridgecore._summary.records cimport Records


ctypedef Outcome (*Body)(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil


cdef struct Items:
    Py_ssize_t count
    double cost  # Of each, in multiply-adds.
    Py_ssize_t grain  # Ranges start at multiples of this.
    bint one_by_one  # Leave the threads to the body, or to the BLAS that it calls.


# One call of a `Step`. What it takes from the workspace is given back afterwards.
cdef struct Turn:
    void* context
    Py_ssize_t item  # The position, among the fits, of the summary's first target.
    Runner* runner
    Workspace* space


ctypedef Outcome (*Step)(const Turn* turn, Summary* summary) noexcept nogil


cdef struct Fits:
    const Records* records
    const int64_t* listed  # NULL for all, in order.
    Items items  # Up to `grain` neighbours that share a design come as one summary.


cdef enum:
    QUIET_TERMS = 64  # Up to this many, LAPACK starts no threads and may run in ours.


cdef int for_each(Body body, void* context, Items items, object pool) except -1
cdef Fits fits_of(Summaries summaries, object listed, double solves) except *
cdef int for_each_fit(Step step, void* context, Fits fits, object pool) except -1


cdef inline Py_ssize_t grain_for_fresh(Py_ssize_t count, double item_bytes) noexcept nogil:
    """For items that fill fresh memory. Threads that meet on a huge page would both clear it."""
    return <Py_ssize_t>max(1, min(count / 16.0, (4 << 20) / (item_bytes + 1)))
