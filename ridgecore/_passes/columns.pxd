from ridgecore._passes.sweep cimport Job


cdef bint centre_columns(Job* job) noexcept nogil
