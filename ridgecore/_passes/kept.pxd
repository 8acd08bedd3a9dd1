from ridgecore._kernels.types cimport Rows
from ridgecore._passes.steps cimport Job, Plan
from ridgecore._summary.record cimport Summary


cdef void keep_rows(Job* job, const Plan* plan, Summary* summary) noexcept nogil
cdef bint keep_columns(Job* job, const Plan* plan, Summary* summary) noexcept nogil


cdef inline Rows last_variable(const Rows* rows) noexcept nogil:
    """The same rows with one variable, which is enough to read the targets and weights."""
    cdef Rows last = rows[0]
    last.columns += rows.variables - 1
    last.variables = 1
    return last
