cimport cython

from ridgecore._numerics.runner cimport Outcome, Runner
from ridgecore._numerics.workspace cimport Workspace


@cython.final
cdef class ThreadPool:
    cdef Runner runner
    cdef object pool
    cdef object error
    cdef bint failed  # Whether there is an error, for threads without the GIL.
    cdef double polled  # When signals were last looked for; 0 until the clock is first read.

    cdef Runner* hire(self, object pool, double work) except? NULL
    cdef Workspace workspace(self, int slot) noexcept nogil
    cdef int conclude(self, Outcome outcome) except -1
