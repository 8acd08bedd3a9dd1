from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary


cdef void factor_by_tiers(Job* job, const Plan* plan, Summary* summary) noexcept nogil
