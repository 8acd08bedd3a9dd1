from ridgecore._engine.sweep cimport Job
from ridgecore._kernels.types cimport PADDING, Column, Matrix


cdef enum:
    SERIES_GRAIN = 2 * PADDING


cdef bint lie_across(const Column* targets, Py_ssize_t count) noexcept nogil
cdef Matrix sum_across(Job* job, Py_ssize_t size, Py_ssize_t counted) noexcept nogil
