from ridgecore._passes.steps cimport Job, Plan


cdef void run_pilot(Job* job, Plan* plan) noexcept nogil
