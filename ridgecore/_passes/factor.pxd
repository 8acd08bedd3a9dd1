from ridgecore._passes.steps cimport Job, Plan, Sums, Trust
from ridgecore._summary.record cimport Summary


cdef Trust factor(Job* job, const Plan* plan, const Sums* sums, Summary* summary) noexcept nogil
