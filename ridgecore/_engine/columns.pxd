from ridgecore._engine.sweep cimport Job


cdef bint centre_columns(Job* job) noexcept nogil
