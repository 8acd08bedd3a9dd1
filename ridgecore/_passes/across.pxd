from ridgecore._kernels.types cimport PADDING, Column, Matrix
from ridgecore._passes.sweep cimport Job


cdef enum:
    SERIES_GRAIN = PADDING * 2


cdef bint lie_across(const Column* targets, Py_ssize_t count) noexcept nogil
cdef Matrix sum_across(Job* job, Py_ssize_t size, Py_ssize_t counted) noexcept nogil
