from ridgecore._kernels.types cimport Matrix
from ridgecore._passes.steps cimport Evidence, Job, Plan
from ridgecore._summary.record cimport Summary


cdef enum:
    WEAK_LIMIT = 1500  # Terms, beyond which a copy of the sums per stripe costs too much memory.


cdef bint is_centred(Matrix gram, Py_ssize_t variables) noexcept nogil
cdef bint plan_weak_terms(Job* job, Plan* plan, Matrix sums, Evidence evidence) noexcept nogil
cdef Matrix sum_weak_terms(Job* job, const Plan* plan) noexcept nogil
cdef bint factor_weak_terms(Job* job, const Plan* plan, Summary* summary) noexcept nogil
