from ridgecore._kernels.types cimport Basis
from ridgecore._passes.steps cimport Job, Plan, Sums, Trust


cdef Plan make_plan(Job* job, Basis basis) noexcept nogil
cdef bint plan_columns(Job* job, Plan* plan) noexcept nogil
cdef void plan_again(Job* job, Plan* plan, const Sums* sums, Trust trust) noexcept nogil
