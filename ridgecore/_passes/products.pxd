from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.sweep cimport Job


cdef Matrix sum_distinct_products(Job* job) noexcept nogil
