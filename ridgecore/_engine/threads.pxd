cimport cython

from ridgecore._engine.runner cimport Outcome, Runner


@cython.final
cdef class Team:
    cdef Runner runner
    cdef object pool
    cdef object error

    cdef Runner* hire(self, object pool, double work) except? NULL
    cdef int conclude(self, Outcome outcome) except -1
