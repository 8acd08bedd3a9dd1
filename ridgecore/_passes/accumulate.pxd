from ridgecore._passes.steps cimport Job, Plan, Sums


cdef Sums accumulate(Job* job, const Plan* plan) noexcept nogil
