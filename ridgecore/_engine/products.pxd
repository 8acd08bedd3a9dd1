from ridgecore._engine.sweep cimport Job
from ridgecore._kernels.types cimport Matrix


cdef Matrix sum_distinct_products(Job* job) noexcept nogil
