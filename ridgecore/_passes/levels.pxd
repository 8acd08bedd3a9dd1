from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary


cdef void unlevel(
    Job* job, const Plan* plan, Summary* summary, Py_ssize_t target, double rss, double squares
) noexcept nogil
cdef void unlevel_summary(Job* job, const Plan* plan, Summary* summary) noexcept nogil
