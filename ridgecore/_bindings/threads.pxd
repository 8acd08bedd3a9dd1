cimport cython
from libc.time cimport clock_t

from ridgecore._numerics.runner cimport Outcome, Runner


@cython.final
cdef class ThreadPool:
    cdef Runner runner
    cdef object pool
    cdef object error
    cdef bint failed  # Whether there is an error, for threads without the GIL.
    cdef clock_t polled

    cdef Runner* hire(self, object pool, double work) except? NULL
    cdef int conclude(self, Outcome outcome) except -1
