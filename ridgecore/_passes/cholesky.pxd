from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary


cdef double rss_after(const Summary* summary, const double* change, double rss) noexcept nogil
cdef void settle_targets(Job* job, const Plan* plan, Matrix z, Summary* summary) noexcept nogil
cdef bint factor_by_cholesky(
    Job* job, const Plan* plan, Matrix sums, double floor, Summary* summary
) noexcept nogil
