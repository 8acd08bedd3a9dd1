from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.steps cimport Job, Plan


cdef bint shows_far_values(Job* job, const Plan* plan, Matrix gram) noexcept nogil
cdef void place_far_nodes(Job* job, Plan* plan) noexcept nogil
