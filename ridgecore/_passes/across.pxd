from ridgecore._kernels.types cimport PADDING, Column, Matrix
from ridgecore._passes.steps cimport Job, Plan


cdef enum:
    SERIES_GRAIN = PADDING * 2


cdef bint lie_across(const Column* targets, Py_ssize_t count) noexcept nogil
cdef Matrix sum_across(Job* job, const Plan* plan, Py_ssize_t counted) noexcept nogil
