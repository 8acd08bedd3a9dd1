from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.steps cimport Job, Plan


cdef Matrix sum_distinct_products(Job* job, const Plan* plan) noexcept nogil
