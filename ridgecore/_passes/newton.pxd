from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.steps cimport Job, Plan


cdef void choose_nodes(Job* job, Plan* plan, Matrix ends) noexcept nogil
cdef bint improve_nodes(Job* job, Plan* plan) noexcept nogil
