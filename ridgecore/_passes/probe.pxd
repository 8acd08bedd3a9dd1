from ridgecore._kernels.types cimport Block, Matrix
from ridgecore._passes.steps cimport Job, Plan, Probe


cdef Probe* find_probe(Job* job, Matrix sums) noexcept nogil
cdef void probe_sample(Job* job, const Plan* plan, Matrix r) noexcept nogil
cdef bint shows_light_rows(const Plan* plan, const Block* block, Matrix tile) noexcept nogil


cdef inline bint rests_on_light_rows(const Plan* plan) noexcept nogil:
    return plan.probe != NULL and plan.probe.is_exceeded
