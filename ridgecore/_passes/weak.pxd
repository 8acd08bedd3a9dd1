from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary


cdef bint plan_weak_terms(Job* job, Plan* plan, Matrix sums) noexcept nogil
cdef Matrix sum_weak_terms(Job* job, const Plan* plan) noexcept nogil
cdef bint factor_weak_terms(Job* job, const Plan* plan, Summary* summary) noexcept nogil
