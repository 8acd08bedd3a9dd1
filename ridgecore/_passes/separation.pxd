from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary


cdef void dismiss_false_twins(Job* job, const Plan* plan, Summary* summary) noexcept nogil
