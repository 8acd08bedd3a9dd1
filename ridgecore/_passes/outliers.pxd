from ridgecore._kernels.types cimport Block, Matrix
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary


cdef bint shows_far_values(Job* job, const Plan* plan, Matrix gram) noexcept nogil
cdef void place_far_nodes(Job* job, Plan* plan) noexcept nogil
cdef void cut_to_distinct_rows(Job* job, const Plan* plan, Summary* summary) noexcept nogil
cdef bint is_swamped(
    const Summary* summary, Py_ssize_t variable, const Block* sample, Py_ssize_t place
) noexcept nogil
cdef void note_swamping_values(Job* job, Summary* summary) noexcept nogil
