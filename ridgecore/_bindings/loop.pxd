from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace


ctypedef Outcome (*Body)(
    void* context, Py_ssize_t start, Py_ssize_t stop, Runner* runner, Workspace* space
) noexcept nogil


cdef struct Items:
    Py_ssize_t count
    double cost  # Of each, in multiply-adds.
    Py_ssize_t grain  # Ranges start at multiples of this.
    bint one_by_one  # Leave the threads to the body, or to the BLAS that it calls.


cdef enum:
    QUIET_TERMS = 64  # Up to this many, LAPACK starts no threads and may run in ours.


cdef int for_each(Body body, void* context, Items items, object pool) except -1
